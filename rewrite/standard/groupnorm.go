package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

func groupNormRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("GroupNorm by reshapes", rewrite.Fuse, groupNormByReshapes),
		rewrite.On("factor into GroupNorm", rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, _ operator.Mul) { adjustGroupNorm(e, n, true) }),
		rewrite.On("bias into GroupNorm", rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, _ operator.Add) { adjustGroupNorm(e, n, false) }),
		absorbActivation("activation into GroupNorm", func(op *operator.GroupNorm) *operator.Activation { return &op.Activation }),
		rewrite.On("GroupNorm", rewrite.Decompose, decomposeGroupNorm),
	}
}

// groupNormByReshapes finds an instance normalisation of groups, which is how PyTorch writes it.
func groupNormByReshapes(e *rewrite.Editor, n *graph.Node, _ operator.Reshape) {
	norm, op, ok := rewrite.SolelyMadeBy[operator.GroupNorm](n.In[0])
	if !ok || op.Groups != 0 || norm.In[1].Const == nil || norm.In[2].Const == nil {
		return
	}
	grouping, _, ok := rewrite.MadeBy[operator.Reshape](norm.In[0])
	if !ok {
		return
	}
	x, grouped := grouping.In[0], norm.In[0]
	if x.Rank() < 3 || grouped.Rank() < 2 || !x.Shape.Same(n.Out[0].Shape) || !x.Shape[0].Same(grouped.Shape[0]) {
		return
	}
	channels, fixed := x.Shape[1].Int()
	op.Groups = norm.In[1].Len()
	if !fixed || channels == 0 || op.Groups == 0 || channels%op.Groups != 0 {
		return
	}
	groupOf := make([]int, channels)
	for c := range groupOf {
		groupOf[c] = c / (channels / op.Groups)
	}
	spread := func(v *graph.Value) *graph.Value { return e.Fold(operator.Gather{}, v, e.IntVector(groupOf...)) }
	e.Replace(n.Out[0], e.Apply(op, x, spread(norm.In[1]), spread(norm.In[2])))
}

// adjustGroupNorm moves n, which scales or shifts each channel by a constant, into the GroupNorm before it.
func adjustGroupNorm(e *rewrite.Editor, n *graph.Node, scales bool) {
	for i, y := range n.In {
		norm, op, ok := rewrite.SolelyMadeBy[operator.GroupNorm](y)
		if !ok || op.Activation.Kind != operator.ActNone || slices.ContainsFunc(norm.In[1:], func(v *graph.Value) bool { return v.Const == nil }) {
			continue
		}
		if numbers := channelValues(n.In[1-i], y); numbers != nil {
			c, scale := floatConstant(e, y.DType, numbers, len(numbers)), norm.In[1]
			if scales {
				scale = e.Fold(n.Op, scale, c)
			}
			e.Replace(n.Out[0], e.Apply(op, norm.In[0], scale, e.Fold(n.Op, norm.In[2], c)))
			return
		}
	}
}

func decomposeGroupNorm(e *rewrite.Editor, n *graph.Node, op operator.GroupNorm) {
	x := n.In[0]
	grouped := e.Apply(operator.Reshape{}, x, e.IntVector(0, op.Groups, -1))
	mean := func(v *graph.Value) *graph.Value {
		return e.Apply(operator.ReduceMean{KeepDims: true}, v, e.IntVector(2))
	}
	centered := e.Apply(operator.Sub{}, grouped, mean(grouped))
	variance := e.Apply(operator.Add{}, mean(e.Apply(operator.Mul{}, centered, centered)), e.Scalar(x.DType, float64(op.Epsilon)))
	y := e.Apply(operator.Div{}, centered, e.Apply(operator.Sqrt{}, variance))

	dims := e.Apply(operator.Shape{}, x)
	channels := e.Apply(operator.Concat{}, e.Apply(operator.Gather{}, dims, e.IntVector(0, 1)), e.IntVector(-1))
	column := func(v *graph.Value) *graph.Value { return e.Apply(operator.Unsqueeze{}, v, e.IntVector(1)) }
	y = e.Apply(operator.Mul{}, e.Apply(operator.Reshape{}, y, channels), column(n.In[1]))
	y = e.Apply(operator.Reshape{}, e.Apply(operator.Add{}, y, column(n.In[2])), dims)
	e.Replace(n.Out[0], e.Activate(y, op.Activation))
}
