package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/rounding"
	"github.com/tenon/tenon/tensor"
)

// These tests say when a constant may move into the product before it: an FC or a convolution.

const exactSums = "the weights are round numbers, whose sums may be exact"

// mayScaleWeights reports whether factors may round the weights of product again, in place of its result.
// That would spoil sums that were exact, and any cancellation among their terms.
func mayScaleWeights(e *rewrite.Editor, product *graph.Node, result *graph.Value, factors []float64) bool {
	switch {
	case !slices.ContainsFunc(factors, func(x float64) bool { return !rounding.PowerOfTwo(x) }):
		return true
	case rounding.HasCoarseWeight(product):
		e.Decline(exactSums)
	case rounding.Shows(e.Graph, result):
		e.Decline(roundingShows)
	default:
		return true
	}
	return false
}

// mayJoinSums reports whether terms may become the bias of product.
func mayJoinSums(e *rewrite.Editor, product *graph.Node, terms []float64) bool {
	reason := spoilsSums(product, terms)
	if reason != "" {
		e.Decline("%s", reason)
	}
	return reason == ""
}

// spoilsSums says why terms do not suit product as its bias, or else returns "". Its sums start from
// that, so a large one would swallow their terms, and terms that cancel exactly would swallow it.
func spoilsSums(product *graph.Node, terms []float64) string {
	switch {
	case slices.ContainsFunc(terms, rounding.LargeTerm):
		return "the term is large"
	case rounding.HasCoarseWeight(product):
		return exactSums
	}
	return ""
}

// separateBias adds the bias that a product came with after its sums, if they may not start from it.
func separateBias[Op operator.Operator](e *rewrite.Editor, n *graph.Node, op Op) {
	bias, y := n.Input(2), n.Out[0]
	// Narrow floats are summed in float32, which has digits to spare.
	if bias == nil || bias.Const == nil || !y.Ranked() || !y.DType.Holds(tensor.Float32) ||
		isFilledWith(bias, 0) || spoilsSums(n, bias.Const.Floats()) == "" {
		return
	}
	if _, isFC := n.Op.(operator.FC); !isFC {
		bias = alongAxis(e, bias, y.Rank()-2)
	}
	e.Replace(y, e.Apply(operator.Add{}, e.Apply(op, n.In[0], n.In[1]), bias))
}

// isExtremeFactor reports whether applying x earlier than the model does might overflow or underflow.
func isExtremeFactor(x float64) bool {
	const limit = 1 << 24
	size := max(x, -x)
	return !(size > 1.0/limit && size < limit)
}

// isLargeFactor leaves small factors alone: training drives those of unused channels to 0.
func isLargeFactor(x float64) bool { return isExtremeFactor(max(x, -x, 1)) }

const roundingShows = "a later node could show the change in rounding"
