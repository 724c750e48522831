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

func TestOneHotProductIsALookup(t *testing.T) {
	oneHot := func(off float32) func(*graph.Builder, *graph.Value) *graph.Value {
		return func(b *graph.Builder, x *graph.Value) *graph.Value {
			return b.Apply(operator.OneHot{Axis: -1}, x, b.IntVector(3), b.Constant(tensor.Vector(off, 1)))
		}
	}
	equal := func(row ...int) func(*graph.Builder, *graph.Value) *graph.Value {
		return func(b *graph.Builder, x *graph.Value) *graph.Value {
			return b.Cast(b.Apply(operator.Equal{}, b.IntVector(row...), b.Apply(operator.Unsqueeze{}, x, b.IntVector(-1))), tensor.Float32)
		}
	}
	indices, finite := testkit.I64(2, 5).Of(-9, -4, -3, -1, 0, 1, 2, 3, 4, 99), testkit.Random(1, 3, 2)
	for _, c := range []struct {
		name    string
		hot     func(*graph.Builder, *graph.Value) *graph.Value
		weights *tensor.Tensor
		want    bool
	}{
		{"OneHot", oneHot(0), finite, true},
		{"a comparison with a count", equal(0, 1, 2), finite, true},
		{"smoothed labels", oneHot(0.1), finite, false},
		{"a comparison with other numbers", equal(0, 2, 2), finite, false},
		{"an infinite weight", oneHot(0), testkit.F32(3, 2).Of(1, 2, 3, 4, 5, float32(math.Inf(1))), false},
	} {
		t.Run(c.name, func(t *testing.T) {
			plan := testkit.SameRewritten(t, func(b *graph.Builder) {
				product := b.Apply(operator.MatMul{}, c.hot(b, b.Input("x", testkit.TypeOf(indices))), b.Constant(c.weights))
				b.Output(b.Apply(operator.Add{}, product, b.Constant(testkit.Random(2, 2))))
			}, indices)
			if slices.Contains(plan, "Gather") != c.want {
				t.Errorf("the plan has %v, want a Gather to be %v", plan, c.want)
			}
		})
	}
}
