package cpu_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/gemm/gemmtest"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// onDots runs test on the twin of AVX512-BF16, and on the unit itself where there is one.
func onDots(t *testing.T, test func(t *testing.T, label string)) {
	for _, c := range []gemm.Choice{{Name: "avx512-bf16", Twin: true}, {Name: "avx512-bf16"}} {
		if u := c.Unit(true); u != nil {
			gemmtest.With(c, func() { t.Run(u.Name, func(t *testing.T) { test(t, u.Label("")+" ") }) })
		}
	}
}

// dotsCase is a graph of one input, whose constants are random.
type dotsCase struct {
	name, kernel string
	input        []int
	build        func(b *graph.Builder, x *graph.Value, constant func(dims ...int) *graph.Value) *graph.Value
}

func (c dotsCase) run(t *testing.T, x *tensor.Tensor, precision tensor.DType, threads int) ([]float64, *scheduler.Plan) {
	t.Helper()
	config, seed := testkit.Config(t, true), uint64(0)
	config.Precision, config.Threads = precision, threads
	plan, err := testkit.Compile(config, func(b *graph.Builder) {
		b.Output(c.build(b, b.Input("0", testkit.TypeOf(x)), func(dims ...int) *graph.Value {
			seed++
			return b.Constant(testkit.Random(seed, dims...))
		}))
	})
	if err != nil {
		t.Fatal(err)
	}
	out, err := testkit.RunPlan(t, plan, x)
	if err != nil {
		t.Fatal(err)
	}
	return out[0].(*tensor.Tensor).Floats(), plan
}

func dotsCases() []dotsCase {
	type constants = func(dims ...int) *graph.Value
	layer := func(op operator.Operator, shapes ...[]int) func(*graph.Builder, *graph.Value, constants) *graph.Value {
		return func(b *graph.Builder, x *graph.Value, constant constants) *graph.Value {
			in := []*graph.Value{x}
			for _, dims := range shapes {
				in = append(in, constant(dims...))
			}
			return b.Add(op, in...).Out[0]
		}
	}
	ofValues := func(op operator.Attention, q, k []int) func(*graph.Builder, *graph.Value, constants) *graph.Value {
		return func(b *graph.Builder, x *graph.Value, constant constants) *graph.Value {
			return b.Add(op, constant(q...), constant(k...), x).Out[0]
		}
	}
	padded := operator.Window{Pads: []int{1, 1, 1, 1}}
	strided := operator.Conv{Window: operator.Window{Pads: padded.Pads, Strides: []int{2, 2}}}
	return []dotsCase{
		{"a layer of many tasks", "fc", []int{130, 96}, layer(operator.FC{}, []int{96, 200})},
		{"an odd depth", "fc", []int{40, 97}, layer(operator.FC{}, []int{97, 70})},
		{"transposed weights", "fc", []int{40, 66}, layer(operator.FC{TransposeW: true}, []int{70, 66})},
		{"one row by large weights", "fc", []int{1, 600}, layer(operator.FC{}, []int{600, 130})},
		{"a batch of products", "matMul", []int{2, 40, 65}, layer(operator.MatMul{}, []int{2, 65, 50})},
		{"taps of an odd length", "denseGemm", []int{1, 7, 20, 20}, layer(strided, []int{40, 7, 2, 3})},
		{"a strided convolution", "denseGemm", []int{2, 40, 15, 15}, layer(strided, []int{136, 40, 3, 3})},
		{"an inverted residual", "windowBlock", []int{1, 32, 14, 14}, func(b *graph.Builder, x *graph.Value, constant constants) *graph.Value {
			x = b.Apply(operator.Conv{}, x, constant(96, 32, 1, 1))
			x = b.Apply(operator.Conv{Window: padded, Group: 96}, x, constant(96, 1, 3, 3))
			return b.Apply(operator.Conv{}, x, constant(24, 96, 1, 1))
		}},
		{"an odd number of keys", "blockwise", []int{1, 151, 64}, ofValues(operator.Attention{Heads: 2, KVHeads: 2}, []int{1, 100, 64}, []int{1, 151, 64})},
		{"causal groups of heads", "blockwise", []int{1, 99, 32}, ofValues(operator.Attention{Heads: 2, KVHeads: 1, Causal: true}, []int{1, 99, 64}, []int{1, 99, 32})},
	}
}

func relativeError(got, want []float64) float64 {
	var wrong, all float64
	for i := range want {
		wrong += (got[i] - want[i]) * (got[i] - want[i])
		all += want[i] * want[i]
	}
	return math.Sqrt(wrong / all)
}

func TestDotsRoundOperandsAndNothingElse(t *testing.T) {
	onDots(t, func(t *testing.T, label string) {
		for _, c := range dotsCases() {
			t.Run(c.name, func(t *testing.T) {
				x := testkit.Random(0, c.input...)
				want, _ := c.run(t, x, tensor.Float32, 1)
				got, plan := c.run(t, x, tensor.BFloat16, 1)
				wantKernel(t, plan, c.kernel+label)
				if relative := relativeError(got, want); !(relative > 1e-4 && relative < 1e-2) {
					t.Errorf("rounding moves the result by %.2g, want from 1e-4 to 1e-2", relative)
				}
				if shared, _ := c.run(t, x, tensor.BFloat16, 3); relativeError(shared, got) != 0 {
					t.Error("the result depends on the threads")
				}
			})
		}
	})
}

// The unit would take all of this input for 0.
func TestDotsLeaveSubnormalNumbersToFMA(t *testing.T) {
	onDots(t, func(t *testing.T, _ string) {
		for _, c := range dotsCases() {
			t.Run(c.name, func(t *testing.T) {
				values := testkit.Random(0, c.input...).Floats()
				tiny := make([]float32, len(values))
				for i, v := range values {
					tiny[i] = float32(v * 0x1p-129)
				}
				want, _ := c.run(t, tensor.Of(tiny, c.input...), tensor.Float32, 1)
				got, _ := c.run(t, tensor.Of(tiny, c.input...), tensor.BFloat16, 1)
				if relative := relativeError(got, want); !(relative < 1e-2) {
					t.Errorf("the result moves by %.2g, want less than 1e-2", relative)
				}
			})
		}
	})
}
