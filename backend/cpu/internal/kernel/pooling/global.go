package pooling

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// overPlanes returns a step that reduces each channel of each image to one number.
func overPlanes[T tensor.Float](n *backend.Node, reduce func(plane []T) T) backend.Step {
	planes, size := n.Out[0].Len(), n.In[0].Len()/n.Out[0].Len()
	return backend.Split(planes, 5+float64(size)/8, func(f *backend.Frame, _, lo, hi int) {
		x, y := backend.In[T](f, 0), backend.Out[T](f, 0)
		for i := lo; i < hi; i++ {
			y[i] = reduce(x[i*size:][:size])
		}
	})
}

type globalAverage[T tensor.Float] struct {
	backend.In1[operator.GlobalAveragePool, T, T]
}

func (globalAverage[T]) Bind(_ operator.GlobalAveragePool, n *backend.Node) (backend.Step, error) {
	return overPlanes(n, func(plane []T) T { return floats.Sum(plane) / T(len(plane)) }), nil
}

type globalMax[T tensor.Float] struct {
	backend.In1[operator.GlobalMaxPool, T, T]
}

func (globalMax[T]) Bind(_ operator.GlobalMaxPool, n *backend.Node) (backend.Step, error) {
	return overPlanes(n, floats.Max[T]), nil
}

type globalLp[T tensor.Float] struct {
	backend.In1[operator.GlobalLpPool, T, T]
}

func (globalLp[T]) Bind(op operator.GlobalLpPool, n *backend.Node) (backend.Step, error) {
	return overPlanes(n, func(plane []T) T {
		var sum float64
		for _, v := range plane {
			sum += power(float64(v), float64(op.P))
		}
		return T(power(sum, 1/float64(op.P)))
	}), nil
}
