// Package reduce holds the CPU's kernels for operators that combine the
// elements along an axis: reductions, running sums, Softmax, ranking and
// normalisation by groups of channels.
//
// Each sees its input as outer × size × inner elements. Where inner is 1 it
// works along rows, and otherwise down strips of columns, a vector of them at once.
package reduce

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/operator"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel {
	reductions := []operator.Operator{
		operator.ReduceSum{}, operator.ReduceMean{}, operator.ReduceProd{}, operator.ReduceMax{},
		operator.ReduceMin{}, operator.ReduceSumSquare{}, operator.ReduceL2{},
	}
	onFloats := backend.Shared{reduction[float32, float32]{}, reduction[float64, float64]{}}
	onIntegers := backend.Shared{reduction[int32, int32]{}, reduction[int64, int64]{}, reduction[uint64, uint64]{}}
	gradient := floats.Gradient(bindReductionBackward[float32], bindReductionBackward[float64])
	return slices.Concat(
		onFloats.Forward(reductions...), onIntegers.Forward(reductions...), gradient.Backward(reductions...),
		onFloats.Forward(operator.ReduceLogSumExp{}), gradient.Backward(operator.ReduceLogSumExp{}),
		// Widened, these two would give the wrong answer for no elements.
		backend.Shared{reduction[int8, int8]{}, reduction[bool, uint8]{}}.Forward(operator.ReduceMax{}, operator.ReduceMin{}),
		backend.Shared{arg[float32]{}, arg[float64]{}, arg[int64]{}, arg[uint64]{}}.Forward(operator.ArgMax{}, operator.ArgMin{}),
		backend.Forward(topK[float32]{}, topK[float64]{}, topK[int64]{}, topK[uint64]{}),
		backend.Shared{running[float32]{}, running[float64]{}, running[int64]{}, running[uint64]{}}.Forward(operator.CumSum{}, operator.CumProd{}),
		backend.Shared{softmax{}, preciseSoftmax{}}.Forward(operator.Softmax{}, operator.LogSoftmax{}),
		floats.Gradient(bindSoftmaxBackward[float32], bindSoftmaxBackward[float64]).Backward(operator.Softmax{}, operator.LogSoftmax{}),
		backend.Forward(hardmax[float32]{}, hardmax[float64]{}),
		backend.Forward(groupNorm{}),
		backend.Forward(pixelGroupNorm{}),
		backend.Forward(lrn[float32]{damp: dampVectors}, lrn[float64]{damp: damp[float64]}),
	)
}
