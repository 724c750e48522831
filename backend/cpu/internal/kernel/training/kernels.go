// Package training holds the CPU's backward kernels that need no more than a pass or two over memory,
// those of recurrent layers, and the kernels of dropout, the losses and the optimisers' update.
//
// Each formula is written once, over blocks that stay in the first cache, and
// serves float32 by micro-kernels and float64 by plain loops.
package training

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel {
	return slices.Concat(
		unary[operator.Relu](), unary[operator.Clamp](), unary[operator.LeakyRelu](), unary[operator.HardSigmoid](),
		unary[operator.HardSwish](), unary[operator.Sigmoid](), unary[operator.Swish](), unary[operator.Tanh](),
		unary[operator.Gelu](), unary[operator.Elu](), unary[operator.Softplus](),
		unary[operator.Neg](), unary[operator.Abs](), unary[operator.Reciprocal](), unary[operator.Sqrt](),
		unary[operator.Exp](), unary[operator.Log](), unary[operator.Erf](),
		unary[operator.Sin](), unary[operator.Cos](), unary[operator.Tan](),
		unary[operator.Asin](), unary[operator.Acos](), unary[operator.Atan](),
		unary[operator.Sinh](), unary[operator.Cosh](),
		unary[operator.Asinh](), unary[operator.Acosh](), unary[operator.Atanh](),

		binary[operator.Add](), binary[operator.Sub](), binary[operator.Mul](), binary[operator.Div](),
		binary[operator.Min](), binary[operator.Max](), binary[operator.PRelu](), binary[operator.Pow](),

		reduction[operator.ReduceSum](), reduction[operator.ReduceMean](), reduction[operator.ReduceProd](),
		reduction[operator.ReduceMax](), reduction[operator.ReduceMin](), reduction[operator.ReduceSumSquare](),
		reduction[operator.ReduceL2](), reduction[operator.ReduceLogSumExp](),

		backward[operator.Softmax](bindSoftmax[float32], bindSoftmax[float64]),
		backward[operator.LogSoftmax](bindSoftmax[float32], bindSoftmax[float64]),
		backward[operator.LayerNorm](bindNorm[float32], bindNorm[float64]),
		backward[operator.RMSNorm](bindNorm[float32], bindNorm[float64]),
		indexed[operator.Gather](bindGather[float32], bindGather[float64]),
		backward[operator.Slice](bindSlice[float32], bindSlice[float64]),
		backward[operator.Expand](bindExpand[float32], bindExpand[float64]),
		backward[operator.Tile](bindTile[float32], bindTile[float64]),
		recurrent[operator.RNN](), recurrent[operator.GRU](), recurrent[operator.LSTM](),

		backend.Forward(dropout[float32]{}, dropout[float64]{}),
		backward[operator.Dropout](bindDropout[float32], bindDropout[float64]),
		backend.Forward(crossEntropy[float32]{}, crossEntropy[float64]{}),
		indexed[operator.CrossEntropy](bindCrossEntropy[float32], bindCrossEntropy[float64]),
		backend.Forward(squaredError[float32]{}, squaredError[float64]{}),
		backward[operator.SquaredError](bindSquaredError[float32], bindSquaredError[float64]),
		backend.Forward(update{}),
	)
}

func unary[Op operator.Operator]() []backend.Kernel {
	return backward[Op](bindUnary[float32], bindUnary[float64])
}

func binary[Op operator.Operator]() []backend.Kernel {
	return pair[Op, func(float32, float32) float32, func(float64, float64) float64](bindBinary[float32], bindBinary[float64])
}

func indexed[Op operator.Operator](single, double binder) []backend.Kernel {
	return pair[Op, func(float32, int64) float32, func(float64, int64) float64](single, double)
}

func recurrent[Op operator.Operator]() []backend.Kernel {
	return pair[Op, recurrentSig[float32], recurrentSig[float64]](bindRecurrent[float32], bindRecurrent[float64])
}

type recurrentSig[T tensor.Float] func(x, w, r, bias T, lengths int32) T

func reduction[Op operator.Operator]() []backend.Kernel {
	return backward[Op](bindReduction[float32], bindReduction[float64])
}

// binder binds a backward kernel for one dtype. It is not generic over the operator, which keeps the binary small.
type binder func(op operator.Operator, n *backend.Node) (backend.Step, error)

// backward serves an operator whose steps read only inputs of the first one's dtype, or of one that Infer holds them to.
func backward[Op operator.Operator](single, double binder) []backend.Kernel {
	return pair[Op, func(float32) float32, func(float64) float64](single, double)
}

func pair[Op operator.Operator, Single, Double any](single, double binder) []backend.Kernel {
	return backend.Backward[Op](gradient[Op, Single]{bind: single}, gradient[Op, Double]{bind: double})
}

type gradient[Op operator.Operator, F any] struct {
	backend.Sig[Op, F]
	bind binder
}

func (k gradient[Op, F]) Bind(op Op, n *backend.Node) (backend.Step, error) {
	return bindUnlessEmpty(k.bind, op, n)
}

// bindUnlessEmpty spares the kernels outputs with no elements, which leave every gradient 0.
func bindUnlessEmpty(bind binder, op operator.Operator, n *backend.Node) (backend.Step, error) {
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
