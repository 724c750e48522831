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
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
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
	)
}

// stripWidth is the most columns that one item of work takes.
const stripWidth = 256

// layout is a tensor seen around one axis.
type layout struct{ outer, size, inner int }

func around(x operator.Info, axis int) layout {
	outer, size, inner := x.Around(axis)
	return layout{outer, size, inner}
}

// strip is some neighbouring columns, from top to bottom.
type strip struct{ outer, col, width int }

func (l layout) stripsAcross() int { return (l.inner + stripWidth - 1) / stripWidth }

func (l layout) strip(item int) strip {
	across := l.stripsAcross()
	col := item % across * stripWidth
	return strip{item / across, col, min(stripWidth, l.inner-col)}
}

// top returns where the strip starts.
func (l layout) top(s strip) int { return s.outer*l.size*l.inner + s.col }

// overStrips returns a step that gives body each strip. An element takes about cost nanoseconds.
func (l layout) overStrips(cost float64, body func(f *backend.Frame, worker int, s strip)) backend.Step {
	elements := float64(l.size) * float64(min(l.inner, stripWidth))
	return backend.Split(l.outer*l.stripsAcross(), 10+cost*elements, func(f *backend.Frame, worker, lo, hi int) {
		for item := lo; item < hi; item++ {
			body(f, worker, l.strip(item))
		}
	})
}

// A batch is some neighbouring rows that stay in the first cache from one micro-kernel to the next.
const (
	batchElements = 4096
	batchRows     = 128
)

// overBatches returns a step that gives body each batch of a layout whose inner is 1.
func (l layout) overBatches(cost float64, body func(f *backend.Frame, worker, first, rows int)) backend.Step {
	rows := min(max(batchElements/l.size, 1), batchRows)
	return backend.Split(l.outer, 5+cost*float64(l.size), func(f *backend.Frame, worker, lo, hi int) {
		for ; lo < hi; lo += rows {
			body(f, worker, lo, min(rows, hi-lo))
		}
	})
}

// isNaN relies on NaN being the one value that differs from itself.
func isNaN[T tensor.Number](x T) bool { return x != x }
