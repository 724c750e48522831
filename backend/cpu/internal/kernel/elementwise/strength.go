package elementwise

import (
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/rounding"
	"github.com/tenon/tenon/tensor"
)

// These rules wait for lowering, so that fusions meet Pow and Div as exporters write them.

// scalarOperand returns n's second input, if that is one number and adds no axis.
func scalarOperand(n *graph.Node) (float64, bool) {
	number, ok := n.In[1].Float()
	return number, ok && n.In[1].Rank() <= max(n.In[0].Rank(), 0)
}

func decomposePower(e *rewrite.Editor, n *graph.Node, _ operator.Pow) {
	exponent, ok := scalarOperand(n)
	x, size := n.In[0], math.Abs(exponent)
	// Halves could overflow, or round, on the way.
	if !ok || x.DType != tensor.Float32 && x.DType != tensor.Float64 {
		return
	}
	// These round more than once.
	if (size > 2 || exponent < 0 && size != 1) && rounding.Shows(e.Graph, n.Out[0]) {
		return
	}
	times := func(a, b *graph.Value) *graph.Value { return e.Apply(operator.Mul{}, a, b) }
	y := x
	switch size {
	case 0.5:
		y = e.Apply(operator.Sqrt{}, x)
	case 1:
	case 2:
		y = times(x, x)
	case 3:
		y = times(times(x, x), x)
	case 4:
		y = times(x, x)
		y = times(y, y)
	default:
		return
	}
	if exponent < 0 {
		y = e.Apply(operator.Reciprocal{}, y)
	}
	e.Replace(n.Out[0], y)
}

// multiplyByInverse serves powers of two, for which the result is the same to the bit.
func multiplyByInverse(e *rewrite.Editor, n *graph.Node, _ operator.Div) {
	divisor, ok := scalarOperand(n)
	fraction, exponent := math.Frexp(divisor)
	if ok && n.In[0].DType == tensor.Float32 && math.Abs(fraction) == 0.5 && max(exponent, -exponent) < 120 {
		e.Replace(n.Out[0], e.Apply(operator.Mul{}, n.In[0], e.Scalar(tensor.Float32, 1/divisor)))
	}
}

// sumSquaresAtOnce spares a sum of squares the pass that writes them.
func sumSquaresAtOnce(e *rewrite.Editor, n *graph.Node, op operator.ReduceSum) {
	if square, _, ok := rewrite.SolelyMadeBy[operator.Mul](n.In[0]); ok && square.In[0] == square.In[1] {
		e.Replace(n.Out[0], e.Apply(operator.ReduceSumSquare(op), square.In[0], n.Input(1)))
	}
}
