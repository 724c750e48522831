package cpu_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

func TestPrecisionChoosesHowAUnitMultiplies(t *testing.T) {
	// Rounded to bfloat16, these are 1+1/128 and 3.
	const x, w, rounded = 1 + 1.0/128 + 1.0/1024, 3 + 1.0/1024, 3.0234375
	const exact = x * w
	layers := map[string]func(b *graph.Builder, x *graph.Value, w *tensor.Tensor) *graph.Value{
		"fc": func(b *graph.Builder, x *graph.Value, w *tensor.Tensor) *graph.Value {
			return b.Apply(operator.MatMul{}, x, b.Constant(w))
		},
		"matMul": func(b *graph.Builder, x *graph.Value, w *tensor.Tensor) *graph.Value {
			return b.Apply(operator.MatMul{}, b.Constant(w), x)
		},
	}
	for _, c := range []struct {
		name, twin string
		precision  tensor.DType
		unit       string
		want       float32
	}{
		{"AMX splits float32", "amx", tensor.Float32, "+amx-twin-split ", exact},
		{"AMX rounds if it may", "amx", tensor.BFloat16, "+amx-twin ", rounded},
		{"BFMMLA leaves float32 to FMA", "bfmmla", tensor.Float32, " ", exact},
		{"BFMMLA rounds if it may", "bfmmla", tensor.BFloat16, "+bfmmla-twin ", rounded},
		{"without a unit nothing rounds", "none", tensor.BFloat16, " ", exact},
	} {
		for kernel, layer := range layers {
			t.Run(c.name+"/"+kernel, func(t *testing.T) {
				defer gemm.Preset(gemm.Preset(gemm.Choice{Name: c.twin, Twin: true}))
				config, input := testkit.Config(t, true), testkit.F32(1, 1).Of(x)
				config.Precision = c.precision
				plan, err := testkit.Compile(config, func(b *graph.Builder) {
					b.Output(layer(b, b.Input("0", testkit.TypeOf(input)), testkit.F32(1, 1).Of(w)))
				})
				if err != nil {
					t.Fatal(err)
				}
				out, err := testkit.RunPlan(t, plan, input)
				if err != nil {
					t.Fatal(err)
				}
				if got := out[0].(*tensor.Tensor).Floats()[0]; got != float64(c.want) {
					t.Errorf("got %v, want %v", got, c.want)
				}
				wantKernel(t, plan, kernel+c.unit)
			})
		}
	}
}

func wantKernel(t *testing.T, plan *scheduler.Plan, kernel string) {
	t.Helper()
	text := plan.Explain()
	if !strings.Contains(text, "cpu "+kernel) {
		t.Errorf("got\n%s\nwant the kernel %q", text, kernel)
	}
}

// Each layer runs in float32, which splits; with the precision bfloat16; and in bfloat16, which needs no asking.
func TestEachKindOfLayerUsesAUnit(t *testing.T) {
	defer gemm.Preset(gemm.Preset(gemm.Choice{Name: "amx", Twin: true}))
	for _, c := range []struct {
		kernel    string
		op        operator.Operator
		input     []int
		constants [][]int
	}{
		{"fc", operator.FC{}, []int{9, 40}, [][]int{{40, 20}, {20}}},
		{"matMul", operator.MatMul{}, []int{2, 9, 40}, [][]int{{2, 40, 20}}},
		{"denseGemm", operator.Conv{Window: operator.Window{Pads: []int{1, 1, 1, 1}, Strides: []int{2, 2}}}, []int{1, 8, 7, 7}, [][]int{{20, 8, 3, 3}, {20}}},
		{"blockwise", operator.Attention{Heads: 2, KVHeads: 2}, []int{1, 20, 16}, [][]int{{1, 150, 16}, {1, 150, 16}}},
		{"recurrent", operator.LSTM{}, []int{3, 2, 10}, [][]int{{1, 80, 10}, {1, 80, 20}}},
	} {
		run := func(dtype, precision tensor.DType, unit string) []float64 {
			config, x := testkit.Config(t, true), testkit.Random(0, c.input...)
			config.Precision = precision
			plan, err := testkit.Compile(config, func(b *graph.Builder) {
				in := []*graph.Value{b.Cast(b.Input("0", testkit.TypeOf(x)), dtype)}
				for i, dims := range c.constants {
					in = append(in, b.Cast(b.Constant(testkit.Random(uint64(1+i), dims...)), dtype))
				}
				b.Output(b.Add(c.op, in...).Out[0])
			})
			if err != nil {
				t.Fatal(err)
			}
			out, err := testkit.RunPlan(t, plan, x)
			if err != nil {
				t.Fatal(err)
			}
			wantKernel(t, plan, c.kernel+unit)
			return out[0].(*tensor.Tensor).Floats()
		}
		split := run(tensor.Float32, tensor.Float32, "+amx-twin-split ")
		for _, rounded := range [][]float64{run(tensor.Float32, tensor.BFloat16, "+amx-twin "), run(tensor.BFloat16, tensor.Float32, "+amx-twin ")} {
			if relative := relativeError(rounded, split); relative < 1e-4 || relative > 1e-2 {
				t.Errorf("%s: rounding moves the result by %.2g, want from 1e-4 to 1e-2", c.kernel, relative)
			}
		}
	}
}
