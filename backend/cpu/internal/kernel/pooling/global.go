package pooling

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// globalPool reduces each channel of each image to one number.
type globalPool[T tensor.Float] struct {
	backend.In1[operator.Operator, T, T]
}

func (k globalPool[T]) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	reduce := floats.Max[T]
	switch op := op.(type) {
	case operator.GlobalAveragePool:
		reduce = func(plane []T) T { return floats.Sum(plane) / T(len(plane)) }
	case operator.GlobalLpPool:
		reduce = func(plane []T) T { return norm(plane, float64(op.P)) }
	}
	planes, size := n.Out[0].Len(), n.In[0].Len()/n.Out[0].Len()
	return backend.Split(planes, 5+float64(size)/8, func(f *backend.Frame, _, lo, hi int) {
		x, y := k.Args(f)
		for i := lo; i < hi; i++ {
			y[i] = reduce(x[i*size:][:size])
		}
	}), nil
}

func norm[T tensor.Float](x []T, order float64) T {
	var sum float64
	for _, v := range x {
		sum += power(float64(v), order)
	}
	return T(power(sum, 1/order))
}
