package tenon_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// repeating adds a loop of n trips whose body gives what step makes of the carried value, and returns the last output.
// With no first value, the results are stacked.
func repeating(b *onnxtest.Builder, n, first string, counts bool, step func(body *onnxtest.Builder, carried string) string) string {
	body := b.Body()
	trip, proceed := body.Input("trip", tensor.Int64), body.Input("proceed", tensor.Bool)
	if !counts {
		proceed = body.Op("Less", nil, trip, n)
	}
	body.Output("again", proceed)
	in := []string{n, ""}
	if first != "" {
		in, trip = append(in, first), body.Input("carried", tensor.Float32)
	}
	body.Output("result", step(body, trip))
	return b.Op("Loop", onnxtest.Attrs{"body": body}, in...)
}

func kilobyte(b *onnxtest.Builder, trip string) string {
	return b.Op("Expand", nil, trip, b.Constant(tensor.Vector[int64](128)))
}

func zeros(b *onnxtest.Builder, n string) string {
	return b.Op("ConstantOfShape", nil, b.Op("Unsqueeze", nil, n, b.Constant(tensor.Vector[int64](0))))
}

// hungryModels each give a value that grows with the scalar n.
var hungryModels = map[string]struct {
	tooMany int64 // for a megabyte
	large   bool  // a far larger n is refused before any work is done
	build   func(b *onnxtest.Builder, n string) string
}{
	"ConstantOfShape": {1 << 19, true, zeros},
	"Expand": {1 << 18, true, func(b *onnxtest.Builder, n string) string {
		return b.Op("Expand", nil, n, b.Op("Unsqueeze", nil, n, b.Constant(tensor.Vector[int64](0))))
	}},
	"Range": {1 << 18, true, func(b *onnxtest.Builder, n string) string {
		return b.Op("Range", nil, b.Constant(tensor.Scalar[int64](0)), n, b.Constant(tensor.Scalar[int64](1)))
	}},
	"NonZero": {1 << 18, true, func(b *onnxtest.Builder, n string) string {
		return b.Op("NonZero", nil, b.Op("Cos", nil, zeros(b, n)))
	}},
	"a loop that counts and stacks": {1 << 11, true, func(b *onnxtest.Builder, n string) string { return repeating(b, n, "", true, kilobyte) }},
	"a loop that tests and stacks":  {1 << 11, false, func(b *onnxtest.Builder, n string) string { return repeating(b, n, "", false, kilobyte) }},
	"a loop that doubles a string": {22, false, func(b *onnxtest.Builder, n string) string {
		return repeating(b, n, b.Constant(tensor.Vector("a")), true, func(body *onnxtest.Builder, text string) string {
			return body.Op("StringConcat", nil, text, text)
		})
	}},
	"a loop that adds to a sequence": {20, false, func(b *onnxtest.Builder, n string) string {
		return repeating(b, n, b.Op("SequenceEmpty", nil), true, func(body *onnxtest.Builder, list string) string {
			return body.Op("SequenceInsert", nil, list, body.Constant(tensor.New(tensor.Float32, 1<<14)))
		})
	}},
}

func expectRefusal(t *testing.T, err error, limit string) {
	t.Helper()
	if past, ok := errors.AsType[*tenon.LimitError](err); !ok || past.Limit != limit || past.Got <= past.Max || !strings.Contains(err.Error(), "(Limits."+limit+")") {
		t.Errorf("got %.300v, want an error that names the limit %s", err, limit)
	}
}

func TestTensorBytesRefusesARunAndAllowsTheNext(t *testing.T) {
	for name, c := range hungryModels {
		t.Run(name, func(t *testing.T) {
			b := onnxtest.New(21)
			b.Output("y", c.build(b, b.Input("n", tensor.Int64)))
			model := openModel(t, b.Bytes(), tenon.Limit(tenon.Limits{TensorBytes: 1 << 20}))
			_, err := model.Run(t.Context(), tenon.Values{"n": tensor.Scalar(c.tooMany)})
			expectRefusal(t, err, "TensorBytes")
			runModel(t, model, tenon.Values{"n": tensor.Scalar[int64](3)})
		})
	}
}

func TestTheDefaultLimitRefusesTerabytes(t *testing.T) {
	for name, c := range hungryModels {
		if !c.large || ^uint(0)>>32 == 0 {
			continue // on 32 bits such dims are refused for another reason
		}
		t.Run(name, func(t *testing.T) {
			b := onnxtest.New(21)
			b.Output("y", c.build(b, b.Constant(tensor.Scalar[int64](1<<42))))
			_, err := openModel(t, b.Bytes()).Run(t.Context(), nil)
			expectRefusal(t, err, "TensorBytes")
		})
	}
}

func TestRunBytesCountsAllThatARunPlans(t *testing.T) {
	b := onnxtest.New(21)
	x := b.Input("x", tensor.Float32, "n")
	for _, op := range []string{"Neg", "Abs", "Floor"} {
		b.Output(op, b.Op(op, nil, x))
	}
	_, err := openModel(t, b.Bytes(), tenon.Limit(tenon.Limits{RunBytes: 1 << 20})).Run(t.Context(), tenon.Values{"x": testkit.Random(1, 1<<17)})
	expectRefusal(t, err, "RunBytes")
}

func TestRunBytesAddsUpWhatIsFoundDuringTheRun(t *testing.T) {
	for name, hold := range map[string]func(b *onnxtest.Builder, n string) string{
		"late values": zeros,
		"loops": func(b *onnxtest.Builder, n string) string {
			return repeating(b, b.Constant(tensor.Scalar[int64](1)), "", true, func(body *onnxtest.Builder, _ string) string {
				return body.Op("ReduceMax", nil, zeros(body, n))
			})
		},
	} {
		b := onnxtest.New(21)
		n := b.Input("n", tensor.Int64)
		for i := range int64(4) {
			b.Output(fmt.Sprint("y", i), hold(b, b.Op("Add", nil, n, b.Constant(tensor.Scalar(i)))))
		}
		t.Run(name, func(t *testing.T) {
			model := openModel(t, b.Bytes(), tenon.Limit(tenon.Limits{RunBytes: 1 << 20}))
			_, err := model.Run(t.Context(), tenon.Values{"n": tensor.Scalar[int64](100_000)})
			expectRefusal(t, err, "RunBytes")
			for range 10 {
				runModel(t, model, tenon.Values{"n": tensor.Scalar[int64](50_000)})
			}
		})
	}
}

func TestFoldedBytesBoundsWhatIsFoldedWhileOpening(t *testing.T) {
	b := onnxtest.New(21)
	for i := range 8 {
		b.Output(fmt.Sprint("y", i), zeros(b, b.Constant(tensor.Scalar(int64(100_000+i)))))
	}
	plan := openModel(t, b.Bytes(), tenon.Limit(tenon.Limits{FoldedBytes: 1 << 20})).Explain()
	if left := strings.Count(plan, "  ConstantOfShape  "); left != 6 || !strings.Contains(plan, "(Limits.FoldedBytes)") {
		t.Errorf("%d of 8 tensors of 400 kB are left to the run, want 6\n%s", left, plan)
	}
}

func TestTensorBytesBoundsTheStartOfAState(t *testing.T) {
	b := onnxtest.New(21)
	b.Output("next", b.Op("Neg", nil, b.Input("total", tensor.Float32, 1<<20, 1<<10, 1<<10)))
	_, err := openModel(t, b.Bytes(), tenon.Feedback(map[string]string{"next": "total"}), tenon.Limit(tenon.Limits{TensorBytes: 1 << 20})).Run(t.Context(), nil)
	expectRefusal(t, err, "TensorBytes")
}

func TestFoldedOperationsLeavesLongWorkToTheRun(t *testing.T) {
	b := onnxtest.New(21)
	square := b.Op("ConstantOfShape", onnxtest.Attrs{"value": tensor.Vector[float32](1)}, b.Constant(tensor.Vector[int64](100, 100)))
	b.Output("y", b.Op("ReduceMax", onnxtest.Attrs{"keepdims": 0}, b.Op("MatMul", nil, square, square)))
	for operations, left := range map[int64]bool{1e6: true, 3e6: false} {
		model := openModel(t, b.Bytes(), tenon.Limit(tenon.Limits{FoldedOperations: operations}))
		if plan := model.Explain(); strings.Contains(plan, "(Limits.FoldedOperations)") != left {
			t.Errorf("with %d operations, the plan is\n%s", operations, plan)
		}
		expectValue(t, runModel(t, model, nil)["y"], tensor.Scalar[float32](100))
	}
}

func TestWeightBytesCountsEachPackingOfASharedWeight(t *testing.T) {
	b := onnxtest.New(21)
	x, weight := b.Input("x", tensor.Float32, 1, 128), b.Constant(testkit.Random(1, 128, 128))
	for range 20 {
		x = b.Op("MatMul", nil, b.Op("Sin", nil, x), weight)
	}
	b.Output("y", x)
	_, err := tenon.OpenBytes(b.Bytes(), tenon.Limit(tenon.Limits{WeightBytes: 1 << 20}))
	expectRefusal(t, err, "WeightBytes")
	openModel(t, b.Bytes(), tenon.Limit(tenon.Limits{WeightBytes: 2 << 20}))
}

func TestALongStackKeepsItsOrder(t *testing.T) {
	for direction := range 2 {
		b := onnxtest.New(21)
		body := b.Body()
		body.Output("same", body.Input("item", tensor.Float32, 1000))
		attrs := onnxtest.Attrs{"body": body, "num_scan_inputs": 1, "scan_input_directions": []int{direction}, "scan_output_directions": []int{direction}}
		b.Output("y", b.Op("Scan", attrs, b.Input("x", tensor.Float32, "n", 1000)))
		model := openModel(t, b.Bytes())
		for _, rows := range []int{600, 300} {
			x := testkit.Random(uint64(rows), rows, 1000)
			expectValue(t, runModel(t, model, tenon.Values{"x": x})["y"], x)
		}
	}
}
