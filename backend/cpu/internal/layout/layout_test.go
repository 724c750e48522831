package layout_test

import (
	"slices"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type (
	builder = *graph.Builder
	value   = *graph.Value
)

func mix(b builder, x value) value {
	dims := slices.Repeat([]int{1}, x.Rank())
	dims[0], dims[1] = 6, x.Dims()[1]
	return b.Apply(operator.Conv{}, x, b.Constant(testkit.Random(2, dims...)))
}

func TestChannelsStayLastBetweenConvolutions(t *testing.T) {
	times := func(dims ...int) func(builder, value) value {
		return func(b builder, x value) value {
			return b.Apply(operator.Max{}, x, b.Constant(testkit.Random(3, dims...)))
		}
	}
	for name, between := range map[string]func(b builder, x value) value{
		"a scalar": times(), "a row": times(5), "a plane": times(4, 5), "a constant for each channel": times(6, 1, 1),
		"Concat of channels": func(b builder, x value) value { return b.Apply(operator.Concat{Axis: -3}, x, x) },
		"Concat of rows":     func(b builder, x value) value { return b.Apply(operator.Concat{Axis: 2}, x, x) },
		"Split":              func(b builder, x value) value { return b.Add(operator.Split{Axis: 1, Parts: 2}, x).Out[1] },
		"Softmax":            func(b builder, x value) value { return b.Apply(operator.Softmax{Axis: 1}, x) },
		"Pad": func(b builder, x value) value {
			return b.Apply(operator.Pad{Mode: operator.PadEdge}, x, b.IntVector(0, 1, 2, 0, 0, 0, 1, 3))
		},
		"Slice": func(b builder, x value) value {
			return b.Apply(operator.Slice{}, x, b.IntVector(0, 1, 2), b.IntVector(9, 4, 9))
		},
		"Resize": func(b builder, x value) value {
			return b.Apply(operator.Resize{Mode: "linear"}, x, nil, b.Constant(tensor.Vector[float32](1, 1, 2, 1.5)))
		},
		"ReduceMax": func(b builder, x value) value {
			return b.Apply(operator.Sub{}, x, b.Apply(operator.ReduceMax{KeepDims: true}, x, b.IntVector(1, -1)))
		},
		"Reshape": func(b builder, x value) value { return b.Apply(operator.Reshape{}, x, b.IntVector(0, 0, -1)) },
		"Squeeze and Unsqueeze": func(b builder, x value) value {
			line := b.Apply(operator.Squeeze{}, b.Apply(operator.ReduceSum{KeepDims: true}, x, b.IntVector(2)), b.IntVector(2))
			return b.Apply(operator.Unsqueeze{}, mix(b, line), b.IntVector(-1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := testkit.Random(1, 2, 7, 4, 5)
			steps := testkit.SameRewritten(t, func(b builder) { b.Output(mix(b, between(b, mix(b, b.Input("x", testkit.TypeOf(x)))))) }, x)
			if slices.Contains(steps[1:len(steps)-1], "Transpose") {
				t.Errorf("the plan is %v, want a Transpose only at each end", steps)
			}
		})
	}
}

func TestShapeIsInTheModelsOrder(t *testing.T) {
	image := operator.Tensor(tensor.Float32, tensor.Symbol("n"), tensor.Fixed(7), tensor.Symbol("h"), tensor.Symbol("w"))
	testkit.SameRewritten(t, func(b builder) {
		y := b.Apply(operator.Conv{}, b.Input("x", image), b.Constant(testkit.Random(2, 6, 7, 1, 2)))
		b.Output(b.Apply(operator.Shape{}, y), y)
	}, testkit.Random(1, 2, 7, 4, 5))
}
