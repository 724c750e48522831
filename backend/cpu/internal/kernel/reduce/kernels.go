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
	return slices.Concat(
		reductions[operator.ReduceSum](), reductions[operator.ReduceMean](), reductions[operator.ReduceProd](),
		reductions[operator.ReduceSumSquare](), reductions[operator.ReduceL2](),
		reductions[operator.ReduceMax](), reductions[operator.ReduceMin](),
		// Widened, these two would give the wrong answer for no elements.
		backend.Forward(reduction[operator.ReduceMax, int8]{}, boolReduction[operator.ReduceMax]{}),
		backend.Forward(reduction[operator.ReduceMin, int8]{}, boolReduction[operator.ReduceMin]{}),
		backend.Forward(reduction[operator.ReduceLogSumExp, float32]{}, reduction[operator.ReduceLogSumExp, float64]{}),
		argKernels[operator.ArgMax](), argKernels[operator.ArgMin](),
		backend.Forward(topK[float32]{}, topK[float64]{}, topK[int64]{}, topK[uint64]{}),
		runningKernels[operator.CumSum](), runningKernels[operator.CumProd](),
		backend.Forward(softmax[operator.Softmax]{}, preciseSoftmax[operator.Softmax]{}),
		backend.Forward(softmax[operator.LogSoftmax]{}, preciseSoftmax[operator.LogSoftmax]{}),
		backend.Forward(hardmax[float32]{}, hardmax[float64]{}),
		backend.Forward(groupNorm{}),
		backend.Forward(pixelGroupNorm{}),
		backend.Forward(lrn[float32]{damp: dampVectors}, lrn[float64]{damp: damp[float64]}),

		floats.Gradient(bindReductionBackward[float32], bindReductionBackward[float64]).Backward(
			operator.ReduceSum{}, operator.ReduceMean{}, operator.ReduceProd{}, operator.ReduceMax{},
			operator.ReduceMin{}, operator.ReduceSumSquare{}, operator.ReduceL2{}, operator.ReduceLogSumExp{},
		),
		floats.Gradient(bindSoftmaxBackward[float32], bindSoftmaxBackward[float64]).Backward(operator.Softmax{}, operator.LogSoftmax{}),
	)
}
