package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/rounding"
	"github.com/tenon/tenon/tensor"
)

// layerNormRules find the core of a norm, x/sqrt(mean(x²)+ε), and then grow it on both sides.
func layerNormRules() []rewrite.Rule {
	x, epsilon := rewrite.Var(), rewrite.Const()
	mean := rewrite.Op[operator.ReduceMean](rewrite.Either(rewrite.Op[operator.Mul](x, x), rewrite.Op[operator.Pow](x, exactly(2))), rewrite.Const())
	variance := rewrite.Op[operator.Add](mean, epsilon)
	deviation := rewrite.Either(rewrite.Op[operator.Sqrt](variance), rewrite.Op[operator.Pow](variance, exactly(0.5)))
	inverse := rewrite.Either(rewrite.Op[operator.Reciprocal](deviation), rewrite.Op[operator.Div](exactly(1), deviation), rewrite.Op[operator.Pow](variance, exactly(-0.5)))
	build := func(e *rewrite.Editor, m *rewrite.Match) *graph.Value {
		axis, ok := meanFrom(m.Of(mean))
		value, scalar := boundOf(m.Of(epsilon), 0)
		if !ok || !scalar || !m.Of(x).DType.IsFloat() || m.Of(x).Rank() != m.Of(mean).Rank() {
			return nil
		}
		return e.Apply(operator.RMSNorm{Axis: axis, Epsilon: value}, m.Of(x))
	}
	quotient := rewrite.Op[operator.Div](x, deviation)
	return []rewrite.Rule{
		rewrite.Formula("RMSNorm", rewrite.Fuse, quotient, func(e *rewrite.Editor, m *rewrite.Match) *graph.Value {
			if rounding.Shows(e.Graph, m.Of(quotient)) { // a norm multiplies by the reciprocal
				e.Decline(roundingShows)
				return nil
			}
			return build(e, m)
		}),
		rewrite.Formula("RMSNorm by its inverse", rewrite.Fuse, rewrite.Op[operator.Mul](x, inverse), build),
		momentsRule(),
		rewrite.On("LayerNorm", rewrite.Fuse, centerNorm),
		rewrite.On("norm and scale", rewrite.Fuse, func(e *rewrite.Editor, n *graph.Node, _ operator.Mul) { absorbAffine(e, n, operator.NormScale) }),
		rewrite.On("norm and bias", rewrite.Fuse, func(e *rewrite.Editor, n *graph.Node, _ operator.Add) { absorbAffine(e, n, operator.NormBias) }),
		rewrite.On("decompose LayerNorm", rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, op operator.LayerNorm) { decomposeNorm(e, n, op, true) }),
		rewrite.On("decompose RMSNorm", rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, op operator.RMSNorm) {
			decomposeNorm(e, n, operator.LayerNorm(op), false)
		}),
	}
}

// exactly matches a constant of one element that is want.
func exactly(want float64) *rewrite.Pattern {
	return rewrite.Var().Where(func(v *graph.Value) bool {
		got, ok := v.Float()
		return ok && got == want
	})
}

// momentsRule finds LayerNorm as TensorFlow writes it: x*f + (bias - mean*f), where f is scale/deviation.
func momentsRule() rewrite.Rule {
	x, epsilon, scale, bias := rewrite.Var(), rewrite.Const(), rewrite.Const(), rewrite.Const()
	average := func(of *rewrite.Pattern) *rewrite.Pattern {
		return rewrite.Either(rewrite.Op[operator.ReduceMean](of, rewrite.Const()), rewrite.Op[operator.GlobalAveragePool](of))
	}
	mean := average(x)
	centered := rewrite.Op[operator.Sub](x, mean)
	variance := average(rewrite.Either(rewrite.Op[operator.Mul](centered, centered), rewrite.Op[operator.Pow](centered, exactly(2))))
	factor := rewrite.Op[operator.Mul](rewrite.Op[operator.Reciprocal](rewrite.Op[operator.Sqrt](rewrite.Op[operator.Add](variance, epsilon))), scale)
	formula := rewrite.Op[operator.Add](rewrite.Op[operator.Mul](x, factor), rewrite.Op[operator.Sub](bias, rewrite.Op[operator.Mul](mean, factor)))
	return rewrite.Formula("LayerNorm by moments", rewrite.Fuse, formula, func(e *rewrite.Editor, m *rewrite.Match) *graph.Value {
		axis, ok := meanFrom(m.Of(mean))
		value, scalar := boundOf(m.Of(epsilon), 0)
		if other, alsoOK := meanFrom(m.Of(variance)); !ok || !alsoOK || other != axis || !scalar || !m.Of(x).DType.IsFloat() {
			return nil
		}
		y := e.Apply(operator.LayerNorm{Axis: axis, Epsilon: value}, m.Of(x))
		return e.Apply(operator.Add{}, e.Apply(operator.Mul{}, y, m.Of(scale)), m.Of(bias))
	})
}

// meanFrom reports whether v is a mean that keeps dims, over all axes from the returned one, which is negative.
func meanFrom(v *graph.Value) (int, bool) {
	if _, _, ok := rewrite.MadeBy[operator.GlobalAveragePool](v); ok {
		return 2 - v.Rank(), v.Rank() > 2
	}
	n, op, ok := rewrite.MadeBy[operator.ReduceMean](v)
	if !ok || !op.KeepDims || n.Input(1) == nil {
		return 0, false
	}
	axes, ok := operator.Reduction(op).Axes(n.In[0].Info, n.In[1].Info)
	return -len(axes), ok && len(axes) > 0 && axes[0] == v.Rank()-len(axes)
}

func centerNorm(e *rewrite.Editor, n *graph.Node, op operator.RMSNorm) {
	sub, _, ok := rewrite.SolelyMadeBy[operator.Sub](n.In[0])
	if !ok || n.Input(operator.NormResidual) != nil || slices.ContainsFunc(n.Out[1:], (*graph.Value).Used) {
		return
	}
	x, mean := sub.In[0], sub.In[1]
	if axis, ok := meanFrom(mean); ok && mean.Producer.In[0] == x && (axis == op.Axis || axis+x.Rank() == op.Axis) {
		e.Replace(n.Out[0], e.Apply(operator.LayerNorm(op), x, n.Input(operator.NormScale), n.Input(operator.NormBias)))
	}
}

// absorbAffine makes the constant that n applies to a norm's result one of the norm's inputs.
func absorbAffine(e *rewrite.Editor, n *graph.Node, position int) {
	for i, y := range n.In {
		norm, c := y.Producer, n.In[1-i]
		axis, ok := normAxis(y)
		if !ok || y.SoleReader() == nil || slices.ContainsFunc(norm.Out[1:], (*graph.Value).Used) ||
			norm.Input(position) != nil || norm.Input(operator.NormBias) != nil || c.Const == nil || c.DType != y.DType {
			continue
		}
		dims, extra := y.Shape[axis:], c.Rank()-(y.Rank()-axis)
		if extra >= 0 && extra <= axis && c.Shape[extra:].Same(dims) && c.Shape[:extra].Size().Is(1) {
			in := []*graph.Value{norm.In[0], norm.Input(operator.NormScale), nil, norm.Input(operator.NormResidual)}
			in[position] = e.Constant(c.Const.Reshape(c.Dims()[extra:]...))
			e.Replace(n.Out[0], e.Apply(norm.Op, in...))
			return
		}
	}
}

// normAxis returns the first axis that y is normalised over, if a norm makes it.
func normAxis(y *graph.Value) (int, bool) {
	_, op, ok := rewrite.MadeBy[operator.LayerNorm](y)
	if _, rms, isRMS := rewrite.MadeBy[operator.RMSNorm](y); isRMS {
		op, ok = operator.LayerNorm(rms), true
	}
	if !ok {
		return 0, false
	}
	axis, err := y.Axis(op.Axis)
	return axis, err == nil
}

func decomposeNorm(e *rewrite.Editor, n *graph.Node, op operator.LayerNorm, centered bool) {
	first, ok := normAxis(n.Out[0])
	if !ok {
		e.Failf("the input is %v, want a known rank", n.In[0].Info)
		return
	}
	axes := lists.Range(first, n.In[0].Rank())
	average := func(v *graph.Value) *graph.Value {
		return e.Apply(operator.ReduceMean{KeepDims: true}, v, e.IntVector(axes...))
	}
	sum, dtype := addTerms(e, n.In[0], n.Input(operator.NormResidual)), n.In[0].DType
	x := sum
	if !dtype.Holds(tensor.Float32) {
		x = e.Cast(x, tensor.Float32) // squares overflow a narrow float
	}
	mean := average(x)
	if centered {
		x = e.Apply(operator.Sub{}, x, mean)
	} else {
		mean = e.Apply(operator.Expand{}, e.Scalar(dtype, 0), e.Apply(operator.Shape{}, mean))
	}
	variance := e.Apply(operator.Add{}, average(e.Apply(operator.Mul{}, x, x)), e.Scalar(x.DType, float64(op.Epsilon)))
	inverse := e.Apply(operator.Reciprocal{}, e.Apply(operator.Sqrt{}, variance))
	y := e.Cast(e.Apply(operator.Mul{}, x, inverse), dtype)
	for i, apply := range []operator.Operator{operator.Mul{}, operator.Add{}} {
		if c := n.Input(operator.NormScale + i); c != nil {
			y = e.Apply(apply, y, c)
		}
	}
	replaceOutputs(e, n, y, e.Cast(mean, dtype), e.Cast(inverse, dtype), sum)
}
