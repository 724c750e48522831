package rewrite

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// layerNormRules find the core of a norm, x/sqrt(mean(x²)+ε), and then grow it on both sides.
func layerNormRules() []Rule {
	x, epsilon := Var(), Const()
	mean := Op[operator.ReduceMean](Either(Op[operator.Mul](x, x), Op[operator.Pow](x, Near(2))), Const())
	variance := Op[operator.Add](mean, epsilon)
	deviation := Either(Op[operator.Sqrt](variance), Op[operator.Pow](variance, Near(0.5)))
	inverse := Either(Op[operator.Reciprocal](deviation), Op[operator.Div](Near(1), deviation), Op[operator.Pow](variance, Near(-0.5)))
	build := func(e *Editor, m *Match) *graph.Value {
		axis, ok := meanFrom(m.Of(mean))
		value, scalar := m.Of(epsilon).Float()
		if !ok || !scalar || !m.Of(x).DType.IsFloat() || m.Of(x).Rank() != m.Of(mean).Rank() {
			return nil
		}
		return e.Apply(operator.RMSNorm{Axis: axis, Epsilon: float32(value)}, m.Of(x))
	}
	return []Rule{
		Formula("RMSNorm", Fuse, Op[operator.Div](x, deviation), build),
		Formula("RMSNorm by its inverse", Fuse, Op[operator.Mul](x, inverse), build),
		momentsRule(),
		On("LayerNorm", Fuse, centerNorm),
		On("norm and scale", Fuse, func(e *Editor, n *graph.Node, _ operator.Mul) { absorbAffine(e, n, normScale) }),
		On("norm and bias", Fuse, func(e *Editor, n *graph.Node, _ operator.Add) { absorbAffine(e, n, normBias) }),
		On("LayerNorm spelled out", Decompose, func(e *Editor, n *graph.Node, op operator.LayerNorm) { decomposeNorm(e, n, op, true) }),
		On("RMSNorm spelled out", Decompose, func(e *Editor, n *graph.Node, op operator.RMSNorm) {
			decomposeNorm(e, n, operator.LayerNorm(op), false)
		}),
	}
}

// momentsRule finds LayerNorm as TensorFlow spells it: x*f + (bias - mean*f), where f is scale/deviation.
func momentsRule() Rule {
	x, epsilon, scale, bias := Var(), Const(), Const(), Const()
	average := func(of *Pattern) *Pattern {
		return Either(Op[operator.ReduceMean](of, Const()), Op[operator.GlobalAveragePool](of))
	}
	mean := average(x)
	centered := Op[operator.Sub](x, mean)
	variance := average(Either(Op[operator.Mul](centered, centered), Op[operator.Pow](centered, Near(2))))
	factor := Op[operator.Mul](Op[operator.Reciprocal](Op[operator.Sqrt](Op[operator.Add](variance, epsilon))), scale)
	formula := Op[operator.Add](Op[operator.Mul](x, factor), Op[operator.Sub](bias, Op[operator.Mul](mean, factor)))
	return Formula("LayerNorm by moments", Fuse, formula, func(e *Editor, m *Match) *graph.Value {
		axis, ok := meanFrom(m.Of(mean))
		value, scalar := m.Of(epsilon).Float()
		if other, alsoOK := meanFrom(m.Of(variance)); !ok || !alsoOK || other != axis || !scalar || !m.Of(x).DType.IsFloat() {
			return nil
		}
		y := e.Apply(operator.LayerNorm{Axis: axis, Epsilon: float32(value)}, m.Of(x))
		return e.Apply(operator.Add{}, e.Apply(operator.Mul{}, y, m.Of(scale)), m.Of(bias))
	})
}

// The positions of a norm's optional inputs.
const (
	normScale = 1 + iota
	normBias
	normResidual
)

// meanFrom reports whether v is a mean that keeps dims, over all axes from the returned one, which is negative.
func meanFrom(v *graph.Value) (int, bool) {
	if _, _, ok := MadeBy[operator.GlobalAveragePool](v); ok {
		return 2 - v.Rank(), v.Rank() > 2
	}
	n, op, ok := MadeBy[operator.ReduceMean](v)
	if !ok || !op.KeepDims || n.Input(1) == nil {
		return 0, false
	}
	axes, ok := operator.Reduction(op).Axes(n.In[0].Info, n.In[1].Info)
	return -len(axes), ok && len(axes) > 0 && axes[0] == v.Rank()-len(axes)
}

func centerNorm(e *Editor, n *graph.Node, op operator.RMSNorm) {
	sub, _, ok := SolelyMadeBy[operator.Sub](n.In[0])
	if !ok || n.Input(normResidual) != nil || slices.ContainsFunc(n.Out[1:], (*graph.Value).Used) {
		return
	}
	x, mean := sub.In[0], sub.In[1]
	if axis, ok := meanFrom(mean); ok && mean.Producer.In[0] == x && (axis == op.Axis || axis+x.Rank() == op.Axis) {
		e.Replace(n.Out[0], e.Apply(operator.LayerNorm(op), x, n.Input(normScale), n.Input(normBias)))
	}
}

// absorbAffine makes the constant that n applies to a norm's result one of the norm's inputs.
func absorbAffine(e *Editor, n *graph.Node, position int) {
	for i, y := range n.In {
		norm, c := y.Producer, n.In[1-i]
		axis, ok := normAxis(y)
		if !ok || y.SoleReader() == nil || slices.ContainsFunc(norm.Out[1:], (*graph.Value).Used) ||
			norm.Input(position) != nil || norm.Input(normBias) != nil || c.Const == nil || c.DType != y.DType {
			continue
		}
		dims, extra := y.Shape[axis:], c.Rank()-(y.Rank()-axis)
		if extra >= 0 && extra <= axis && c.Shape[extra:].Same(dims) && c.Shape[:extra].Size().Is(1) {
			in := []*graph.Value{norm.In[0], norm.Input(normScale), nil, norm.Input(normResidual)}
			in[position] = e.Constant(c.Const.Reshape(c.Dims()[extra:]...))
			e.Replace(n.Out[0], e.Apply(norm.Op, in...))
			return
		}
	}
}

// normAxis returns the first axis that y is normalised over, if a norm makes it.
func normAxis(y *graph.Value) (int, bool) {
	_, op, ok := MadeBy[operator.LayerNorm](y)
	if _, rms, isRMS := MadeBy[operator.RMSNorm](y); isRMS {
		op, ok = operator.LayerNorm(rms), true
	}
	if !ok {
		return 0, false
	}
	axis, err := y.Axis(op.Axis)
	return axis, err == nil
}

func decomposeNorm(e *Editor, n *graph.Node, op operator.LayerNorm, centered bool) {
	first, ok := normAxis(n.Out[0])
	if !ok {
		e.Failf("the input is %v, want a known rank", n.In[0].Info)
		return
	}
	var axes []int
	for axis := first; axis < n.In[0].Rank(); axis++ {
		axes = append(axes, axis)
	}
	average := func(v *graph.Value) *graph.Value {
		return e.Apply(operator.ReduceMean{KeepDims: true}, v, e.IntVector(axes...))
	}
	sum, dtype := n.In[0], n.In[0].DType
	if residual := n.Input(normResidual); residual != nil {
		sum = e.Apply(operator.Add{}, sum, residual)
	}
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
		if c := n.Input(normScale + i); c != nil {
			y = e.Apply(apply, y, c)
		}
	}
	replaceOutputs(e, n, y, e.Cast(mean, dtype), e.Cast(inverse, dtype), sum)
}
