package scheduler

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// maxCut is the most values that a step in pieces may have along its open axis.
const maxCut = 8

// pieces runs a step that keeps the places along its open axis apart, as an element-wise one does, with
// a kernel that knows nothing of open dims. The length is a sum of powers of two, and the step is bound for each.
type pieces struct {
	values  []cutValue // the output first
	sizes   []piece    // by exponent
	scratch int
}

// cutValue is one whose first axis that is not 1 is the open one.
type cutValue struct {
	slot           int32
	axis, rowBytes int
}

type piece struct {
	*prepared
	cutDims [][]int
}

// cutOf reports false if the value cannot be cut along that axis into runs of memory.
func cutOf(slot int32, info operator.Info, axis int) (cutValue, bool) {
	row, sized := info.Shape[axis+1:].Size().Int()
	return cutValue{slot, axis, row * info.DType.Size()}, sized && info.Shape[:axis].Size().Is(1)
}

// cut returns nil unless s can run in pieces.
func (o opener) cut(s *openStep) *pieces {
	out := s.out[0]
	if len(s.out) != 1 || !isOpen(out) || operator.IsRandom(s.op) || slices.ContainsFunc(s.shaping, func(i int) bool { return varies(s.in[i]) }) {
		return nil
	}
	axis := slices.IndexFunc(out.Shape, func(d tensor.Dim) bool { return !d.Is(1) })
	axes := operator.InputAxes(s.op, s.in, operator.OutputAxis{Info: out, Axis: axis})
	first, ok := cutOf(s.step.out[0], out, axis)
	if !ok || axes == nil {
		return nil
	}
	p := &pieces{values: []cutValue{first}}
	var inputs []int // that are cut
	for i, info := range s.in {
		if !isOpen(info) && (axes[i] == operator.Whole || !info.Present()) {
			continue
		}
		if axes[i] < 0 || !info.Shape[axes[i]].Same(out.Shape[axis]) || len(p.values) == maxCut {
			return nil
		}
		v, ok := cutOf(s.step.in[i], info, axes[i])
		if !ok {
			return nil
		}
		p.values, inputs = append(p.values, v), append(inputs, i)
	}
	for size := 1; size <= max(o.sizeAt(out.Shape[axis], o.shortest), o.sizeAt(out.Shape[axis], o.longest)); size *= 2 {
		in, cutDims := slices.Clone(s.in), [][]int{withDim(out, axis, size).Dims()}
		for i := range in {
			if slices.Contains(inputs, i) {
				in[i] = withDim(in[i], axes[i], size)
				cutDims = append(cutDims, in[i].Dims())
			} else if varies(in[i]) {
				in[i] = in[i].Type()
			}
		}
		ready, err := o.prepare(s.step, in)
		if err != nil || !slices.Equal(ready.dims[0], cutDims[0]) {
			return nil
		}
		p.sizes, p.scratch = append(p.sizes, piece{ready, cutDims}), max(p.scratch, ready.Scratch)
	}
	return p
}

func withDim(info operator.Info, axis, size int) operator.Info {
	shape := slices.Clone(info.Shape)
	shape[axis] = tensor.Fixed(size)
	return operator.Tensor(info.DType, shape...)
}

func (p *pieces) run(f frame) error {
	var whole [maxCut]backend.Cell
	for i, v := range p.values {
		whole[i] = f.Cells[v.slot]
	}
	defer func() {
		for i, v := range p.values {
			f.Cells[v.slot] = whole[i]
		}
	}()
	for done, length := 0, whole[0].Dims[p.values[0].axis]; done < length; {
		exponent := bits.Len(uint(length-done)) - 1
		for i, v := range p.values {
			c := &f.Cells[v.slot]
			c.Data, c.Bytes, c.Dims = unsafe.Add(whole[i].Data, done*v.rowBytes), v.rowBytes<<exponent, p.sizes[exponent].cutDims[i]
		}
		if err := p.sizes[exponent].fill(f); err != nil {
			return err
		}
		done += 1 << exponent
	}
	return nil
}
