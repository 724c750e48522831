package scheduler_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestPartsOfAConcatAreComputedInPlace(t *testing.T) {
	f32 := testkit.F32
	join := func(b *graph.Builder, parts ...*graph.Value) *graph.Value {
		return b.Apply(operator.Concat{}, parts...)
	}
	for _, c := range []struct {
		name     string
		build    func(b *graph.Builder, x, neg, abs *graph.Value)
		want     []tensor.Value
		inOutput int // the steps that write straight into the first output
	}{
		{"two parts", func(b *graph.Builder, _, neg, abs *graph.Value) { b.Output(join(b, neg, abs)) },
			testkit.Values(f32(4).Of(-1, 2, 1, 2)), 3},
		{"a join of a join", func(b *graph.Builder, x, neg, abs *graph.Value) { b.Output(join(b, x, join(b, neg, abs))) },
			testkit.Values(f32(6).Of(1, -2, -1, 2, 1, 2)), 4},
		{"one part twice", func(b *graph.Builder, _, neg, abs *graph.Value) { b.Output(join(b, neg, abs, neg)) },
			testkit.Values(f32(6).Of(-1, 2, 1, 2, -1, 2)), 3},
		{"a part of two joins", func(b *graph.Builder, _, neg, abs *graph.Value) { b.Output(join(b, neg, abs), join(b, abs, neg)) },
			testkit.Values(f32(4).Of(-1, 2, 1, 2), f32(4).Of(1, 2, -1, 2)), 3},
		{"a part that is read after the join is changed", func(b *graph.Builder, _, neg, abs *graph.Value) {
			b.Output(b.Apply(operator.Relu{}, join(b, neg, abs)), neg)
		}, testkit.Values(f32(4).Of(0, 2, 1, 2), f32(2).Of(-1, 2)), 1},
		{"a part that is changed after the join", func(b *graph.Builder, _, neg, abs *graph.Value) {
			b.Output(join(b, neg, abs), b.Apply(operator.Relu{}, neg))
		}, testkit.Values(f32(4).Of(-1, 2, 1, 2), f32(2).Of(0, 2)), 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			plan, err := testkit.Compile(testkit.Config(t, false), func(b *graph.Builder) {
				x := b.Input("x", operator.Tensor(tensor.Float32, tensor.Fixed(2)))
				c.build(b, x, b.Apply(operator.Neg{}, x), b.Apply(operator.Abs{}, x))
			})
			if err != nil {
				t.Fatal(err)
			}
			got, err := testkit.RunPlan(t, plan, f32(2).Of(1, -2))
			if err != nil {
				t.Fatal(err)
			}
			for i, want := range c.want {
				if diff := testkit.Diff(got[i], want, 0); diff != "" {
					t.Errorf("output %d: %s", i, diff)
				}
			}
			if text := plan.Explain(); strings.Count(text, `output "0"`) != c.inOutput {
				t.Errorf("want %d steps in the first output:\n%s", c.inOutput, text)
			}
		})
	}
}
