package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// fcRules make an FC of a product with a constant weight, and move its neighbours into it.
func fcRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("MatMul by a constant", rewrite.Canonical, matMulToFC),
		rewrite.On("FC that flattens", rewrite.Canonical, flattenBeforeFC),
		rewrite.On("FC between reshapes", rewrite.Canonical, fcBetweenReshapes),
		rewrite.On("FC and bias", rewrite.Canonical, fcBias),
		rewrite.On("bias after FC", rewrite.Absorb, separateBias[operator.FC]).When(isLinearFC),
		rewrite.On("FC and factor", rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, op operator.Mul) {
			scaleFC(e, n, op, n.In[0], n.In[1])
			scaleFC(e, n, op, n.In[1], n.In[0])
		}),
		rewrite.On("FC and divisor", rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, op operator.Div) { scaleFC(e, n, op, n.In[0], n.In[1]) }),
		absorbResidual[operator.FC]("FC and residual", isLinearFC),
		absorbActivation("FC and activation", func(op *operator.FC) *operator.Activation { return &op.Activation }),
		rewrite.On("FC as MatMul", rewrite.Decompose, decomposeFC),
	}
}

func matMulToFC(e *rewrite.Editor, n *graph.Node, op operator.MatMul) {
	x, w := n.In[0], n.In[1]
	if w.Producer != nil && rewrite.WidensWeight(w.Producer) && x.DType == w.DType {
		w = w.Producer.In[0] // an FC widens it as it goes
	}
	if w.Const != nil && w.Rank() == 2 && w.DType.IsFloat() && !op.TransposeA && op.Scale == 0 {
		e.Replace(n.Out[0], e.Apply(operator.FC{TransposeW: op.TransposeB}, x, w))
	}
}

// flattenBeforeFC spares every other rule from looking at Flatten.
func flattenBeforeFC(e *rewrite.Editor, n *graph.Node, op operator.FC) {
	if op.Flatten {
		op.Flatten = false
		e.Replace(n.Out[0], e.Apply(op, slices.Concat([]*graph.Value{e.Apply(operator.Flatten{Axis: 1}, n.In[0])}, n.In[1:])...))
	}
}

// fcBetweenReshapes removes the reshapes that an exporter puts around Gemm, which takes only matrices.
func fcBetweenReshapes(e *rewrite.Editor, n *graph.Node, _ operator.Reshape) {
	fc, op, ok := rewrite.SolelyMadeBy[operator.FC](n.In[0])
	if !ok || fc.Input(operator.LayerResidual) != nil {
		return
	}
	if before, _, ok := rewrite.MadeBy[operator.Reshape](fc.In[0]); ok && before.In[0].Ranked() && n.Out[0].Ranked() {
		if y := operatorOutput(op, before.In[0], fc.In[1]); y.Ranked() && y.Shape.Same(n.Out[0].Shape) {
			e.Replace(n.Out[0], e.Apply(op, before.In[0], fc.In[1], fc.Input(2)))
		}
	}
}

// operatorOutput describes the first output of op, which is absent if op refuses the inputs.
func operatorOutput(op operator.Operator, in ...*graph.Value) operator.Info {
	out, err := operator.Infer(op, graph.Infos(in))
	if err != nil {
		return operator.Info{}
	}
	return out[0]
}

// isLinearFC reports whether n, an FC, has neither residual nor activation.
func isLinearFC(n *graph.Node) bool {
	return n.Input(operator.LayerResidual) == nil && n.Op.(operator.FC).Activation.Kind == operator.ActNone
}

// linearFC returns the node that makes v for one reader, if it is an FC that passes [isLinearFC].
func linearFC(v *graph.Value) (*graph.Node, operator.FC, bool) {
	fc, op, ok := rewrite.SolelyMadeBy[operator.FC](v)
	return fc, op, ok && v.Ranked() && isLinearFC(fc)
}

// perColumn returns, as a vector, a constant that broadcasts to y and varies at most along its last axis, or else nil.
func perColumn(e *rewrite.Editor, c, y *graph.Value) *graph.Value {
	width, fixed := y.Shape[y.Rank()-1].Int()
	if c.Const == nil || !fixed || c.Rank() > y.Rank() || c.DType != y.DType {
		return nil
	}
	switch dims := c.Dims(); {
	case c.Len() == width && c.Rank() > 0 && dims[len(dims)-1] == width:
		return e.Constant(c.Const.Reshape(width))
	case c.Len() == 1:
		return e.Fold(operator.Expand{}, e.Constant(c.Const.Reshape(1)), e.IntVector(width))
	}
	return nil
}

func fcBias(e *rewrite.Editor, n *graph.Node, _ operator.Add) {
	for i, y := range n.In {
		fc, op, ok := linearFC(y)
		if !ok {
			continue
		}
		if bias := perColumn(e, n.In[1-i], y); bias != nil && mayJoinSums(e, fc, n.In[1-i].Const.Floats()) {
			if earlier := fc.Input(2); earlier != nil {
				bias = e.Fold(operator.Add{}, earlier, bias)
			}
			e.Replace(n.Out[0], e.Apply(op, fc.In[0], fc.In[1], bias))
			return
		}
	}
}

// scaleFC applies scale, a Mul or Div by c, to the weight and the bias instead of to their result y.
func scaleFC(e *rewrite.Editor, n *graph.Node, scale operator.Operator, y, c *graph.Value) {
	fc, op, ok := linearFC(y)
	if !ok || fc.In[1].Const == nil || fc.In[1].SoleReader() == nil {
		return
	}
	// A narrow weight would be rounded again, and 0 times an infinite weight is NaN.
	w, bias, factors := fc.In[1], fc.Input(2), perColumn(e, c, y)
	if factors == nil || factors.Const == nil || w.DType != y.DType || !w.DType.Holds(tensor.Float32) ||
		slices.ContainsFunc(factors.Const.Floats(), isExtremeFactor) || !mayScaleWeights(e, fc, n.Out[0], factors.Const.Floats()) {
		return
	}
	if bias != nil {
		bias = e.Fold(scale, bias, factors)
	}
	if op.TransposeW {
		factors = e.Constant(factors.Const.Reshape(factors.Len(), 1))
	}
	e.Replace(n.Out[0], e.Apply(op, fc.In[0], e.Fold(scale, w, factors), bias))
}

func decomposeFC(e *rewrite.Editor, n *graph.Node, op operator.FC) {
	x := n.In[0]
	if op.Flatten {
		x = e.Apply(operator.Flatten{Axis: 1}, x)
	}
	y := e.Apply(operator.MatMul{TransposeB: op.TransposeW}, x, e.Cast(n.In[1], x.DType))
	e.Replace(n.Out[0], e.Activate(addTerms(e, y, n.In[2:]...), op.Activation))
}
