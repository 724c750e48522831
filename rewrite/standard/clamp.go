package standard

import (
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

func clampRules() []rewrite.Rule {
	inf := float32(math.Inf(1))
	return []rewrite.Rule{
		rewrite.On("constant bounds", rewrite.Canonical, func(e *rewrite.Editor, n *graph.Node, _ operator.Clip) {
			low, lowKnown := boundOf(n.Input(1), -inf)
			high, highKnown := boundOf(n.Input(2), inf)
			if lowKnown && highKnown && n.In[0].DType.IsFloat() {
				e.Replace(n.Out[0], e.Apply(operator.Clamp{Min: low, Max: high}, n.In[0]))
			}
		}),
		oneBound[operator.Max]("constant floor", func(low float32) operator.Clamp { return operator.Clamp{Min: low, Max: inf} }),
		oneBound[operator.Min]("constant ceiling", func(high float32) operator.Clamp { return operator.Clamp{Min: -inf, Max: high} }),
		rewrite.On("clamps", rewrite.Canonical, simplifyClamp),
		rewrite.On("one slope", rewrite.Canonical, func(e *rewrite.Editor, n *graph.Node, _ operator.PRelu) {
			if slope, ok := boundOf(n.In[1], 0); ok {
				e.Replace(n.Out[0], e.Apply(operator.LeakyRelu{Alpha: slope}, n.In[0]))
			}
		}),
	}
}

// boundOf returns a constant float that a float32 holds exactly, or absent if v is nil.
func boundOf(v *graph.Value, absent float32) (float32, bool) {
	if v == nil {
		return absent, true
	}
	bound, ok := v.Float()
	return float32(bound), ok && v.DType.IsFloat() && float64(float32(bound)) == bound
}

func oneBound[T operator.Operator](name string, clamp func(float32) operator.Clamp) rewrite.Rule {
	x, limit := rewrite.Var(), rewrite.Const()
	return rewrite.Formula(name, rewrite.Canonical, rewrite.Op[T](x, limit), func(e *rewrite.Editor, m *rewrite.Match) *graph.Value {
		bound, ok := boundOf(m.Of(limit), 0)
		if !ok || m.Of(limit).Rank() > max(m.Of(x).Rank(), 0) {
			return nil
		}
		return e.Apply(clamp(bound), m.Of(x))
	})
}

// simplifyClamp joins two clamps, as in min(relu(x), 6), and calls a Relu by its name.
func simplifyClamp(e *rewrite.Editor, n *graph.Node, op operator.Activator) {
	outer, x := op.Activation(), n.In[0]
	if outer.Kind != operator.ActClamp || !x.DType.IsFloat() {
		return
	}
	joined := outer
	if inner, before, ok := rewrite.SolelyMadeBy[operator.Activator](x); ok && before.Activation().Kind == operator.ActClamp {
		through := func(bound float32) float32 { return min(max(bound, outer.Alpha), outer.Beta) }
		joined.Alpha, joined.Beta, x = through(before.Activation().Alpha), through(before.Activation().Beta), inner.In[0]
	}
	_, clamp := op.(operator.Clamp)
	switch {
	case math.IsInf(float64(joined.Alpha), -1) && math.IsInf(float64(joined.Beta), 1):
		e.Replace(n.Out[0], x)
	case x != n.In[0] || clamp && joined == (operator.Relu{}).Activation():
		e.Replace(n.Out[0], e.Apply(joined.Operator(), x))
	}
}
