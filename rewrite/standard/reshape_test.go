package standard_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestMovementIsSimplified(t *testing.T) {
	type (
		builder = *graph.Builder
		value   = *graph.Value
	)
	dim := func(b builder, x value, axis int) value {
		return b.Apply(operator.Gather{}, b.Apply(operator.Shape{}, x), b.IntVector(axis))
	}
	swap := func(b builder, x value, perm ...int) value { return b.Apply(operator.Transpose{Perm: perm}, x) }
	slice := func(b builder, x value, start, end, axis, step int) value {
		return b.Apply(operator.Slice{}, x, b.IntVector(start), b.IntVector(end), b.IntVector(axis), b.IntVector(step))
	}
	position := func(b builder, at float64) value { return b.Scalar(tensor.Int64, at) }
	for _, c := range []struct {
		name  string
		build func(b builder, x value) value // x is float32[batch length 6]
		want  []string
	}{
		{"idle nodes go", func(b builder, x value) value {
			x = slice(b, b.Apply(operator.Identity{}, x), 0, math.MaxInt, 1, 1)
			x = b.Apply(operator.Expand{}, b.Apply(operator.Tile{}, x, b.IntVector(1, 1, 1)), b.Apply(operator.Shape{}, x))
			x = b.Apply(operator.Concat{Axis: 2}, slice(b, x, 0, 0, 2, 1), b.Apply(operator.Pad{}, x, b.IntVector(0, 0, 0, 0, 0, 0)))
			return swap(b, x)
		}, []string{"Transpose"}},
		{"a reversal stays", func(b builder, x value) value { return slice(b, x, -1, math.MinInt, 2, -1) }, []string{"Slice"}},
		{"a shift stays", func(b builder, x value) value { return b.Apply(operator.Pad{}, x, b.IntVector(0, 0, 1, 0, 0, -1)) }, []string{"Pad"}},
		{"transposes merge", func(b builder, x value) value { return swap(b, swap(b, swap(b, x), 1, 2, 0), 0, 2, 1) }, []string{"Transpose"}},
		{"slices merge", func(b builder, x value) value { return slice(b, slice(b, x, 1, 5, -1, 2), 0, 9, 1, 2) }, []string{"Slice"}},
		{"slices of one axis stay", func(b builder, x value) value { return slice(b, slice(b, x, 1, 5, -1, 2), 1, 9, 2, 1) }, []string{"Slice", "Slice"}},
		{"a computed target becomes constant", func(b builder, x value) value {
			return b.Apply(operator.Reshape{}, x, b.Apply(operator.Concat{}, dim(b, x, 0), dim(b, x, 1), b.IntVector(2, 3)))
		}, []string{"Reshape"}},
		{"dims are followed through a split", func(b builder, x value) value {
			dims := b.Add(operator.Split{Parts: 3}, b.Apply(operator.Shape{}, x)).Out
			return b.Apply(operator.Reshape{}, x, b.Apply(operator.Concat{}, dims[0], dims[1], b.IntVector(1), dims[2]))
		}, []string{"Reshape"}},
		{"reshapes merge", func(b builder, x value) value {
			return b.Apply(operator.Flatten{Axis: 1}, b.Apply(operator.Unsqueeze{}, x, b.IntVector(1)))
		}, []string{"Reshape"}},
		{"a shape does not keep its input alive", func(b builder, x value) value {
			return b.Apply(operator.Shape{}, swap(b, x))
		}, []string{"Concat", "Gather", "Gather", "Shape"}},
		{"a sequence of known items goes", func(b builder, x value) value {
			parts := b.Apply(operator.SplitToSequence{Axis: -1}, x, position(b, 4))
			parts = b.Apply(operator.SequenceInsert{}, parts, b.Apply(operator.SequenceAt{}, parts, position(b, -1)), position(b, 0))
			return b.Apply(operator.ConcatFromSequence{Axis: 2}, b.Apply(operator.SequenceErase{}, parts))
		}, []string{"Concat", "Split"}},
		{"an optional of known content goes", func(b builder, x value) value {
			return swap(b, b.Apply(operator.OptionalGetElement{}, b.Apply(operator.Optional{}, x)))
		}, []string{"Transpose"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, dims := range [][]int{{2, 3, 6}, {1, 1, 6}, {0, 3, 6}, {2, 0, 6}} {
				got := testkit.SameRewritten(t, func(b builder) {
					b.Output(c.build(b, b.Input("x", operator.Tensor(tensor.Float32, tensor.Symbol("batch"), tensor.Symbol("length"), tensor.Fixed(6)))))
				}, testkit.Random(1, dims...))
				slices.Sort(got)
				if !slices.Equal(got, c.want) {
					t.Fatalf("the plan has %v, want %v", got, c.want)
				}
			}
		})
	}
}
