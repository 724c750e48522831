package bench_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/bench"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type Times struct {
	Factor float32 `onnx:"by,default=2"`
}

func (Times) Signature() operator.Signature { return "x:T -> y:T" }

func (Times) Infer(in []operator.Info) ([]operator.Info, error) { return in, nil }

func times[T tensor.Float](name string, fault T) []backend.Kernel {
	return backend.Func[func(T) T](name, func(op Times, f *backend.Frame) error {
		for i, x := range backend.In[T](f, 0) {
			backend.Out[T](f, 0)[i] = x * T(op.Factor) * fault
		}
		return nil
	})
}

func TestAnOutsidersKernelsAreCompared(t *testing.T) {
	options := bench.Options{
		DTypes: []tensor.DType{tensor.Float32, tensor.Float16, tensor.Int64}, Backends: []string{"mine"}, Time: time.Microsecond,
		Extensions: []tenon.Extension{{
			Backend: "mine", Kernels: slices.Concat(times[float64]("right", 1), times[float32]("right", 1), times[float32]("wrong", 1.25)),
		}},
	}
	kernels, err := options.Registrar()
	if err != nil {
		t.Fatal(err)
	}
	op, err := bench.Operator(kernels, "times", map[string]string{"by": "4"})
	if err != nil || op != (Times{4}) {
		t.Fatal(op, err)
	}
	cases, err := bench.Typical(op)
	if err != nil {
		t.Fatal(err)
	}
	report, err := bench.Kernels(t.Context(), cases, options)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, row := range report.Rows {
		got = append(got, fmt.Sprintf("%s %s %s default=%v native=%v error=%.2f bytes=%d", row.Case, row.DType, row.Kernel, row.Default, row.Native, *row.Error, row.Bytes))
	}
	want := []string{
		"Times 512x512 float32 right default=true native=true error=0.00 bytes=2097152",
		"Times 512x512 float32 wrong default=false native=true error=0.25 bytes=2097152",
		"Times 512x512 float16 right default=true native=false error=0.00 bytes=2097152",
		"Times 512x512 float16 wrong default=false native=false error=0.25 bytes=2097152",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if len(report.Skipped) != 1 || !strings.Contains(report.Skipped[0], "no kernel for Times(int64)") {
		t.Errorf("skipped %q, want int64 with its reason", report.Skipped)
	}
}

func TestErrorsFollowTheDType(t *testing.T) {
	bounds := map[string][2]float64{"float64": {0, 1e-15}, "float32": {1e-9, 1e-6}, "float16": {1e-5, 2e-3}, "bfloat16": {1e-4, 2e-2}, "int8": {1e-3, 3e-2}}
	c, err := bench.NewCase(operator.FC{}, bench.Input{Dims: []int{8, 64}}, bench.Input{Dims: []int{64, 32}})
	if err != nil {
		t.Fatal(err)
	}
	dtypes := []tensor.DType{tensor.Float64, tensor.Float32, tensor.Float16, tensor.BFloat16, tensor.Int8}
	report, err := bench.Kernels(t.Context(), []bench.Case{c}, bench.Options{DTypes: dtypes, Time: time.Microsecond})
	if err != nil || len(report.Rows) < len(dtypes) {
		t.Fatal(report, err)
	}
	for _, row := range report.Rows {
		if b := bounds[row.DType]; *row.Error < b[0] || *row.Error > b[1] || row.Operations != 2*8*64*32 {
			t.Errorf("%s: the error is %g, want %v; counted %v operations", row.DType, *row.Error, b, row.Operations)
		}
	}
}

func TestBackwardTimesOnlyTheGradient(t *testing.T) {
	c, err := bench.NewCase(operator.Tanh{}, bench.Input{Dims: []int{8, 64}})
	if err != nil {
		t.Fatal(err)
	}
	report, err := bench.Kernels(t.Context(), []bench.Case{c}, bench.Options{Backward: true, Time: time.Microsecond})
	if err != nil || len(report.Rows) != 1 {
		t.Fatal(report, err)
	}
	const tensorBytes, dimsBytes = 8 * 64 * 4, 2 * 8 // it reads y, dy and the dims of x, and writes dx
	if row := report.Rows[0]; row.Case != "backward Tanh 8x64" || row.Operator != "TanhBackward" ||
		row.Bytes != 3*tensorBytes+dimsBytes || *row.Error == 0 || *row.Error > 1e-6 {
		t.Errorf("got %+v with the error %v", row, *row.Error)
	}
}

func TestAModelIsMeasuredWholeAndByStep(t *testing.T) {
	b := onnxtest.New(21)
	b.Output("y", b.Op("Softmax", nil, b.Op("MatMul", nil, b.Input("x", tensor.Float32, "n", 16), b.Constant(testkit.Random(1, 16, 4)))))
	path := filepath.Join(t.TempDir(), "model.onnx")
	if err := os.WriteFile(path, b.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	model := bench.Model{Path: path, Steps: true, Inputs: func([]tenon.Port) (tenon.Values, error) {
		return tenon.Values{"x": testkit.Random(2, 3, 16)}, nil
	}}
	report, err := model.Measure(t.Context(), bench.Options{DTypes: []tensor.DType{tensor.Float32, tensor.BFloat16}, Time: time.Microsecond})
	if err != nil {
		t.Fatal(err)
	}
	if rows := report.Rows; len(rows) != 6 || *rows[0].Error != 0 || *rows[1].Error == 0 || !strings.HasSuffix(rows[2].Case, "FC 3x16,16x4") {
		t.Errorf("got the rows %+v", rows)
	}
}

func TestFormatsKeepNamesAsText(t *testing.T) {
	report := &bench.Report{Level: "avx2", Threads: 2, Rows: []bench.Row{{
		Case: "=<b> 1x2\n", DType: "float32", Backend: "cpu", Kernel: "k", Default: true, Native: true, Runs: 9, Median: 12345, GFLOPS: 1.5,
	}}}
	for format, want := range map[bench.Format]string{
		bench.Table: "=<b> 1x2\uFFFD  float32  cpu k   12.3µs",
		bench.CSV:   "\"'=<b> 1x2\n\",float32,cpu,,k,true,true,9,12345,",
		bench.Go:    "\nBenchmarkTenon/=<b>/1x2_/float32/cpu/k-2\t9\t12345 ns/op\t1.50 GFLOP/s",
		bench.HTML:  "<h2>=&lt;b&gt; 1x2\n</h2>",
		bench.JSON:  `"median_ns": 12345`,
	} {
		var text strings.Builder
		if err := report.Write(&text, format); err != nil || !strings.Contains(text.String(), want) {
			t.Errorf("%s: got %v and\n%s\nwant it to have %q", format, err, &text, want)
		}
		if format == bench.JSON && !json.Valid([]byte(text.String())) {
			t.Error("the JSON is not valid")
		}
	}
}

func TestNarrowWeightsTimeTheBlockKernel(t *testing.T) {
	options := bench.Options{DTypes: []tensor.DType{tensor.Int4, tensor.Uint4}, Time: time.Microsecond}
	for _, op := range []operator.FC{{}, {TransposeW: true}} {
		c, err := bench.NewCase(op, bench.Input{Dims: []int{3, 80}}, bench.Input{Dims: []int{80, 80}}, bench.Input{Dims: []int{80}})
		if err != nil {
			t.Fatal(err)
		}
		report, err := bench.Kernels(t.Context(), []bench.Case{c}, options)
		if err != nil || len(report.Rows) < 2 {
			t.Fatal(report, err)
		}
		for _, row := range report.Rows {
			if row.Bytes > 80*80+4*(2*3*80+80) || *row.Error < 0.01 || *row.Error > 0.15 || row.Operations != 2*3*80*80 {
				t.Errorf("got %+v with the error %v", row, *row.Error)
			}
		}
	}
	conv, _ := bench.NewCase(operator.Conv{}, bench.Input{Dims: []int{1, 4, 3, 3}}, bench.Input{Dims: []int{4, 4, 1, 1}})
	if _, err := bench.Kernels(t.Context(), []bench.Case{conv}, options); err == nil || !strings.Contains(err.Error(), "only FC") {
		t.Errorf("for Conv, got %v, want a refusal", err)
	}
}

func TestIntegersThatWrapAreNoError(t *testing.T) {
	c, _ := bench.NewCase(operator.MatMul{}, bench.Input{Dims: []int{3, 80}}, bench.Input{Dims: []int{80, 5}})
	report, err := bench.Kernels(t.Context(), []bench.Case{c}, bench.Options{DTypes: []tensor.DType{tensor.Int8}, Time: time.Microsecond})
	if err != nil || *report.Rows[0].Error != 0 {
		t.Errorf("got %+v and %v, want no error", report, err)
	}
}

func TestAModelsRowSaysWhoRanIt(t *testing.T) {
	b := onnxtest.New(21)
	b.Output("y", b.Op("Relu", nil, b.Op("MatMul", nil, b.Input("x", tensor.Float32, "n", 16), b.Constant(testkit.Random(1, 16, 4)))))
	path := filepath.Join(t.TempDir(), "model.onnx")
	if err := os.WriteFile(path, b.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	model := bench.Model{Path: path, Inputs: func([]tenon.Port) (tenon.Values, error) { return tenon.Values{"x": testkit.Random(2, 3, 16)}, nil }}
	relu := backend.Func[func(float32) float32]("relu", func(_ operator.Relu, f *backend.Frame) error {
		for i, x := range backend.In[float32](f, 0) {
			backend.Out[float32](f, 0)[i] = max(x, 0)
		}
		return nil
	})
	options := bench.Options{
		Backends: []string{"mine", "idle", "cpu"}, Time: time.Microsecond,
		Extensions: []tenon.Extension{{Backend: "mine", Kernels: relu}, {Backend: "idle", Kernels: times[float32]("right", 1)}},
	}
	report, err := model.Measure(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	var table strings.Builder
	if err := report.Write(&table, bench.Table); err != nil || len(report.Rows) != 2 {
		t.Fatal(report.Rows, err)
	}
	for _, want := range []string{"mine (steps: cpu 1, mine 1)", "on idle: the backend runs none of its steps (cpu 1)"} {
		if !strings.Contains(table.String(), want) {
			t.Errorf("got\n%s\nwant it to have %q", &table, want)
		}
	}
	options.Backends = []string{"idle"}
	if _, err := model.Measure(t.Context(), options); err == nil {
		t.Error("a backend that runs nothing was measured")
	}
}

func TestEachInstructionSetForBytesIsACandidate(t *testing.T) {
	c, err := bench.NewCase(operator.FC{}, bench.Input{Dims: []int{8, 64}}, bench.Input{Dims: []int{64, 32}})
	if err != nil {
		t.Fatal(err)
	}
	options := bench.Options{DTypes: []tensor.DType{tensor.Int8}, Candidates: []string{"integerLayer"}, Time: time.Microsecond}
	report, err := bench.Kernels(t.Context(), []bench.Case{c}, options)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for i, row := range report.Rows {
		got = append(got, strings.TrimPrefix(row.Kernel, "integerLayer+"))
		if row.Default != (i == 0) || *row.Error != *report.Rows[0].Error {
			t.Errorf("row %d is %+v, want the first alone as the default, and all with one error", i, row)
		}
	}
	want := slices.DeleteFunc(cpu.Products(), func(name string) bool { return name == "avx512-bf16" || name == "bfmmla" })
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Error(diff)
	}
}
