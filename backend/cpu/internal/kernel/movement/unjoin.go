package movement

import (
	"slices"

	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

// Rules returns the family's rewrites. They look at channels-first graphs, so they come before those of layout.
func Rules() []rewrite.Rule {
	return []rewrite.Rule{rewrite.On("narrow before joining", rewrite.Lower, narrowBeforeJoining)}
}

// narrowBeforeJoining hands the parts of a Concat of channels straight to a reader that makes far less of them.
func narrowBeforeJoining(e *rewrite.Editor, n *graph.Node, op operator.Concat) {
	joined := n.Out[0]
	reader := joined.SoleReader()
	if axis, err := joined.Axis(op.Axis); err != nil || axis != 1 || reader == nil || reader.In[0] != joined {
		return
	}
	channels := make([]int, len(n.In))
	for i, part := range n.In {
		if part.Rank() != joined.Rank() {
			return
		}
		channels[i], _ = part.Shape[1].Int()
		if channels[i] == 0 {
			return
		}
	}
	switch next := reader.Op.(type) {
	case operator.MaxPool:
		if !reader.Out[1].Used() {
			poolParts(e, n, reader, next.Window)
		}
	case operator.AveragePool:
		poolParts(e, n, reader, next.Window)
	case operator.Conv:
		convolveParts(e, n, reader, next, channels)
	}
}

func poolParts(e *rewrite.Editor, concat, pool *graph.Node, window operator.Window) {
	if !slices.ContainsFunc(window.Strides, func(stride int) bool { return stride > 1 }) {
		return
	}
	pooled := make([]*graph.Value, len(concat.In))
	for i, part := range concat.In {
		pooled[i] = e.Apply(pool.Op, part)
	}
	e.Replace(pool.Out[0], e.Apply(concat.Op, pooled...))
}

// convolveParts adds up a pointwise convolution of each part, where passing the sum on costs much less than joining.
func convolveParts(e *rewrite.Editor, concat, conv *graph.Node, op operator.Conv, channels []int) {
	w := conv.In[1]
	if w.Const == nil || op.Group > 1 || ints.Product(w.Dims()[2:]) != 1 || 4*(len(channels)-1)*w.Dims()[0] > w.Dims()[1] {
		return
	}
	bias, sum, first := conv.Input(2), conv.Input(3), 0
	for i, part := range concat.In {
		partial := op
		if i < len(channels)-1 {
			partial.Activation = operator.Activation{}
		}
		weights := e.Fold(operator.Slice{}, w, e.IntVector(first), e.IntVector(first+channels[i]), e.IntVector(1))
		sum, bias, first = e.Apply(partial, part, weights, bias, sum), nil, first+channels[i]
	}
	e.Replace(conv.Out[0], sum)
}
