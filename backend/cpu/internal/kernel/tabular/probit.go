package tabular

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/tensor"
)

type probit[T tensor.Float] struct{ backend.In1[ml.Probit, T, T] }

func (k probit[T]) Bind(_ ml.Probit, n *backend.Node) (backend.Step, error) {
	const a = 0.147 // Winitzki's constant
	n.InPlace(0, 0)
	return backend.Split(n.Out[0].Len(), 20, func(f *backend.Frame, _, lo, hi int) {
		x, y := k.Args(f)
		for i := lo; i < hi; i++ {
			centered := 2*float64(x[i]) - 1
			log := math.Log1p(-centered * centered)
			b := 2/(math.Pi*a) + log/2
			y[i] = T(math.Copysign(math.Sqrt(2*(math.Sqrt(b*b-log/a)-b)), centered))
		}
	}), nil
}
