package builtin

import (
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func elementwiseImporters() []onnx.Importer {
	return []onnx.Importer{
		broadcasting[operator.Add](), broadcasting[operator.Sub](), broadcasting[operator.Mul](), broadcasting[operator.Div](),
		broadcasting[operator.Pow](), broadcasting[operator.Equal](), broadcasting[operator.Less](), broadcasting[operator.Greater](),
		broadcasting[operator.And](), broadcasting[operator.Or](), broadcasting[operator.Xor](),
		decomposed("", "Min", 1, chained(operator.Min{})),
		decomposed("", "Max", 1, chained(operator.Max{})),
		decomposed("", "Sum", 1, chained(operator.Add{})),
		decomposed("", "Mean", 1, func(f formula, x *graph.Value) *graph.Value {
			return f.div(chained(operator.Add{})(f, x), f.number(float32(len(f.In))))
		}),
		decomposed("", "Clip", 1, decomposeClip),

		decomposed("", "Erf", 1, func(f formula, x *graph.Value) *graph.Value {
			return f.inFloats(x, func(f formula, x *graph.Value) *graph.Value { return f.Apply(operator.Erf{}, x) })
		}),
	}
}

// broadcasting imports an operator that, before opset 7, lined its second input up with an axis of its first.
func broadcasting[Op operator.Operator]() onnx.Importer {
	var op Op
	return decomposed("", operator.Name(op), 2, func(f formula, a *graph.Value) *graph.Value {
		in := append([]*graph.Value{}, f.In...)
		if f.Opset < 7 {
			aligned, axis := f.Bool("broadcast", false) && f.Has("axis"), f.Int("axis", 0)
			if aligned && in[1].Len() != 1 && f.ranked(a, in[1]) {
				axis, err := a.Axis(axis)
				if err != nil || axis+in[1].Rank() > a.Rank() {
					f.Failf("%v does not fit into %v from axis %d on", in[1].Info, a.Info, f.Int("axis", 0))
				}
				in[1] = f.withTrailingAxes(in[1], a.Rank()-axis-in[1].Rank())
			}
		}
		return f.Apply(op, in...)
	})
}

// chained decomposes an operator of any number of inputs into one of two.
func chained(op operator.Operator) func(formula, *graph.Value) *graph.Value {
	return func(f formula, result *graph.Value) *graph.Value {
		if len(f.In) == 1 {
			return f.Apply(operator.Identity{}, result)
		}
		for _, v := range f.In[1:] {
			result = f.Apply(op, result, v)
		}
		return result
	}
}

func decomposeClip(f formula, x *graph.Value) *graph.Value {
	if f.Opset >= 11 {
		return f.Apply(operator.Clip{}, f.In...)
	}
	limit := float32(math.MaxFloat32)
	if f.Opset < 6 || x.DType != tensor.Float32 {
		limit = float32(math.Inf(1))
	}
	return f.Apply(operator.Clamp{Min: f.Float("min", -limit), Max: f.Float("max", limit)}, x)
}
