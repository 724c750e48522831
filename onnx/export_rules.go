package onnx

import (
	"cmp"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// exportRules returns the decompositions that only ONNX needs, or that keep more of a layer whole than the standard ones.
func exportRules() []rewrite.Rule {
	return []rewrite.Rule{
		decomposed(func(e *rewrite.Editor, n *graph.Node, op operator.Clamp) *graph.Value {
			return e.Apply(operator.Clip{}, n.In[0], scalarLike(e, n, op.Min), scalarLike(e, n, op.Max))
		}),
		decomposed(func(e *rewrite.Editor, n *graph.Node, op operator.HardSwish) *graph.Value {
			return e.Apply(operator.Mul{}, n.In[0], e.Apply(operator.HardSigmoid{Alpha: op.Alpha, Beta: op.Beta}, n.In[0]))
		}),
		decomposed(func(e *rewrite.Editor, n *graph.Node, op operator.Swish) *graph.Value {
			return e.Apply(operator.Mul{}, n.In[0], e.Apply(operator.Sigmoid{}, times(e, n, n.In[0], op.Alpha)))
		}),
		decomposed(func(e *rewrite.Editor, n *graph.Node, op operator.Range) *graph.Value {
			wide := func(i int) *graph.Value { return e.Cast(n.In[i], tensor.Float32) }
			return e.Cast(e.Apply(op, wide(0), wide(1), wide(2)), n.Out[0].DType)
		}),
		decomposed(func(e *rewrite.Editor, n *graph.Node, op operator.CrossEntropy) *graph.Value {
			classes := e.Apply(operator.Gather{}, e.Dims(n.In[0]), e.IntVector(-1))
			rows := e.Apply(operator.Reshape{}, n.In[0], e.Apply(operator.Concat{}, e.IntVector(-1), classes))
			return e.Apply(op, rows, e.Apply(operator.Reshape{}, n.In[1], e.IntVector(-1)))
		}),
		decomposed(func(e *rewrite.Editor, n *graph.Node, _ operator.SquaredError) *graph.Value {
			difference := e.Apply(operator.Sub{}, n.In[0], n.In[1])
			return e.Apply(operator.ReduceMean{}, e.Apply(operator.Mul{}, difference, difference))
		}),
		decomposed(func(e *rewrite.Editor, n *graph.Node, _ operator.Mod) *graph.Value {
			rest, divisor := e.Apply(operator.Mod{Truncate: true}, n.In...), n.In[1]
			opposed := e.Apply(operator.Less{}, e.Apply(operator.Mul{}, rest, e.Apply(operator.Sign{}, divisor)), scalarLike(e, n, 0))
			return e.Apply(operator.Where{}, opposed, e.Apply(operator.Add{}, rest, divisor), rest)
		}),
		decomposed(decomposeMatMul),
		decomposed(decomposeFC),
		decomposed(func(e *rewrite.Editor, n *graph.Node, op operator.GroupNorm) *graph.Value {
			if op.Activation.Kind == operator.ActNone {
				return nil
			}
			return e.Activate(e.Apply(operator.GroupNorm{Groups: op.Groups, Epsilon: op.Epsilon}, n.In...), op.Activation)
		}),
		rewrite.On("LayerNorm for ONNX", rewrite.Decompose, splitResidual[operator.LayerNorm]),
		rewrite.On("RMSNorm for ONNX", rewrite.Decompose, splitResidual[operator.RMSNorm]),
	}
}

// decomposed returns a rule that replaces a node's one output, unless decompose gives nil.
func decomposed[Op operator.Operator](decompose func(*rewrite.Editor, *graph.Node, Op) *graph.Value) rewrite.Rule {
	var zero Op
	return rewrite.On(operator.Name(zero)+" for ONNX", rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, op Op) {
		if y := decompose(e, n, op); y != nil {
			e.Replace(n.Out[0], y)
		}
	})
}

func scalarLike(e *rewrite.Editor, n *graph.Node, value float32) *graph.Value {
	return e.Scalar(n.Out[0].DType, float64(value))
}

func times(e *rewrite.Editor, n *graph.Node, v *graph.Value, factor float32) *graph.Value {
	if factor == 1 {
		return v
	}
	return e.Apply(operator.Mul{}, v, scalarLike(e, n, factor))
}

func decomposeMatMul(e *rewrite.Editor, n *graph.Node, op operator.MatMul) *graph.Value {
	operand := func(v *graph.Value, transposed bool) *graph.Value {
		if transposed && !v.Ranked() {
			e.Failf("the transposed input is %v, want a known rank", v.Info)
		}
		if !transposed || v.Rank() < 2 {
			return v
		}
		return e.Apply(operator.Transpose{Perm: append(lists.Range(0, v.Rank()-2), v.Rank()-1, v.Rank()-2)}, v)
	}
	y := e.Apply(operator.MatMul{}, operand(n.In[0], op.TransposeA), operand(n.In[1], op.TransposeB))
	return times(e, n, y, cmp.Or(op.Scale, 1))
}

// decomposeFC leaves the product and the bias together where they make a Gemm.
func decomposeFC(e *rewrite.Editor, n *graph.Node, op operator.FC) *graph.Value {
	x := n.In[0]
	if op.Flatten {
		x = e.Apply(operator.Flatten{Axis: 1}, x)
	}
	if x.Rank() != 2 || n.In[1].Rank() != 2 || !x.DType.IsFloat() {
		return nil
	}
	y := e.Apply(operator.FC{TransposeW: op.TransposeW}, x, e.Cast(n.In[1], x.DType), n.Input(operator.LayerBias))
	if residual := n.Input(operator.LayerResidual); residual != nil {
		y = e.Apply(operator.Add{}, y, residual)
	}
	return e.Activate(y, op.Activation)
}

func splitResidual[Op operator.Operator](e *rewrite.Editor, n *graph.Node, op Op) {
	if residual := n.Input(operator.NormResidual); residual != nil {
		sum := e.Apply(operator.Add{}, n.In[0], residual)
		for i, v := range append(e.Add(op, sum, n.Input(operator.NormScale), n.Input(operator.NormBias)).Out[:3:3], sum) {
			e.Replace(n.Out[i], v)
		}
	}
}
