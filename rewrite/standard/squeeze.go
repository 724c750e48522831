package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

// Keras and JAX export a convolution along one axis as one along two, and a
// Squeeze. These rules lift its bias and activation over that, to where it can absorb them.

func squeezeRules() []rewrite.Rule {
	const name = "arithmetic before Squeeze"
	return []rewrite.Rule{
		rewrite.On(name, rewrite.Absorb, liftOverSqueeze[operator.Add]),
		rewrite.On(name, rewrite.Absorb, liftOverSqueeze[operator.Mul]),
		rewrite.On(name, rewrite.Absorb, liftOverSqueeze[operator.Activator]),
	}
}

func liftOverSqueeze[T operator.Operator](e *rewrite.Editor, n *graph.Node, op T) {
	x, constant := n.In[0], n.Input(1)
	if constant != nil && x.Const != nil {
		x, constant = constant, x
	}
	squeeze, _, ok := rewrite.SolelyMadeBy[operator.Squeeze](x)
	if !ok || squeeze.Input(1) == nil || squeeze.In[1].Const == nil || !x.Ranked() || !x.Shape.Same(n.Out[0].Shape) {
		return
	}
	wide, axes := squeeze.In[0], squeeze.In[1]
	if _, conv, ok := rewrite.SolelyMadeBy[operator.Conv](wide); !ok || conv.Activation.Kind != operator.ActNone || axes.Len() == 0 {
		return
	}
	if constant != nil {
		if constant.Const == nil {
			return
		}
		dims := append(slices.Repeat([]int{1}, x.Rank()-constant.Rank()), constant.Dims()...)
		constant = e.Fold(operator.Unsqueeze{}, e.Constant(constant.Const.Reshape(dims...)), axes)
	}
	e.Replace(n.Out[0], e.Apply(operator.Squeeze{}, e.Apply(op, wide, constant), axes))
}
