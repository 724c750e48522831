package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

// nhwcRules serve models that keep channels last and put each convolution between
// two transposes. They bring inside those what the convolution can absorb.
func nhwcRules() []rewrite.Rule {
	const name = "inside a convolution's transposes"
	return []rewrite.Rule{
		rewrite.On(name, rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, _ operator.Mul) { beforeTranspose(e, n) }),
		rewrite.On(name, rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, _ operator.Add) { beforeTranspose(e, n) }),
		rewrite.On(name, rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, _ operator.Activator) { beforeTranspose(e, n) }),
		rewrite.On(name, rewrite.Absorb, padAfterTranspose),
	}
}

// beforeTranspose applies n, if its other inputs are constants, to a convolution's result and transposes that.
func beforeTranspose(e *rewrite.Editor, n *graph.Node) {
	at := slices.IndexFunc(n.In, func(v *graph.Value) bool {
		turn, op, ok := rewrite.SolelyMadeBy[operator.Transpose](v)
		if !ok || len(op.Perm) != n.Out[0].Rank() {
			return false
		}
		_, conv, ok := rewrite.SolelyMadeBy[operator.Conv](turn.In[0])
		return ok && conv.Activation.Kind == operator.ActNone || linearConv(turn.In[0]) != nil
	})
	if at < 0 || slices.ContainsFunc(n.In, func(v *graph.Value) bool { return v != n.In[at] && v.Const == nil }) {
		return
	}
	turn, op, _ := rewrite.MadeBy[operator.Transpose](n.In[at])
	back, in := op.Inverse().Perm, slices.Clone(n.In)
	for i, v := range in {
		in[i] = turn.In[0]
		if i != at {
			dims := append(slices.Repeat([]int{1}, len(back)-v.Rank()), v.Dims()...)
			in[i] = e.Fold(operator.Transpose{Perm: back}, e.Constant(v.Const.Reshape(dims...)))
		}
	}
	e.Replace(n.Out[0], e.Apply(op, e.Apply(n.Op, in...)))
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
