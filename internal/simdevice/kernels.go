package simdevice

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

// Kernels returns float32 kernels for Add of equal dims, Relu, MatMul of matrices, Reshape, Gather of a vector,
// and WriteCache to a cache of one head that is appended to.
func Kernels() []backend.Kernel {
	return slices.Concat(backend.Forward(add{}), backend.Forward(relu{}), backend.Forward(matMul{}),
		backend.Forward(reshape{}), backend.Forward(gather{}), backend.Forward(writeCache{}))
}

func as[T any](data []byte) []T {
	var elem T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(elem)))
}

func launching(compute task, more func(f *backend.Frame) backend.Span) backend.Step {
	return func(f *backend.Frame) error {
		work := backend.Work{Task: &compute, Reads: []backend.Span{f.InSpan(0), f.InSpan(1), f.InSpan(2)}, Writes: []backend.Span{f.OutSpan(0)}}
		if more != nil {
			work.Writes = append(work.Writes, more(f))
		}
		return f.Launch(work)
	}
}

type add struct {
	backend.In2[operator.Add, float32, float32, float32]
}

func (add) Bind(_ operator.Add, n *backend.Node) (backend.Step, error) {
	if !slices.Equal(n.In[0].Dims(), n.In[1].Dims()) {
		return nil, backend.Decline("it does not broadcast")
	}
	n.InPlace(0, 0)
	return launching(func(in, out [][]byte) {
		for i, a := range as[float32](in[0]) {
			as[float32](out[0])[i] = a + as[float32](in[1])[i]
		}
	}, nil), nil
}

type relu struct {
	backend.In1[operator.Relu, float32, float32]
}

func (relu) Bind(operator.Relu, *backend.Node) (backend.Step, error) {
	return launching(func(in, out [][]byte) {
		for i, x := range as[float32](in[0]) {
			as[float32](out[0])[i] = max(x, 0)
		}
	}, nil), nil
}

type matMul struct {
	backend.In2[operator.MatMul, float32, float32, float32]
}

func (k matMul) Load(op operator.MatMul, n *backend.Node) (backend.Binder[operator.MatMul], error) {
	if op != (operator.MatMul{}) || n.In[0].Rank() != 2 || n.In[1].Rank() != 2 {
		return nil, backend.Decline("it multiplies plain matrices only")
	}
	return k, nil
}

func (matMul) Bind(_ operator.MatMul, n *backend.Node) (backend.Step, error) {
	depth, width := n.In[1].Dims()[0], n.In[1].Dims()[1]
	row := backend.NewScratch[float32](n, width)
	return launching(func(in, out [][]byte) {
		a, b, y, sums := as[float32](in[0]), as[float32](in[1]), as[float32](out[0]), as[float32](out[1])[:width]
		for i := range len(y) / width {
			clear(sums)
			for at, w := range b {
				sums[at%width] += a[i*depth+at/width] * w
			}
			copy(y[i*width:], sums)
		}
	}, row.Span), nil
}

type reshape struct {
	backend.In1[operator.Reshape, float32, float32]
}

func (reshape) Bind(_ operator.Reshape, n *backend.Node) (backend.Step, error) {
	n.View(0, 0, 0)
	return nil, nil
}

type gather struct {
	backend.In2[operator.Gather, float32, int64, float32]
}

func (gather) Bind(_ operator.Gather, n *backend.Node) (backend.Step, error) {
	if n.In[0].Rank() != 1 {
		return nil, backend.Decline("it gathers from vectors only")
	}
	n.MayFail(func(index int64) error { return fmt.Errorf("index %d is out of range", index) })
	return launching(func(in, out [][]byte) {
		x := as[float32](in[0])
		for i, index := range as[int64](in[1]) {
			if index < -int64(len(x)) || index >= int64(len(x)) {
				copy(as[int64](out[1]), []int64{1, index})
				return
			}
			as[float32](out[0])[i] = x[(int(index)+len(x))%len(x)]
		}
	}, (*backend.Frame).FaultSpan), nil
}

type writeCache struct {
	backend.In3[operator.WriteCache, float32, float32, int64, float32]
}

func (writeCache) Bind(op operator.WriteCache, n *backend.Node) (backend.Step, error) {
	dims := n.Out[0].Dims()
	if !op.Appends || dims[1]*dims[2] != 1 {
		return nil, backend.Decline("it appends to one head only")
	}
	return launching(func(in, out [][]byte) {
		clear(out[0][copy(out[0], in[0]):])
		copy(as[float32](out[0])[int(as[int64](in[2])[0])*dims[3]:], as[float32](in[1]))
	}, nil), nil
}
