package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

func arithmeticRules() []rewrite.Rule {
	return slices.Concat([]rewrite.Rule{
		neutral[operator.Add]("adding 0", 0), neutral[operator.Sub]("subtracting 0", 0),
		neutral[operator.Mul]("multiplying by 1", 1), neutral[operator.Div]("dividing by 1", 1), neutral[operator.Pow]("power of 1", 1),
		involution[operator.Neg]("double negation"), involution[operator.Not]("double denial"),
		rewrite.On("double cast", rewrite.Canonical, skipWideningCast),
	}, clampRules(), gateRules(), softmaxRules(), groupNormRules())
}

// neutral removes an Op whose constant operand is identity throughout.
func neutral[Op operator.Operator](name string, identity float64) rewrite.Rule {
	return rewrite.On(name, rewrite.Canonical, func(e *rewrite.Editor, n *graph.Node, op Op) {
		x, other := n.In[0], n.In[1]
		if _, commutes := any(op).(operator.Commutative); commutes && x.Const != nil {
			x, other = other, x
		}
		keepsDims := other.Rank() == 0 || x.Ranked() && n.Out[0].Ranked() && x.Shape.Same(n.Out[0].Shape)
		if keepsDims && isFilledWith(other, identity) {
			e.Replace(n.Out[0], x)
		}
	})
}

func isFilledWith(v *graph.Value, number float64) bool {
	if v.Const == nil || v.Len() == 0 || v.DType == tensor.String {
		return false
	}
	// Each element equals the next if the bytes equal themselves moved on by one.
	data, size := v.Const.Bytes(), v.DType.Size()
	if !slices.Equal(data[size:], data[:len(data)-size]) {
		return false
	}
	first, err := tensor.FromBytes(v.DType, slices.Clone(data[:size]))
	return err == nil && slices.Equal(first.Floats(), []float64{number})
}

func involution[Op operator.Operator](name string) rewrite.Rule {
	return rewrite.On(name, rewrite.Canonical, func(e *rewrite.Editor, n *graph.Node, _ Op) {
		if inner, _, ok := rewrite.MadeBy[Op](n.In[0]); ok {
			e.Replace(n.Out[0], inner.In[0])
		}
	})
}

// skipWideningCast lets a cast read what went into an earlier one that lost nothing.
func skipWideningCast(e *rewrite.Editor, n *graph.Node, op operator.Cast) {
	inner, widen, ok := rewrite.MadeBy[operator.Cast](n.In[0])
	if !ok {
		return
	}
	x := inner.In[0]
	// Integers wrap where floats saturate, and text shows which of the two it came from.
	sameWay := op.To != tensor.String && (x.DType.IsFloat() == widen.To.IsFloat() || op.To.Holds(x.DType))
	switch {
	case !widen.To.Holds(x.DType) || x.DType.IsFloat() && x.DType.Bits() <= 8: // a cast to such a float saturates even what came from one
	case x.DType == op.To:
		e.Replace(n.Out[0], x)
	case sameWay:
		e.Replace(n.Out[0], e.Apply(op, x))
	}
}
