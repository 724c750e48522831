package standard_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/standard"
	"github.com/tenon/tenon/tensor"
)

// convNet builds on an image of dims [2 4 4 4], in which any axis could be taken for the channels.
type convNet struct {
	*graph.Builder
	x *graph.Value
}

func (n convNet) random(dims ...int) *graph.Value {
	return n.Constant(testkit.Random(uint64(len(n.Added())+len(dims)), dims...))
}

func (n convNet) conv(x *graph.Value) *graph.Value {
	return n.Apply(operator.Conv{Window: operator.Window{Pads: []int{1, 1, 1, 1}}}, x, n.random(4, 4, 3, 3))
}

func (n convNet) normalize(x *graph.Value) *graph.Value {
	return n.Apply(operator.BatchNorm{Epsilon: 0.5}, x, n.random(4), n.random(4), n.random(4), n.Constant(tensor.Vector[float32](1, 2, 3, 0)))
}

func TestConvAbsorbsItsNeighbours(t *testing.T) {
	for _, c := range []struct {
		name, want string
		build      func(n convNet) *graph.Value
	}{
		{"a norm, a residual and an activation", "Conv", func(n convNet) *graph.Value {
			return n.Apply(operator.Relu{}, n.Apply(operator.Add{}, n.x, n.normalize(n.conv(n.x))))
		}},
		{"a term and a factor for each channel", "Conv", func(n convNet) *graph.Value {
			return n.Apply(operator.Mul{}, n.random(1, 4, 1, 1), n.Apply(operator.Add{}, n.conv(n.x), n.random(4, 1, 1)))
		}},
		{"no term for each column", "Conv Add", func(n convNet) *graph.Value { return n.Apply(operator.Add{}, n.conv(n.x), n.random(4)) }},
		{"no term after the activation", "Conv Add", func(n convNet) *graph.Value {
			return n.Apply(operator.Add{}, n.Apply(operator.Tanh{}, n.conv(n.x)), n.random(4, 1, 1))
		}},
		{"nothing that another node reads", "Conv Relu Sub", func(n convNet) *graph.Value {
			y := n.conv(n.x)
			return n.Apply(operator.Sub{}, n.Apply(operator.Relu{}, y), y)
		}},
		{"zeros around the image", "Conv", func(n convNet) *graph.Value {
			return n.conv(n.Apply(operator.Pad{}, n.x, n.IntVector(0, 0, 1, 0, 0, 0, 2, 3)))
		}},
		{"no other padding", "Pad Conv", func(n convNet) *graph.Value {
			return n.conv(n.Apply(operator.Pad{}, n.x, n.IntVector(0, 0, 1, 0, 0, 0, 2, 3), n.Scalar(tensor.Float32, 1)))
		}},
		{"a norm after a transpose in groups", "ConvTranspose", func(n convNet) *graph.Value {
			return n.Apply(operator.Relu{}, n.normalize(n.Apply(operator.ConvTranspose{Group: 2}, n.x, n.random(4, 2, 2, 2), n.random(4))))
		}},
		{"a norm alone is arithmetic", "Add Mul Add", func(n convNet) *graph.Value { return n.normalize(n.x) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			x := testkit.Random(1, 2, 4, 4, 4)
			build := func(b *graph.Builder) { b.Output(c.build(convNet{b, b.Input("x", testkit.TypeOf(x))})) }
			testkit.SameRewritten(t, build, x)

			config := testkit.Config(t, true)
			config.Rules = map[string][]rewrite.Rule{"": standard.Rules()}
			plan, err := testkit.Compile(config, build)
			if err != nil {
				t.Fatal(err)
			}
			defer plan.Close()
			if got := plan.Operators(); !slices.Equal(got, strings.Fields(c.want)) {
				t.Errorf("the plan is %v, want %s", got, c.want)
			}
		})
	}
}

func TestBatchNorm(t *testing.T) {
	f32 := testkit.F32
	in := testkit.Values(f32(2, 1, 1).Of(2, 6), f32(1).Of(10), f32(1).Of(1), f32(1).Of(0), f32(1).Of(16))
	testkit.Run(t, []testkit.Case{
		{Name: "by the running statistics", Op: operator.BatchNorm{}, In: in, Want: testkit.Values(f32(2, 1, 1).Of(6, 16))},
		{Name: "by the batch's own", Op: operator.BatchNorm{Training: true, Momentum: 0.75}, In: in,
			Want: testkit.Values(f32(2, 1, 1).Of(-9, 11), f32(1).Of(1), f32(1).Of(13))},
		{Name: "a vector has one channel", Op: operator.BatchNorm{}, In: slices.Concat(testkit.Values(f32(2).Of(2, 6)), in[1:]), Want: testkit.Values(f32(2).Of(6, 16))},
		{Name: "too few scales", Op: operator.BatchNorm{}, In: slices.Concat(testkit.Values(f32(1, 2).Of(2, 6)), in[1:]), Err: "the scale is float32[1]"},
	})
}
