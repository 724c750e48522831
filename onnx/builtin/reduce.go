package builtin

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func reduceImporters() []onnx.Importer {
	return []onnx.Importer{
		decomposed("", "ReduceSum", 1, reduced[operator.ReduceSum]),
		decomposed("", "ReduceMean", 1, reduced[operator.ReduceMean]),
		decomposed("", "ReduceProd", 1, reduced[operator.ReduceProd]),
		decomposed("", "ReduceMax", 1, reduced[operator.ReduceMax]),
		decomposed("", "ReduceMin", 1, reduced[operator.ReduceMin]),
		decomposed("", "ReduceSumSquare", 1, reduced[operator.ReduceSumSquare]),
		decomposed("", "ReduceL2", 1, reduced[operator.ReduceL2]),
		decomposed("", "ReduceL1", 1, func(f formula, x *graph.Value) *graph.Value {
			return reduced[operator.ReduceSum](f, f.Apply(operator.Abs{}, x))
		}),
		decomposed("", "ReduceLogSum", 1, func(f formula, x *graph.Value) *graph.Value {
			return f.inFloats(x, func(f formula, x *graph.Value) *graph.Value {
				return f.Apply(operator.Log{}, reduced[operator.ReduceSum](f, x))
			})
		}),
		decomposed("", "ReduceLogSumExp", 1, func(f formula, x *graph.Value) *graph.Value {
			return f.inFloats(x, reduced[operator.ReduceLogSumExp])
		}),
		{Domain: "", Name: "TopK", Import: importTopK},
		decomposed("", "Softmax", 1, alongAxis[operator.Softmax]),
		decomposed("", "LogSoftmax", 1, alongAxis[operator.LogSoftmax]),
		decomposed("", "Hardmax", 1, alongAxis[operator.Hardmax]),
		decomposed("", "LpNormalization", 1, decomposeLpNormalization),
		decomposed("", "MeanVarianceNormalization", 1, decomposeMeanVariance),
		decomposed("", "InstanceNormalization", 3, func(f formula, _ *graph.Value) *graph.Value {
			return f.Apply(operator.GroupNorm{Epsilon: f.Float("epsilon", 1e-5)}, f.In...)
		}),
		decomposed("", "GroupNormalization", 3, decomposeGroupNorm),
	}
}

// reduced applies Op to x, along axes that are an attribute in older opsets and an input in newer ones.
func reduced[Op operator.Operator](f formula, x *graph.Value) *graph.Value {
	var op Op
	f.Decode(&op)
	in := append([]*graph.Value{x}, f.In[1:]...)
	if f.Opset < 18 && f.Input(1) == nil && f.Has("axes") {
		in = []*graph.Value{x, f.IntVector(f.Ints("axes")...)}
	}
	return f.Apply(op, in...)
}

func importTopK(n *onnx.Node) {
	n.Ignore("sorted") // the result always is
	op, k := operator.TopK{Axis: n.Int("axis", -1), Smallest: !n.Bool("largest", true)}, n.Input(1)
	if n.Opset < 10 && n.Has("k") {
		k = n.IntVector(n.Int("k", 0))
	}
	n.Emit(op, n.Input(0), k)
}

// alongAxis applies an operator of Softmax's kind, which before opset 13 spans every axis from the named one on.
func alongAxis[Op interface {
	operator.Operator
	operator.Softmax | operator.LogSoftmax | operator.Hardmax
}](f formula, x *graph.Value) *graph.Value {
	if f.Opset >= 13 {
		return f.Apply(Op{Axis: f.Int("axis", -1)}, f.In...)
	}
	axis := f.Int("axis", 1)
	if at, err := x.Axis(axis); axis == -1 || err == nil && !slices.ContainsFunc(x.Shape[at+1:], func(d tensor.Dim) bool { return !d.Is(1) }) {
		return f.Apply(Op{Axis: axis}, x)
	}
	return onRows(f.Node, Op{Axis: 1}, x, axis)
}

// onRows applies op to x as a matrix, whose rows span the axes from the given one on.
func onRows(n *onnx.Node, op operator.Operator, x *graph.Value, axis int) *graph.Value {
	rows := n.Apply(op, n.Apply(operator.Flatten{Axis: axis}, x))
	return n.Apply(operator.Reshape{AllowZero: true}, rows, n.Apply(operator.Shape{}, x))
}

func decomposeLpNormalization(f formula, x *graph.Value) *graph.Value {
	p := f.Int("p", 2)
	if p != 1 && p != 2 {
		f.Failf("p is %d, want 1 or 2", p)
	}
	return f.normalized(x, f.Int("axis", -1), p)
}

// normalized divides x by its norm of order 1 or 2 along an axis, or for an order of 0 by its largest element.
func (f formula) normalized(x *graph.Value, axis, order int) *graph.Value {
	var norm *graph.Value
	switch axes := f.IntVector(axis); order {
	case 1:
		norm = f.Apply(operator.ReduceSum{KeepDims: true}, f.Apply(operator.Abs{}, x), axes)
	case 2:
		norm = f.Apply(operator.ReduceL2{KeepDims: true}, x, axes)
	default:
		norm = f.Apply(operator.ReduceMax{KeepDims: true}, x, axes)
	}
	// A line of zeros stays one.
	return f.div(x, f.where(f.Apply(operator.Equal{}, norm, f.number(0)), f.number(1), norm))
}

func decomposeMeanVariance(f formula, x *graph.Value) *graph.Value {
	axes := f.IntVector(0, 2, 3)
	switch {
	case f.Has("axes"):
		axes = f.IntVector(f.Ints("axes")...)
	case f.Opset < 9 && f.Bool("across_channels", false):
		axes = f.IntVector(0, 1, 2, 3)
	}
	mean := func(v *graph.Value) *graph.Value { return f.Apply(operator.ReduceMean{KeepDims: true}, v, axes) }
	if x.DType != tensor.Float64 {
		f.dtype = tensor.Float32 // halves hold neither the squares nor the guard against zero
	}
	wide := f.Cast(x, f.dtype)
	centered := f.sub(wide, mean(wide))
	if f.Opset < 9 && !f.Bool("normalize_variance", true) {
		return f.Cast(centered, x.DType)
	}
	return f.Cast(f.div(centered, f.add(f.sqrt(mean(f.mul(centered, centered))), f.number(1e-9))), x.DType)
}

func decomposeGroupNorm(f formula, x *graph.Value) *graph.Value {
	f.Ignore("stash_type") // statistics are kept in float32 at least
	op := operator.GroupNorm{Groups: f.Int("num_groups", 0), Epsilon: f.Float("epsilon", 1e-5)}
	if op.Groups < 1 {
		f.Failf("num_groups is %d, want at least 1", op.Groups)
	}
	perChannel := func(v *graph.Value) *graph.Value {
		// Opset 18 has a scale and a bias for each group.
		if f.Opset >= 21 || v.Len() != op.Groups {
			return v
		}
		channels := f.Apply(operator.Gather{}, f.Apply(operator.Shape{}, x), f.IntVector(1))
		grid := f.Apply(operator.Concat{}, f.IntVector(op.Groups), f.div(channels, f.IntVector(op.Groups)))
		return f.Apply(operator.Reshape{}, f.Apply(operator.Expand{}, f.withTrailingAxes(v, 1), grid), f.IntVector(-1))
	}
	return f.Apply(op, x, perChannel(f.In[1]), perChannel(f.In[2]))
}
