package builtin

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func randomImporters() []onnx.Importer {
	uniform := func(n *onnx.Node, dtype tensor.DType) operator.Operator {
		return decoded(n, operator.RandomUniform{DType: dtype, Seed: seedOf(n)})
	}
	normal := func(n *onnx.Node, dtype tensor.DType) operator.Operator {
		return decoded(n, operator.RandomNormal{DType: dtype, Seed: seedOf(n)})
	}
	return []onnx.Importer{
		{Domain: "", Name: "RandomUniform", Import: drawnToShape(uniform)},
		needing("", "RandomUniformLike", 1, drawnLikeInput(uniform)),
		{Domain: "", Name: "RandomNormal", Import: drawnToShape(normal)},
		needing("", "RandomNormalLike", 1, drawnLikeInput(normal)),
		decomposed("", "Bernoulli", 1, func(f formula, x *graph.Value) *graph.Value {
			return f.Cast(f.less(f.fractionsLike(x, seedOf(f.Node)), f.Cast(x, tensor.Float64)), f.DType("dtype", x.DType))
		}),
		decomposed("", "Multinomial", 1, func(f formula, x *graph.Value) *graph.Value {
			op := decoded(f.Node, operator.Multinomial{Seed: seedOf(f.Node)})
			return f.Cast(f.Apply(op, x), f.DType("dtype", tensor.Int32))
		}),
		needing("", "Dropout", 1, importDropout),
	}
}

type drawing func(n *onnx.Node, dtype tensor.DType) operator.Operator

func drawnToShape(draw drawing) func(*onnx.Node) {
	return func(n *onnx.Node) {
		if !n.Has("shape") {
			n.Failf("attribute %q is missing", "shape")
		}
		n.Emit(draw(n, tensor.Float32), n.IntVector(n.Ints("shape")...))
	}
}

func drawnLikeInput(draw drawing) func(*onnx.Node) {
	return func(n *onnx.Node) { n.Emit(draw(n, n.In[0].DType), n.Apply(operator.Shape{}, n.In[0])) }
}

func seedOf(n *onnx.Node) operator.Seed {
	return operator.Seed{Fixed: n.Has("seed"), Value: n.Float("seed", 0)}
}

// fractionsLike draws a float64 from 0 up to 1 for each element of x.
func (f formula) fractionsLike(x *graph.Value, seed operator.Seed) *graph.Value {
	return f.Apply(operator.RandomUniform{DType: tensor.Float64, High: 1, Seed: seed}, f.Apply(operator.Shape{}, x))
}

// importDropout drops nothing before opset 12, which has no input that asks for training.
func importDropout(n *onnx.Node) {
	n.Ignore("consumed_inputs", "is_test", "ratio")
	n.IgnoreInputs(1) // the ratio matters only in training
	x, f, training := n.In[0], formula{n, tensor.Float64}, n.Input(2)
	seed := operator.Seed{Fixed: n.Has("seed"), Value: float32(n.Int("seed", 0))}
	if training == nil || slices.Equal(training.Values, tensor.ShapeOf(0)) {
		kept := n.Scalar(tensor.Bool, 1)
		if n.Opset < 10 {
			kept = n.Scalar(x.DType, 1)
		}
		n.Return(n.Apply(operator.Identity{}, x), n.Apply(operator.Expand{}, kept, n.Apply(operator.Shape{}, x)))
		return
	}
	ratio := f.number(0.5)
	if n.Input(1) != nil {
		ratio = n.Cast(n.In[1], tensor.Float64)
	}
	ratio = n.Apply(operator.Squeeze{}, f.where(training, ratio, f.number(0)))
	if !seed.Fixed {
		n.Emit(operator.Dropout{}, x, ratio)
		return
	}
	kept := n.Apply(operator.LessOrEqual{}, ratio, f.fractionsLike(x, seed))
	n.Return(n.Cast(f.div(f.mul(n.Cast(x, f.dtype), n.Cast(kept, f.dtype)), f.sub(f.number(1), ratio)), x.DType), kept)
}
