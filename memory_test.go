package tenon_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/optest"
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
	if !strings.HasSuffix(fmt.Sprint(err), limit+" (MaxMemory)") {
		t.Errorf("got %v, want an error that names the limit %s", err, limit)
	}
}

func TestMaxMemoryRefusesARunAndAllowsTheNext(t *testing.T) {
	for name, c := range hungryModels {
		t.Run(name, func(t *testing.T) {
			b := onnxtest.New(21)
			b.Output("y", c.build(b, b.Input("n", tensor.Int64)))
			model := openModel(t, b.Bytes(), tenon.MaxMemory(1<<20))
			_, err := model.Run(t.Context(), tenon.Values{"n": tensor.Scalar(c.tooMany)})
			expectRefusal(t, err, "1048576")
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
			expectRefusal(t, err, "")
		})
	}
}

func TestMaxMemoryCountsAllThatARunPlans(t *testing.T) {
	b := onnxtest.New(21)
	x := b.Input("x", tensor.Float32, "n")
	for _, op := range []string{"Neg", "Abs", "Floor"} {
		b.Output(op, b.Op(op, nil, x))
	}
	_, err := openModel(t, b.Bytes(), tenon.MaxMemory(1<<20)).Run(t.Context(), tenon.Values{"x": optest.Random(1, 1<<17)})
	expectRefusal(t, err, "1048576")
}

func TestMaxMemoryBoundsWhatIsFoldedWhileOpening(t *testing.T) {
	b := onnxtest.New(21)
	for i := range 8 {
		b.Output(fmt.Sprint("y", i), zeros(b, b.Constant(tensor.Scalar(int64(100_000+i)))))
	}
	plan := openModel(t, b.Bytes(), tenon.MaxMemory(1<<20)).Explain()
	if left := strings.Count(plan, "  ConstantOfShape  "); left != 6 {
		t.Errorf("%d of 8 tensors of 400 kB are left to the run, want 6\n%s", left, plan)
	}
}

func TestMaxMemoryBoundsTheStartOfAState(t *testing.T) {
	b := onnxtest.New(21)
	b.Output("next", b.Op("Neg", nil, b.Input("total", tensor.Float32, 1<<20, 1<<10, 1<<10)))
	_, err := openModel(t, b.Bytes(), tenon.Feedback(map[string]string{"next": "total"}), tenon.MaxMemory(1<<20)).Run(t.Context(), nil)
	expectRefusal(t, err, "1048576")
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
			x := optest.Random(uint64(rows), rows, 1000)
			expectValue(t, runModel(t, model, tenon.Values{"x": x})["y"], x)
		}
	}
}
