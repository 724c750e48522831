package tenon_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// sumModel computes y = (a + weight) * b, and returns the names of the weight and the sum.
func sumModel() (file []byte, weight, sum string) {
	b := onnxtest.New(21)
	first, second := b.Input("a", tensor.Float32, "n", 2), b.Input("b", tensor.Float32, "n", 2)
	weight = b.Constant(tensor.Vector[float32](10, 20))
	sum = b.Op("Add", nil, first, weight)
	b.Output("y", b.Op("Mul", nil, sum, second))
	b.Metadata(map[string]string{"labels": "cat,dog"})
	return b.Bytes(), weight, sum
}

// networkModel has a convolution, products and a softmax that are large enough to be shared among threads.
func networkModel() []byte {
	b := onnxtest.New(21)
	x := b.Input("x", tensor.Float32, "batch", 8, 32, 32)
	x = b.Op("Relu", nil, b.Op("Conv", onnxtest.Attrs{"pads": []int{1, 1, 1, 1}}, x, b.Constant(testkit.Random(1, 32, 8, 3, 3))))
	x = b.Op("MaxPool", onnxtest.Attrs{"kernel_shape": []int{2, 2}, "strides": []int{2, 2}}, x)
	x = b.Op("MatMul", nil, b.Op("Flatten", onnxtest.Attrs{"axis": 2}, x), b.Constant(testkit.Random(2, 256, 128)))
	b.Output("y", b.Op("Softmax", nil, b.Op("LayerNormalization", nil, x, b.Constant(testkit.Random(3, 128)))))
	return b.Bytes()
}

func openModel(t *testing.T, file []byte, options ...tenon.Option) *tenon.Model {
	t.Helper()
	model, err := tenon.OpenBytes(file, options...)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func runModel(t *testing.T, model *tenon.Model, in tenon.Values) tenon.Values {
	t.Helper()
	out, err := model.Run(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func expectValue(t *testing.T, got, want tensor.Value) {
	t.Helper()
	if diff := testkit.Diff(got, want, 0); diff != "" {
		t.Error(diff)
	}
}

func row(values ...float32) *tensor.Tensor { return testkit.F32(len(values)/2, 2).Of(values...) }

func TestModelDescribesItself(t *testing.T) {
	file, _, _ := sumModel()
	model := openModel(t, file)
	got := fmt.Sprint(model.Inputs(), model.Outputs(), model.Metadata().Properties, model.Metadata().Opsets)
	if want := "[{a float32[n 2]} {b float32[n 2]}] [{y float32[n 2]}] map[labels:cat,dog] map[:21]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWrongInputsAreNamed(t *testing.T) {
	file, _, _ := sumModel()
	model, good := openModel(t, file), row(1, 2)
	for want, in := range map[string]tenon.Values{
		`input "b": got nothing, want float32[n 2]`:                                  {"a": good},
		`input "B": got a name that the model does not have, want one of "a", "b"`:   {"a": good, "B": good},
		`input "b": got int64[1 2], want float32[n 2]`:                               {"a": good, "b": testkit.I64(1, 2).Of(1, 2)},
		`input "b": got float32[1 3], want float32[n 2]`:                             {"a": good, "b": testkit.F32(1, 3).Of(1, 2, 3)},
		`input "b": got float32[2], want float32[n 2]`:                               {"a": good, "b": testkit.F32(2).Of(1, 2)},
		`input "b": got a *tensor.Sequence, want float32[n 2]`:                       {"a": good, "b": (*tensor.Sequence)(nil)},
		`input "b": got a nil tensor, want float32[n 2]`:                             {"a": good, "b": (*tensor.Tensor)(nil)},
		`input "b": got float32[2 2], want float32[n 2] with n = 3, as in input "a"`: {"a": row(1, 2, 3, 4, 5, 6), "b": row(1, 2, 3, 4)},
		`input "b": got a faulty tensor (float32[1 2] takes 2 elements, got 1), want float32[n 2]`: {
			"a": good, "b": tensor.Of([]float32{1}, 1, 2),
		},
	} {
		_, err := model.Run(t.Context(), in)
		if fault := new(tenon.InputError); !errors.As(err, &fault) || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestInnerValuesCanBeAskedForAndOverridden(t *testing.T) {
	file, weight, sum := sumModel()
	out := runModel(t, openModel(t, file, tenon.Outputs(sum, "y")), tenon.Values{"a": row(1, 2), "b": row(2, 2)})
	expectValue(t, out[sum], row(11, 22))
	expectValue(t, out["y"], row(22, 44))
	expectValue(t, runModel(t, openModel(t, file, tenon.Outputs(sum)), tenon.Values{"a": row(1, 2)})[sum], row(11, 22))
	expectValue(t, runModel(t, openModel(t, file, tenon.Override(sum)), tenon.Values{sum: row(3, 4), "b": row(2, 2)})["y"], row(6, 8))
	in := tenon.Values{"a": row(1, 2), "b": row(2, 2), weight: tensor.Vector[float32](1, 1)}
	expectValue(t, runModel(t, openModel(t, file, tenon.Override(weight)), in)["y"], row(4, 6))
	for _, option := range []tenon.Option{tenon.Outputs("nope"), tenon.Override("nope")} {
		if _, err := tenon.OpenBytes(file, option); err == nil || !strings.Contains(err.Error(), `gives the value "nope"`) {
			t.Errorf("an unknown name gave %v", err)
		}
	}
}

func TestRunIntoAllocatesNothing(t *testing.T) {
	model := openModel(t, networkModel())
	ins := []tenon.Values{{"x": testkit.Random(4, 4, 8, 32, 32)}, {"x": testkit.Random(5, 1, 8, 32, 32)}}
	out := tenon.Values{}
	runBoth := func() {
		for _, in := range ins {
			if err := model.RunInto(t.Context(), in, out); err != nil {
				t.Fatal(err)
			}
		}
	}
	if count := allocations(runBoth, runBoth); count != 0 {
		t.Errorf("two warm runs allocate %v times\n%s", count, model.Explain())
	}
}

func TestRunIntoLeavesAnOutputThatIsFedBack(t *testing.T) {
	file, _, _ := sumModel()
	model, out := openModel(t, file), tenon.Values{"y": row(1, 2)}
	state := out["y"]
	if err := model.RunInto(t.Context(), tenon.Values{"a": row(0, 0), "b": state}, out); err != nil {
		t.Fatal(err)
	}
	expectValue(t, out["y"], row(10, 40))
	expectValue(t, state, row(1, 2))
}

func TestConcurrentRunsAgreeWithOneThread(t *testing.T) {
	serial, shared := openModel(t, networkModel(), tenon.Threads(1)), openModel(t, networkModel())
	var callers sync.WaitGroup
	for caller := range 6 {
		in := tenon.Values{"x": testkit.Random(uint64(caller), 1+caller%3, 8, 32, 32)}
		want := runModel(t, serial, in)["y"]
		callers.Go(func() {
			for range 2 * (caller + 1) {
				out, err := shared.Run(t.Context(), in)
				if err != nil {
					t.Error(err)
					return
				}
				expectValue(t, out["y"], want)
			}
		})
	}
	callers.Wait()
}

func TestAModelOutlivesItsFile(t *testing.T) {
	file, name := networkModel(), filepath.Join(t.TempDir(), "model.onnx")
	if err := os.WriteFile(name, file, 0o600); err != nil {
		t.Fatal(err)
	}
	fromFile, err := tenon.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	fromBytes, in := openModel(t, file), tenon.Values{"x": testkit.Random(4, 1, 8, 32, 32)}
	clear(file)
	if err := os.Truncate(name, 0); err != nil {
		t.Fatal(err)
	}
	want := runModel(t, openModel(t, networkModel()), in)["y"]
	expectValue(t, runModel(t, fromFile, in)["y"], want)
	expectValue(t, runModel(t, fromBytes, in)["y"], want)
}

func TestCancellingEndsAnEndlessLoop(t *testing.T) {
	b := onnxtest.New(21)
	body := b.Body()
	body.Input("trip", tensor.Int64)
	body.Output("again", body.Input("proceed", tensor.Bool))
	body.Output("next", body.Op("Neg", nil, body.Input("carried", tensor.Float32)))
	b.Output("y", b.Op("Loop", onnxtest.Attrs{"body": body}, "", b.Input("go", tensor.Bool), b.Input("x", tensor.Float32)))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	steps := 0
	model := openModel(t, b.Bytes(), tenon.Observe(func(e tenon.Event) {
		steps++
		if steps <= 100 && e.Context != ctx {
			t.Errorf("step %d, at depth %d, has the context %v, want the run's", steps, e.Depth, e.Context)
		}
		if steps == 100 {
			cancel()
		}
	}))
	x := tensor.Scalar[float32](3)
	if _, err := model.Run(ctx, tenon.Values{"go": tensor.Scalar(true), "x": x}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	expectValue(t, runModel(t, model, tenon.Values{"go": tensor.Scalar(false), "x": x})["y"], x)
}

func TestOutputsOutliveAClosedModel(t *testing.T) {
	in := tenon.Values{"x": testkit.Random(4, 16, 8, 32, 32)}
	model := openModel(t, networkModel())
	got := runModel(t, model, in)["y"]
	want := tensor.Clone(got)
	if err := errors.Join(model.Close(), model.Close()); err != nil {
		t.Fatal(err)
	}
	expectValue(t, got, want)
	if _, err := model.Run(t.Context(), in); !errors.Is(err, tenon.ErrClosed) {
		t.Errorf("a run after Close gave %v", err)
	}
}

func TestSeedDecidesRandomOperators(t *testing.T) {
	b := onnxtest.New(21)
	draw := func() string { return b.Op("RandomUniform", onnxtest.Attrs{"shape": []int{8}}) }
	b.Output("y", b.Op("Sub", nil, draw(), draw()))
	series := func(seed uint64) (first, second string) {
		model := openModel(t, b.Bytes(), tenon.Seed(seed))
		next := func() string { return fmt.Sprint(runModel(t, model, nil)["y"].(*tensor.Tensor).Floats()) }
		return next(), next()
	}
	first, second := series(1)
	again, _ := series(1)
	other, _ := series(2)
	if first != again || first == second || first == other {
		t.Errorf("seed 1 gave %s and %s, then %s; seed 2 gave %s", first, second, again, other)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	file, _, _ := sumModel()
	for want, option := range map[string]tenon.Option{
		`no backend is named "tpu"; there are: cpu`:   tenon.Backends("tpu"),
		"the number of threads is -1, want 0 or more": tenon.Threads(-1),
		"Limits.RunBytes is -1, want 0 or more":       tenon.Limit(tenon.Limits{RunBytes: -1}),
	} {
		if _, err := tenon.OpenBytes(file, option); fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestStoreWeightsRoundsThemButNotSums(t *testing.T) {
	for _, c := range []struct {
		dtype        tensor.DType
		weight, want float32
	}{
		{tensor.Float32, 1 + 0x1p-9 + 0x1p-12, 4097 + 8 + 1},
		{tensor.Float16, 1 + 0x1p-9 + 0x1p-12, 4097 + 8},
		{tensor.BFloat16, 1 + 0x1p-9 + 0x1p-12, 4097},
		{tensor.Float16, 0x1p17, 0x1p29 + 1},
	} {
		b := onnxtest.New(21)
		b.Output("y", b.Op("MatMul", nil, b.Input("x", tensor.Float32, 1, 2), b.Constant(testkit.F32(2, 1).Of(c.weight, 1))))
		out := runModel(t, openModel(t, b.Bytes(), tenon.StoreWeights(c.dtype)), tenon.Values{"x": row(4096, 1)})
		expectValue(t, out["y"], testkit.F32(1, 1).Of(c.want))
	}
}

func TestPortsBelongToTheCaller(t *testing.T) {
	file, _, _ := sumModel()
	model := openModel(t, file)
	model.Inputs()[0].Type.Shape[0] = tensor.Fixed(7)
	expectValue(t, runModel(t, model, tenon.Values{"a": row(1, 2), "b": row(2, 2)})["y"], row(22, 44))
}

func TestAnUnneededInputIsNotAskedForItsDims(t *testing.T) {
	b := onnxtest.New(21)
	b.Input("unneeded", tensor.Float32, "n")
	b.Output("y", b.Op("Shape", nil, b.Op("Neg", nil, b.Input("x", tensor.Float32, "n", 2))))
	expectValue(t, runModel(t, openModel(t, b.Bytes()), tenon.Values{"x": row(1, 2, 3, 4, 5, 6)})["y"], tensor.Vector[int64](3, 2))
}

func TestStrictRefusesCasts(t *testing.T) {
	b := onnxtest.New(21)
	b.Output("y", b.Op("Sin", nil, b.Input("x", tensor.Float16, 2)))
	openModel(t, b.Bytes())
	if _, err := tenon.OpenBytes(b.Bytes(), tenon.Strict()); err == nil || !strings.Contains(err.Error(), "no kernel for Sin(float16) float16") {
		t.Errorf("got %v, want the missing kernel", err)
	}
}

func TestAChangedRegistrarServesOnlyItsOwnModel(t *testing.T) {
	b := onnxtest.New(21)
	b.Output("y", b.Op("Det", nil, b.Input("x", tensor.Float32, 2, 2)))
	kernels := tenon.DefaultRegistrar()
	for _, entry := range kernels.List() {
		if entry.Operator.Name() != "Det" {
			continue
		}
		if err := kernels.Deregister(entry.Backend, entry.Kernel); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := tenon.OpenBytes(b.Bytes(), tenon.Registrar(kernels)); err == nil || !strings.Contains(err.Error(), "no kernel for Det(float32)") {
		t.Errorf("got %v, want the missing kernel", err)
	}
	expectValue(t, runModel(t, openModel(t, b.Bytes()), tenon.Values{"x": row(2, 0, 0, 3)})["y"], tensor.Scalar[float32](6))
}
