package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// prepared is a step bound to dims. It never changes.
type prepared struct {
	in, out []operator.Info
	dims    [][]int // of each output; nil unless the output is sized
	run     backend.Step
	own     action // in place of run
	kernel  string
	backend.Requests
	known bool // the outputs' contents are in out

	device       *deviceState // nil if it runs on the host
	estimate     int64        // the bytes that it takes there
	backend, why string       // of a fallback on the host
}

// describeOutputs begins to prepare s, and reports whether there is nothing to compute.
func (p *program) describeOutputs(s *step, in []operator.Info) (ready *prepared, empty bool, err error) {
	out, err := s.infer(in)
	if err != nil {
		return nil, false, err
	}
	ready = &prepared{in: in, out: out, dims: make([][]int, len(out))}
	empty = true
	for i, info := range out {
		ready.dims[i] = info.Dims()
		if ready.dims[i] != nil {
			if err := p.limit.CheckTensor(info.DType, ready.dims[i]); err != nil {
				return nil, false, err
			}
		}
		empty = empty && (!info.Present() || info.Sized() && info.Len() == 0)
	}
	if !empty {
		err = checkEmpty(in)
	}
	return ready, empty, err
}

// checkEmpty refuses an empty input whose other dims are vast. It takes no memory, so no limit
// has bounded them, and a kernel's loops and arithmetic on them would hang or overflow.
func checkEmpty(in []operator.Info) error {
	const vast = 1 << 31
	for i := range in {
		empty, size := false, 1.0
		for _, d := range in[i].Shape {
			n, _ := d.Int()
			empty, size = empty || d.Is(0), size*float64(max(n, 1))
		}
		if empty && size >= vast {
			return fmt.Errorf("the input %v is empty, want its other dims to multiply to less than %d", in[i], int64(vast))
		}
	}
	return nil
}

// prepare binds s to inputs whose dims are numbers.
func (p *program) prepare(s *step, in []operator.Info) (*prepared, error) {
	ready, empty, err := p.describeOutputs(s, in)
	if empty || err != nil {
		return ready, err
	}
	for _, kernel := range s.kernels {
		node, requests := backend.NewNode(in, ready.out, backend.NodeConfig{Threads: p.threads, Precision: p.precision, Limit: p.limit})
		var run backend.Step
		run, err = kernel.Bind(s.op, node)
		if err == nil {
			ready.run, ready.kernel, ready.Requests = run, kernel.Name, *requests
			if kernel.Backend != s.backend {
				ready.backend, ready.why = kernel.Backend, s.backend+" declined it"
			}
			return ready, p.limit.Check("its scratch", int64(ready.Scratch))
		}
		if !errors.Is(err, backend.ErrDeclined) {
			return nil, err
		}
	}
	return nil, fmt.Errorf("every kernel refused the inputs %v; the last %w", in, err)
}

// infer describes the outputs that s writes, in the dtypes of its kernel.
func (s *step) infer(in []operator.Info) ([]operator.Info, error) {
	declared, shared := in, true
	for i, dtype := range s.declared {
		if in[i].DType != dtype {
			if shared {
				declared, shared = slices.Clone(in), false
			}
			declared[i].DType = dtype
		}
	}
	out, err := operator.Infer(s.op, declared)
	if err != nil {
		return nil, err
	}
	if len(out) < len(s.out) {
		return nil, fmt.Errorf("it gives %d outputs, want %d", len(out), len(s.out))
	}
	out = out[:len(s.out)]
	for i, slot := range s.out {
		out[i].DType = s.outTypes[i]
		if slot == 0 {
			out[i] = operator.Info{}
		}
	}
	return out, nil
}

// followed returns a result in which the only output's elements came from
// inference, as those of Shape do, or nil.
func (s *step) followed(in []operator.Info) *prepared {
	if _, follows := s.op.(operator.ValueInferrer); !follows || len(s.out) != 1 || s.outTypes[0].IsFloat() {
		return nil
	}
	out, err := s.infer(in)
	if err != nil {
		return nil
	}
	contents := rewrite.KnownContents(out[0])
	if contents == nil {
		return nil
	}
	out[0].Const = contents
	return &prepared{in: in, out: out, dims: [][]int{contents.Dims()}, known: true}
}

// idle reports whether there is nothing to compute.
func (ready *prepared) idle() bool { return ready.run == nil && ready.own == nil }

func (ready *prepared) call(f frame) error {
	switch {
	case ready.run != nil:
		return ready.run(f.Frame)
	case ready.own != nil:
		return ready.own(f)
	}
	return nil
}

// execute runs a prepared step whose outputs have no place in an arena.
func (ready *prepared) execute(f frame) error {
	for i, dims := range ready.dims {
		if dims != nil {
			if err := f.Allocate(i, dims...); err != nil {
				return err
			}
		}
	}
	return ready.fill(f)
}

// fill runs a step whose requests no layout has seen. A view becomes a copy, since nothing planned for its source to live longer.
func (ready *prepared) fill(f frame) error {
	for _, view := range ready.Views {
		if to := f.Out[view.Out]; to != 0 {
			copyElements(f, &f.Cells[to], unsafe.Add(f.Cells[f.In[view.In]].Data, view.Offset))
		}
	}
	return ready.call(f)
}

// copyElements fills a cell from the memory at src. A long copy ends by a panic if the run is cancelled.
func copyElements(f frame, to *backend.Cell, src unsafe.Pointer) {
	switch {
	case to.Bytes == 0:
	case to.DType == tensor.String:
		texts := stringsOf(to)
		copy(texts, unsafe.Slice((*string)(src), len(texts)))
	default:
		const piece = 1 << 20
		dst, from := unsafe.Slice((*byte)(to.Data), to.Bytes), unsafe.Slice((*byte)(src), to.Bytes)
		for ; len(dst) > piece; dst, from = dst[piece:], from[piece:] {
			copy(dst[:piece], from)
			if f.Cancelled() {
				panic(errCancelled)
			}
		}
		copy(dst, from)
	}
}

// copyCell gives to the value of from. Containers never change, so they are shared.
func copyCell(f frame, to, from *backend.Cell) error {
	if from.Value != nil {
		to.Point(from.Value)
		return nil
	}
	if err := to.Allocate(from.DType, from.Dims); err != nil {
		return err
	}
	copyElements(f, to, from.Data)
	return nil
}

// compute runs a prepared step whose inputs are all known, and makes its outputs known too.
func (p *program) compute(s *step, ready *prepared, done <-chan struct{}) error {
	f := p.newFrame()
	f.Cells = make([]backend.Cell, 1, 1+len(s.in)+len(s.out))
	add := func(info operator.Info) int32 {
		if !info.Present() {
			return 0
		}
		var cell backend.Cell
		if info.Const != nil {
			cell.Point(info.Const)
		}
		f.Cells = append(f.Cells, cell)
		return int32(len(f.Cells) - 1)
	}
	f.In = lists.Map(ready.in, add)
	f.Out = lists.Map(ready.out, add)
	f.OutTypes = s.outTypes
	f.Team.Threads, f.Team.Done = 1, done
	var scratch block
	defer scratch.free()
	scratch.reserve(ready.Scratch, p.allocate)
	f.Scratch = scratch.data
	if err := ready.execute(f); err != nil {
		return err
	}
	for i, at := range f.Out {
		if at != 0 {
			ready.out[i] = operator.Constant(f.Cells[at].Storage)
		}
	}
	ready.known, ready.run, ready.own = true, nil, nil
	return nil
}
