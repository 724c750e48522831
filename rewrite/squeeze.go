package rewrite

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
)

// Keras and JAX export a convolution along one axis as one along two, and a
// Squeeze. These rules lift its bias and activation over that, to where it can absorb them.

func squeezeRules() []Rule {
	const name = "arithmetic before Squeeze"
	return []Rule{
		On(name, Absorb, liftOverSqueeze[operator.Add]),
		On(name, Absorb, liftOverSqueeze[operator.Mul]),
		On(name, Absorb, liftOverSqueeze[operator.Activator]),
	}
}

func liftOverSqueeze[T operator.Operator](e *Editor, n *graph.Node, op T) {
	x, constant := n.In[0], n.Input(1)
	if constant != nil && x.Const != nil {
		x, constant = constant, x
	}
	squeeze, _, ok := SolelyMadeBy[operator.Squeeze](x)
	if !ok || squeeze.Input(1) == nil || squeeze.In[1].Const == nil || !x.Ranked() || !x.Shape.Same(n.Out[0].Shape) {
		return
	}
	wide, axes := squeeze.In[0], squeeze.In[1]
	if _, conv, ok := SolelyMadeBy[operator.Conv](wide); !ok || conv.Activation.Kind != operator.ActNone || axes.Len() == 0 {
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
