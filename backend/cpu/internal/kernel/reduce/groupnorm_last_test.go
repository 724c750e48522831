package reduce_test

import (
	"slices"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestGroupNormKeepsChannelsLast(t *testing.T) {
	for _, c := range []struct {
		groups int
		dims   []int // channels last
	}{{0, []int{2, 3, 5, 3}}, {4, []int{2, 21, 19, 24}}, {1, []int{1, 1, 1, 7}}, {2, []int{3, 9, 9, 1030}}, {2, []int{1, 0, 2, 4}}} {
		x := testkit.Random(1, c.dims...)
		plan := testkit.SameRewritten(t, func(b *graph.Builder) {
			image := b.Apply(operator.Transpose{Perm: []int{0, 3, 1, 2}}, b.Input("x", testkit.TypeOf(x)))
			y := b.Apply(operator.GroupNorm{Groups: c.groups, Epsilon: 1e-5}, b.Apply(operator.Add{}, image, b.Scalar(tensor.Float32, 3)),
				b.Constant(testkit.Random(2, c.dims[3])), b.Constant(testkit.Random(3, c.dims[3])))
			b.Output(b.Apply(operator.Relu{}, y))
		}, x)
		if c.dims[1] > 1 && !slices.Contains(plan, "PixelGroupNorm") {
			t.Errorf("%v: the plan is %v", c.dims, plan)
		}
	}
}
