package conv_test

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// square applies a convolution whose padding keeps the size, and Relu.
func (n network) square(x *graph.Value, outputs, kernel, stride, groups int) *graph.Value {
	half, inputs := kernel/2, x.Dims()[1]
	op := operator.Conv{Window: operator.Window{Strides: []int{stride, stride}, Pads: []int{half, half, half, half}}, Group: groups}
	return n.Apply(operator.Relu{}, n.Apply(op, x, n.weight(outputs, inputs/groups, kernel, kernel), n.weight(outputs)))
}

func invertedResidual(n network, x *graph.Value) *graph.Value {
	channels := x.Dims()[1]
	wide := n.square(n.square(x, 6*channels, 1, 1, 1), 6*channels, 3, 1, 6*channels)
	return n.Apply(operator.Add{}, x, n.Apply(operator.Conv{}, wide, n.weight(channels, 6*channels, 1, 1)))
}

func dense(outputs, kernel, stride, groups int) func(network, *graph.Value) *graph.Value {
	return func(n network, x *graph.Value) *graph.Value { return n.square(x, outputs, kernel, stride, groups) }
}

// commonLayers are large enough to be cut into many tasks.
var commonLayers = []struct {
	name    string
	dims    []int
	layer   func(n network, x *graph.Value) *graph.Value
	kernels string // between the transposes
}{
	{"inverted residual", []int{1, 24, 56, 56}, invertedResidual, "windowBlock"},
	{"inverted residual on few pixels", []int{2, 96, 7, 7}, invertedResidual, "windowBlock"},
	{"stem and pool", []int{1, 3, 112, 112}, func(n network, x *graph.Value) *graph.Value {
		pool := operator.Window{Kernel: []int{3, 3}, Strides: []int{2, 2}, Pads: []int{1, 1, 1, 1}}
		return n.Apply(operator.MaxPool{Window: pool}, n.square(x, 64, 7, 2, 1))
	}, "windowBlock"},
	{"squeeze and excite", []int{2, 24, 28, 28}, func(n network, x *graph.Value) *graph.Value {
		wide := n.square(n.square(x, 144, 1, 1, 1), 144, 5, 1, 144)
		gate := n.square(n.square(n.Apply(operator.GlobalAveragePool{}, wide), 6, 1, 1, 1), 144, 1, 1, 1)
		return n.square(n.Apply(operator.Mul{}, wide, gate), 80, 1, 1, 1)
	}, "windowBlock denseGemm denseGemm denseGemm"},
	{"an odd number of panels", []int{1, 200, 7, 7}, dense(150, 1, 1, 1), "denseGemm"},
	{"a volume and its pool", []int{2, 8, 9, 12, 11}, func(n network, x *graph.Value) *graph.Value {
		w := operator.Window{Kernel: []int{3, 2, 3}, Strides: []int{2, 1, 2}, Pads: []int{1, 0, 1, 0, 1, 1}}
		return n.Apply(operator.AveragePool{Window: w, Ceil: true}, n.Apply(operator.Conv{Window: w}, x, n.weight(20, 8, 3, 2, 3)))
	}, "denseGemm windowBlock windowBlock"},
	{"3 by 3", []int{2, 64, 30, 27}, dense(80, 3, 1, 1), "winograd"},
	{"3 by 3 on few pixels", []int{1, 128, 7, 7}, dense(128, 3, 1, 1), "denseGemm"},
	{"3 by 3 with a stride", []int{1, 64, 56, 56}, dense(128, 3, 2, 1), "denseGemm"},
	{"groups", []int{1, 128, 28, 28}, dense(128, 3, 1, 4), "denseGemm"},
	{"small groups", []int{1, 104, 28, 28}, dense(104, 3, 2, 26), "windowBlock"},
	{"four outputs for each channel", []int{1, 32, 40, 40}, dense(128, 3, 1, 32), "windowBlock"},
	{"a line", []int{2, 64, 500}, func(n network, x *graph.Value) *graph.Value { return n.Apply(operator.Conv{}, x, n.weight(96, 64, 5)) }, "winograd"},
	{"a column", []int{2, 64, 500, 1}, func(n network, x *graph.Value) *graph.Value {
		return n.Apply(operator.Conv{}, x, n.weight(96, 64, 5, 1))
	}, "winograd"},
	{"transposed", []int{1, 24, 40, 40}, func(n network, x *graph.Value) *graph.Value {
		return n.Apply(operator.ConvTranspose{Window: operator.Window{Strides: []int{2, 2}, Pads: []int{1, 1, 1, 1}}}, x, n.weight(24, 16, 4, 4))
	}, "denseGemm interleave"},
}

func building(x *tensor.Tensor, layer func(network, *graph.Value) *graph.Value) func(*graph.Builder) {
	return func(b *graph.Builder) {
		b.Output(layer(network{Builder: b, Rand: rand.New(rand.NewPCG(1, 1))}, b.Input("0", testkit.TypeOf(x))))
	}
}

// runner returns a function that runs a plan into the same output each time.
func runner(t testing.TB, config scheduler.Config, x *tensor.Tensor, build func(*graph.Builder)) func() tensor.Value {
	t.Helper()
	plan, err := testkit.Compile(config, build)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(plan.Close)
	in, out := map[string]tensor.Value{"0": x}, map[string]tensor.Value{}
	return func() tensor.Value {
		if err := plan.Run(context.Background(), in, out); err != nil {
			t.Fatal(err)
		}
		return out["0"]
	}
}

func TestCommonLayers(t *testing.T) {
	for _, c := range commonLayers {
		t.Run(c.name, func(t *testing.T) {
			x, config := testkit.Random(1, c.dims...), testkit.Config(t, true)
			build := building(x, c.layer)
			testkit.SameRewritten(t, build, x)
			if testing.Short() {
				return // the rest runs the layer seven more times, to check what is the same on every processor
			}

			config.Threads = 1
			alone := runner(t, config, x, build)
			if count := testing.AllocsPerRun(2, func() { alone() }); count != 0 {
				t.Errorf("a run makes %v allocations, want none", count)
			}
			var kernels []string
			config.Observe = func(e backend.Event) {
				if e.Operator != "Transpose" && e.Operator != "Reshape" {
					kernels = append(kernels, e.Kernel)
				}
			}
			for _, config.Threads = range []int{2, 7} {
				kernels = nil
				if got := runner(t, config, x, build)(); !got.(*tensor.Tensor).Equal(alone().(*tensor.Tensor)) {
					t.Errorf("%d threads give other bits than 1", config.Threads)
				}
			}
			if got := strings.Join(kernels, " "); got != c.kernels {
				t.Errorf("the kernels are %q, want %q", got, c.kernels)
			}
		})
	}
}

func BenchmarkCommonLayers(b *testing.B) {
	for _, c := range commonLayers {
		b.Run(c.name, func(b *testing.B) {
			x := testkit.Random(1, c.dims...)
			for run := runner(b, testkit.Config(b, true), x, building(x, c.layer)); b.Loop(); {
				run()
			}
		})
	}
}
