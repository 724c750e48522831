package builtin

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// legacyImporters serves operators outside today's standard that published files
// still have: experimental ones that opset 10 dropped, and small ones of Microsoft's.
func legacyImporters() []onnx.Importer {
	return []onnx.Importer{
		decomposed("", "Scale", 1, func(f formula, x *graph.Value) *graph.Value { return f.times(f.Float("scale", 1), x) }),
		decomposed("", "Affine", 1, func(f formula, x *graph.Value) *graph.Value {
			return f.add(f.times(f.Float("alpha", 1), x), f.number(f.Float("beta", 0)))
		}),
		decomposed("", "ScaledTanh", 1, stretched(operator.Tanh{})),
		decomposed("", "ParametricSoftplus", 1, stretched(operator.Softplus{})),
		decomposed("", "ImageScaler", 1, func(f formula, x *graph.Value) *graph.Value {
			y := f.times(f.Float("scale", 1), x)
			if bias := f.Floats("bias"); len(bias) > 0 {
				return f.add(y, f.Cast(f.Constant(tensor.Of(bias, len(bias), 1, 1)), x.DType))
			}
			return y
		}),
		decomposed("", "Crop", 1, decomposeCrop),
		decomposed(domainMicrosoft, "CDist", 2, decomposeDistances),
	}
}

// stretched gives alpha*op(beta*x).
func stretched(op operator.Operator) func(formula, *graph.Value) *graph.Value {
	return func(f formula, x *graph.Value) *graph.Value {
		if !f.Has("alpha") || !f.Has("beta") {
			f.Failf("an attribute is missing, want both alpha and beta")
		}
		return f.times(f.Float("alpha", 1), f.Apply(op, f.times(f.Float("beta", 1), x)))
	}
}

func decomposeCrop(f formula, x *graph.Value) *graph.Value {
	border, size := f.Ints("border"), f.Ints("scale")
	if len(border) != 4 || len(size) != 0 && len(size) != 2 || slices.Min(slices.Concat(border, size)) < 0 {
		f.Failf("the border is %v and the scale %v, want 4 sizes and 2 or none", border, size)
		return x
	}
	left, top, right, bottom := border[0], border[1], border[2], border[3]
	ends := f.IntVector(cmp.Or(-bottom, math.MaxInt), cmp.Or(-right, math.MaxInt))
	if len(size) == 2 {
		ends = f.IntVector(top+size[0], left+size[1])
	}
	return f.Apply(operator.Slice{}, x, f.IntVector(top, left), ends, f.IntVector(2, 3))
}

// decomposeDistances gives the distance from each row of a to each row of the second input, by way of their products.
func decomposeDistances(f formula, a *graph.Value) *graph.Value {
	b := f.Apply(operator.Transpose{Perm: []int{1, 0}}, f.In[1])
	lengths := operator.ReduceSumSquare{KeepDims: true}
	squares := f.add(f.times(-2, f.Apply(operator.MatMul{}, a, b)), f.Apply(lengths, b, f.IntVector(0)))
	squares = f.Apply(operator.Relu{}, f.add(squares, f.Apply(lengths, a, f.IntVector(1))))
	if choice(f.Node, "metric", "sqeuclidean", "euclidean") == 1 {
		return f.sqrt(squares)
	}
	return squares
}
