package gpu_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// series returns f(1) to f(count).
func series(count int, f func(n float64) float64) *tensor.Tensor {
	return mapped(tensor.New(tensor.Float32, count), func(i int, _ float32) float32 { return float32(f(float64(i + 1))) })
}

func wantOnDevice(t *testing.T, extension tenon.Extension, e example, want *tensor.Tensor, tolerance valuediff.Tolerance) {
	t.Helper()
	e.outputs = []int{0}
	got, explanation, err := e.run(t, onDevice(t, extension), tensor.Float32, false)
	must(t, err)
	if !ranOn(extension.Name(), operator.Name(e.op), explanation) {
		t.Errorf("%s is not on the device:\n%s", e.name, explanation)
	}
	if err := tolerance(tensor.Float32, got[0].(*tensor.Tensor).Floats(), want.Floats()); err != nil {
		t.Errorf("%s: %v", e.name, err)
	}
}

func TestWhatAFloatHoldsIsExact(t *testing.T) {
	power := func(base, exponent float64) func(float64) float64 {
		return func(n float64) float64 { return math.Pow(base*n, exponent) }
	}
	whole, scalar, sevens := series(255, power(1, 1)), tensor.Scalar[float32], series(255, func(float64) float64 { return 7 })
	withEach(t, []string{"own"}, func(t *testing.T, e tenon.Extension) {
		for _, c := range []struct {
			name string
			op   operator.Operator
			in   inputs
			want *tensor.Tensor
		}{
			{"quotients", operator.Div{}, inputs{series(255, power(7, 1)), whole}, sevens},
			{"roots", operator.Sqrt{}, inputs{series(255, power(1, 2))}, whole},
			{"cubes", operator.Pow{}, inputs{series(255, power(-1, 1)), scalar(3)}, series(255, power(-1, 3))},
			{"powers of a root", operator.Pow{}, inputs{series(255, power(1, 2)), scalar(1.5)}, series(255, power(1, 3))},
			{"fourth roots", operator.Pow{}, inputs{series(60, power(1, 4)), scalar(0.25)}, series(60, power(1, 1))},
			{"powers", operator.Pow{}, inputs{tensor.Vector[float32](2, 3, 10, 0.5, 2, 0, nan), tensor.Vector[float32](16, 15, 10, -20, 127, -1, 0)},
				tensor.Vector[float32](65536, 14348907, 1e10, 1<<20, 1<<127, infinity, 1)},
			{"means of 41", operator.ReduceMean{}, inputs{series(255*41, func(n float64) float64 { return math.Ceil(n / 41) }).Reshape(255, 41), ints(1)}, whole},
			{"averages of 49", operator.AveragePool{Window: operator.Window{Kernel: []int{7, 7}}},
				inputs{series(255*49, func(n float64) float64 { return math.Ceil(n / 49) }).Reshape(1, 255, 7, 7)}, whole},
		} {
			wantOnDevice(t, e, example{name: c.name, op: c.op, in: c.in}, c.want, valuediff.Exactly)
		}
	})
}

func TestNormalizingLosesNoDigits(t *testing.T) {
	const width = 20000
	withEach(t, []string{"own", "gpu"}, func(t *testing.T, e tenon.Extension) {
		for name, value := range map[string]func(n float64) float64{
			"an outlier first": func(n float64) float64 { return math.Sin(n) + map[float64]float64{1: 1e6}[n] },
			"a large mean":     func(n float64) float64 { return 1e7 + math.Mod(n, 3) },
			"a constant":       func(float64) float64 { return 1700000001 },
		} {
			x := series(width, value).Reshape(1, width)
			values := x.Floats()
			var mean, variance float64
			for _, v := range values {
				mean += v
			}
			mean /= width
			for _, v := range values {
				variance += (v - mean) * (v - mean) / width
			}
			want := series(width, func(n float64) float64 { return (values[int(n)-1] - mean) / math.Sqrt(variance+1e-5) })
			wantOnDevice(t, e, example{name: name, op: operator.LayerNorm{Axis: 1, Epsilon: 1e-5}, in: inputs{x}}, want, valuediff.Within(3e-4, 1e-6))
		}
	})
}

func TestAnInfiniteWeightStaysOutOfTheGapsOfAConvTranspose(t *testing.T) {
	const channels = 5 // enough for a product
	withEach(t, []string{"own", "gpu"}, func(t *testing.T, e tenon.Extension) {
		for weight, kernel := range map[float32]string{7: "opencl convolve", infinity: "opencl direct"} {
			w := tensor.Of(slices.Repeat([]float32{weight, 3}, channels), 1, channels, 2)
			x := tensor.Of([]float32{1, 2}, 1, 1, 2)
			plan, err := testkit.Compile(onDevice(t, e), func(b *graph.Builder) {
				b.Output(b.Apply(operator.ConvTranspose{Window: operator.Window{Strides: []int{2}}}, b.Input("x", testkit.TypeOf(x)), b.Constant(w)))
			})
			must(t, err)
			got, err := testkit.RunPlan(t, plan, x)
			must(t, err)
			want := tensor.Of(slices.Repeat([]float32{weight, 3, 2 * weight, 6}, channels), 1, channels, 4)
			if diff := testkit.Diff(got[0], want, 0); diff != "" || !strings.Contains(plan.Explain(), kernel) {
				t.Errorf("with a weight of %v, want %s: %s\n%s", weight, kernel, diff, plan.Explain())
			}
			plan.Close()
		}
	})
}

// 2048 + 1 is 2048 in float16, so the difference survives only if the steps pass float32.
func TestFloat16LayersPassFloat32OnOpenCL(t *testing.T) {
	const width = 80 // enough for the matrix to count as a weight
	withEach(t, []string{"own"}, func(t *testing.T, e tenon.Extension) {
		if !e.Device.Info().WidensFloat16 {
			t.Skip("the device computes in float16")
		}
		half := func(value float32, dims ...int) *tensor.Tensor {
			count, err := tensor.Count(dims)
			must(t, err)
			narrow, err := tensor.Cast(tensor.Of(slices.Repeat([]float32{value}, count), dims...), tensor.Float16)
			must(t, err)
			return narrow
		}
		x := tensor.New(tensor.Float32, 1, width)
		elements, err := tensor.Data[float32](x)
		must(t, err)
		elements[0], elements[1] = 2048, 1
		plan, err := testkit.Compile(onDevice(t, e), func(b *graph.Builder) {
			sums := b.Apply(operator.FC{}, b.Cast(b.Input("x", testkit.TypeOf(x)), tensor.Float16), b.Constant(half(1, width, width)))
			b.Output(b.Cast(b.Apply(operator.Sub{}, sums, b.Constant(half(2048))), tensor.Float32))
		})
		must(t, err)
		got, err := testkit.RunPlan(t, plan, x)
		must(t, err)
		must(t, valuediff.Compare(got[0], tensor.Of(slices.Repeat([]float32{1}, width), 1, width), valuediff.Exactly))
		if text := plan.Explain(); !strings.Contains(text, "uploaded float16[80 80]") {
			t.Errorf("want the weights to stay float16:\n%s", text)
		}
	})
}
