package floats

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

// Gradient returns backward kernels whose steps read only inputs of the first one's dtype, or of one that Infer holds them to.
func Gradient(single, double backend.BindFunc) backend.Shared {
	return GradientOf[func(float32) float32, func(float64) float64](single, double)
}

// GradientOf is [Gradient] with the signatures given, as in a [backend.Sig].
func GradientOf[Single, Double any](single, double backend.BindFunc) backend.Shared {
	return backend.Shared{backend.NewBinder[Single]("gradient", unlessEmpty(single)), backend.NewBinder[Double]("gradient", unlessEmpty(double))}
}

// unlessEmpty spares a kernel outputs with no elements, which leave every gradient 0.
//
//go:noinline
func unlessEmpty(bind backend.BindFunc) backend.BindFunc {
	return func(op operator.Operator, n *backend.Node) (backend.Step, error) {
		if slices.ContainsFunc(n.In[n.OutGradient(0):], func(dy operator.Info) bool { return dy.Len() > 0 }) {
			return bind(op, n)
		}
		inputs := len(n.Out)
		return func(f *backend.Frame) error {
			for i := range inputs {
				clear(backend.Out[byte](f, i))
			}
			return nil
		}, nil
	}
}
