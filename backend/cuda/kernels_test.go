package cuda

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/backendtest"
	"github.com/tenon/tenon/backend/cuda/internal/simulator"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// needGPU skips a test unless the build has CUDA and the driver is a real one.
func needGPU(t testing.TB) *Device {
	device, err := Find("")
	if errors.Is(err, ErrUnavailable) {
		t.Skip(err)
	}
	must(t, err)
	if device.Name == "Mock" {
		t.Skip("the driver is the mock, which runs no PTX")
	}
	return device
}

// onBoth runs a test on a GPU, where the simulator that it is given is nil, and in the simulator.
func onBoth(t *testing.T, test func(*testing.T, tenon.Extension, *simulator.Device)) {
	t.Run("gpu", func(t *testing.T) {
		b, err := Open(Options{Device: needGPU(t)})
		must(t, err)
		test(t, b.Extension(), nil)
		must(t, b.Close())
	})
	t.Run("simulator", func(t *testing.T) {
		if os.Getenv("TENON_NEED_CUDA") == "" {
			t.Skip("it is slow, and runs in `bash .ci/run cuda`, which sets TENON_NEED_CUDA")
		}
		simulated := new(simulator.Device)
		test(t, extension(backend.NewDevice(simulated), simulated), simulated)
	})
}

func TestKernels(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, e tenon.Extension, _ *simulator.Device) {
		// The dims of a Range come from its data, so the scheduler keeps every case of it on the host.
		backendtest.Run(t, e, backendtest.Options{Excused: []string{"Range"}})
	})
}

// smallIntegers are exact in float16, and their products' sums in float32.
func smallIntegers(t testing.TB, dtype tensor.DType, dims ...int) *tensor.Tensor {
	values := tensor.New(tensor.Float32, dims...)
	data, err := tensor.Data[float32](values)
	must(t, err)
	random := rand.New(rand.NewPCG(uint64(len(data)), uint64(dims[0])))
	for i := range data {
		data[i] = float32(random.IntN(7) - 3)
	}
	values, err = tensor.Cast(values, dtype)
	must(t, err)
	return values
}

// openOperator returns a model that is one operator, whose result is y, and its inputs.
func openOperator(t testing.TB, op operator.Operator, inputs []*tensor.Tensor, options ...tenon.Option) (*tenon.Model, tenon.Values) {
	b, in := &graph.Builder{Graph: new(graph.Graph)}, tenon.Values{}
	var values []*graph.Value
	for i, input := range inputs {
		name := fmt.Sprint("x", i)
		in[name], values = input, append(values, b.Input(name, operator.Constant(input).Type()))
	}
	y := b.Apply(op, values...)
	must(t, b.Err())
	y.Name = "y"
	b.Output(y)
	model, err := tenon.OpenGraph(b.Graph, append(options, tenon.NoRewrites())...)
	must(t, err)
	t.Cleanup(func() { must(t, model.Close()) })
	return model, in
}

func TestTensorCoresEqualTheCPU(t *testing.T) {
	t.Parallel()
	relu := operator.Activation{Kind: operator.ActClamp, Beta: 60000}
	tests := []struct {
		name string
		op   operator.Operator
		dims [][]int
	}{
		{"whole tiles, aligned", operator.MatMul{}, [][]int{{128, 96}, {96, 128}}},
		{"b along k, aligned", operator.MatMul{TransposeB: true}, [][]int{{24, 64}, {136, 64}}},
		{"a across k, aligned", operator.MatMul{TransposeA: true}, [][]int{{40, 136}, {40, 24}}},
		{"both transposed, ragged", operator.MatMul{TransposeA: true, TransposeB: true}, [][]int{{37, 131}, {67, 37}}},
		{"ragged in every direction", operator.MatMul{Scale: 0.5}, [][]int{{131, 35}, {35, 133}}},
		{"k of 1", operator.MatMul{}, [][]int{{17, 1}, {1, 9}}},
		{"n of 1", operator.MatMul{}, [][]int{{19, 45}, {45}}},
		{"broadcast batches at odd places", operator.MatMul{}, [][]int{{2, 1, 17, 9}, {2, 9, 11}}},
		{"k in parts", operator.FC{TransposeW: true}, [][]int{{18, 1051}, {10, 1051}, {10}}},
		{"bias, residual and activation", operator.FC{Activation: relu}, [][]int{{33, 40}, {40, 41}, {41}, {33, 41}}},
	}
	onBoth(t, func(t *testing.T, e tenon.Extension, simulated *simulator.Device) {
		for i, test := range tests {
			var inputs []*tensor.Tensor
			for _, dims := range test.dims {
				inputs = append(inputs, smallIntegers(t, tensor.Float16, dims...))
			}
			run := func(options ...tenon.Option) []float64 {
				model, in := openOperator(t, test.op, inputs, options...)
				out, err := model.Run(t.Context(), in)
				must(t, err)
				return out["y"].(*tensor.Tensor).Floats()
			}
			if got, want := run(tenon.With(e), tenon.Place(Name)), run(); !slices.Equal(got, want) {
				t.Errorf("%s: the results differ; they start %v, want %v", test.name, got[:9], want[:9])
			}
			if simulated != nil && simulated.Launches("product_tensor", "multiply") != i+1 {
				t.Fatalf("%s did not run on tensor cores", test.name)
			}
		}
	})
}
