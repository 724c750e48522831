package movement

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func bindConstantOfShape(op operator.ConstantOfShape, n *backend.Node) (backend.Step, error) {
	var value []byte
	if op.Value != nil {
		value = memoryOf(op.Value)
	}
	e := elementOf(n.Out[0].DType)
	n.AnyContents(0)
	return overOutput(e.size(), elementTime(e), func(f *backend.Frame, _, lo, hi int) {
		e.fill(backend.Out[byte](f, 0), lo, hi-lo, value)
	}), nil
}

// overOutput is [backend.Split] for as many items, of so many bytes, as the output has in each run.
func overOutput(itemBytes int, nanoseconds float64, body backend.Body) backend.Step {
	grain := backend.Grain(nanoseconds)
	return func(f *backend.Frame) error {
		f.Parallel(len(backend.Out[byte](f, 0))/itemBytes, grain, body)
		return nil
	}
}

// elementTime estimates the nanoseconds that each of a long run of elements takes to move.
func elementTime(e element) float64 { return copyTime(e.size()) - copyTime(0) }

type steps[T tensor.Number] struct {
	backend.In3[operator.Range, T, T, T, T]
}

func (k steps[T]) Bind(_ operator.Range, n *backend.Node) (backend.Step, error) {
	n.AnyContents(0, 1, 2)
	return overOutput(n.Out[0].DType.Size(), 0.5, func(f *backend.Frame, _, lo, hi int) {
		start, _, delta, y := k.Args(f)
		for i := lo; i < hi; i++ {
			y[i] = start[0] + T(T(i)*delta[0]) //nolint:unconvert // it forbids a fused multiply-add
		}
	}), nil
}

func bindOneHot(op operator.OneHot, n *backend.Node) (backend.Step, error) {
	e := elementOf(n.Out[0].DType)
	outer, depth, inner := n.Out[0].Around(op.Axis)
	return backend.Split(outer, copyTime(depth*inner*e.size()), func(f *backend.Frame, _, lo, hi int) {
		indices := backend.In[int64](f, 0)
		values := backend.In[byte](f, 2)
		y := backend.Out[byte](f, 0)
		e.fill(y, lo*depth*inner, (hi-lo)*depth*inner, values)
		for row := lo; row < hi; row++ {
			for i, index := range indices[row*inner:][:inner] {
				if inRange(index, depth) {
					e.copy(y, (row*depth+fromStart(index, depth))*inner+i, values, 1, 1)
				}
			}
		}
	}), nil
}
