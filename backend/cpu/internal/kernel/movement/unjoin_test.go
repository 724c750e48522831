package movement_test

import (
	"slices"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
)

func TestNarrowBeforeJoining(t *testing.T) {
	for _, c := range []struct {
		name          string
		axis, outputs int
		pool, joins   bool
	}{
		{name: "a narrow convolution", axis: 1, outputs: 4},
		{name: "a pool and a narrow convolution", axis: -3, outputs: 4, pool: true},
		{name: "a wide convolution", axis: 1, outputs: 32, pool: true, joins: true},
		{name: "a join of rows", axis: 2, outputs: 2, pool: true, joins: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			first, second := testkit.Random(1, 2, 16, 7, 7), testkit.Random(2, 2, 16, 7, 7)
			plan := testkit.SameRewritten(t, func(b *graph.Builder) {
				x := b.Apply(operator.Concat{Axis: c.axis}, b.Input("", testkit.TypeOf(first)), b.Input("", testkit.TypeOf(second)))
				if c.pool {
					x = b.Apply(operator.MaxPool{Window: operator.Window{Kernel: []int{3, 3}, Strides: []int{2, 2}}}, x)
				}
				w, bias := b.Constant(testkit.Random(3, c.outputs, x.Dims()[1], 1, 1)), b.Constant(testkit.Random(4, c.outputs))
				b.Output(b.Apply(operator.Relu{}, b.Apply(operator.Conv{}, x, w, bias)))
			}, first, second)
			if slices.Contains(plan, "Concat") != c.joins {
				t.Errorf("the plan has %v, want a Concat to be %v", plan, c.joins)
			}
		})
	}
}
