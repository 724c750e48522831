package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

// liftRules bring what a convolution can absorb past a movement that lies between them. Models that keep channels last put
// each convolution between two transposes, and Keras and JAX export one along one axis as one along two, and a Squeeze.
func liftRules() []rewrite.Rule {
	const inside = "inside a convolution's transposes"
	return slices.Concat(
		liftedOver("arithmetic before Squeeze", func(squeeze *graph.Node, _ operator.Squeeze) (operator.Operator, bool) {
			axes := squeeze.Input(1)
			return operator.Unsqueeze{}, axes != nil && axes.Const != nil && axes.Len() > 0
		}),
		liftedOver(inside, func(_ *graph.Node, op operator.Transpose) (operator.Operator, bool) {
			return op.Inverse(), len(op.Perm) > 0
		}),
		[]rewrite.Rule{rewrite.On(inside, rewrite.Absorb, padAfterTranspose)})
}

// liftedOver returns the rules that apply a node whose other inputs are constants to a convolution's result, and then the
// Move that lay between them. undo gives the operator that, with the further inputs of a Move, takes the constants back through it.
func liftedOver[Move operator.Operator](name string, undo func(*graph.Node, Move) (operator.Operator, bool)) []rewrite.Rule {
	lift := func(e *rewrite.Editor, n *graph.Node) {
		at := slices.IndexFunc(n.In, func(v *graph.Value) bool { return v.Const == nil })
		move, op, ok := rewrite.SolelyMadeBy[Move](n.In[max(at, 0)])
		if !ok || !move.Out[0].Ranked() || move.Out[0].Rank() != n.Out[0].Rank() || !isUnactivatedConv(move.In[0]) {
			return
		}
		back, ok := undo(move, op)
		if !ok || slices.ContainsFunc(n.In[at+1:], func(v *graph.Value) bool { return v.Const == nil }) {
			return
		}
		in := lists.Map(n.In, func(v *graph.Value) *graph.Value {
			if v.Const == nil {
				return move.In[0]
			}
			dims := append(slices.Repeat([]int{1}, n.Out[0].Rank()-v.Rank()), v.Dims()...)
			return e.Fold(back, e.Constant(v.Const.Reshape(dims...)), move.Input(1))
		})
		e.Replace(n.Out[0], e.Apply(op, e.Apply(n.Op, in...), move.Input(1)))
	}
	return []rewrite.Rule{
		rewrite.On(name, rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, _ operator.Mul) { lift(e, n) }),
		rewrite.On(name, rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, _ operator.Add) { lift(e, n) }),
		rewrite.On(name, rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, _ operator.Activator) { lift(e, n) }),
	}
}

// isUnactivatedConv reports whether a convolution with no activation makes v for one reader.
func isUnactivatedConv(v *graph.Value) bool {
	_, conv, ok := rewrite.SolelyMadeBy[operator.Conv](v)
	return ok && conv.Activation.Kind == operator.ActNone || linearConv(v) != nil
}

func padAfterTranspose(e *rewrite.Editor, n *graph.Node, op operator.Conv) {
	turn, transpose, ok := rewrite.SolelyMadeBy[operator.Transpose](n.In[0])
	if !ok {
		return
	}
	pad, padOp, ok := rewrite.SolelyMadeBy[operator.Pad](turn.In[0])
	if !ok || padOp.Mode != operator.PadConstant || pad.Input(operator.PadAxes) != nil || len(transpose.Perm) == 0 {
		return
	}
	padded := e.Apply(padOp, e.Apply(transpose, pad.In[0]), pad.In[1], pad.Input(2), e.IntVector(transpose.Inverse().Perm...))
	e.Replace(n.Out[0], e.Apply(op, padded, n.In[1], n.Input(operator.LayerBias), n.Input(operator.LayerResidual)))
}
