package tenon_test

import (
	"bytes"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// collectAtRest collects once the pool's workers have parked. If the collector interrupts one
// that still spins, it takes whatever is left in its registers for live pointers.
func collectAtRest() {
	stacks := make([]byte, 1<<20)
	for bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("[runnable")) {
		time.Sleep(time.Millisecond)
	}
	runtime.GC()
}

// expectNoHold fails if anything in the model points into its file, which from Open would be unmapped memory.
func expectNoHold(t *testing.T, file []byte) {
	t.Helper()
	lent := append(make([]byte, 0, len(file)+64), file...) // too large to share a block with others
	held, model := weak.Make(&lent[0]), openModel(t, lent)
	collectAtRest()
	if held.Value() != nil {
		t.Error("the model points into the bytes that it was opened from")
	}
	if err := model.Close(); err != nil {
		t.Error(err)
	}
}

func TestAModelKeepsNoHoldOnItsBytes(t *testing.T) {
	expectNoHold(t, networkModel())
	expectNoHold(t, decoderModel())
	b := onnxtest.New(21)
	b.Output("y", b.Op("Resize", onnxtest.Attrs{"mode": "cubic"}, b.Input("x", tensor.Float32, 1, 1, 8, 8),
		"", b.Constant(tensor.New(tensor.Float32, 0)), b.Input("sizes", tensor.Int64, 4)))
	expectNoHold(t, b.Bytes())
}

func TestStoredModelsKeepNoHoldOnTheirBytes(t *testing.T) {
	onStoredModels(t, func(t *testing.T, _ cases.Case, file []byte, _ *tenon.Model) { expectNoHold(t, file) })
}

func TestAnIdleModelKeepsNoHoldOnTheLastRunsTensors(t *testing.T) {
	b := onnxtest.New(21)
	x := b.Input("x", tensor.Float32, "n")
	b.Output("plain", b.Op("Neg", nil, b.Op("Unsqueeze", nil, x, b.Constant(tensor.Vector[int64](0)))))
	b.Output("looped", repeating(b, b.Constant(tensor.Scalar[int64](3)), x, true, func(body *onnxtest.Builder, carried string) string {
		return body.Op("Add", nil, carried, x)
	}))
	model := openModel(t, b.Bytes())
	held := map[string]weak.Pointer[byte]{}
	func() {
		in := tensor.New(tensor.Float32, 1000)
		held["x"] = weak.Make(&in.Bytes()[0])
		for name, v := range runModel(t, model, tenon.Values{"x": in}) {
			held[name] = weak.Make(&v.(*tensor.Tensor).Bytes()[0])
		}
	}()
	collectAtRest()
	for name, pointer := range held {
		if pointer.Value() != nil {
			t.Errorf("the model points to %s", name)
		}
	}
	runtime.KeepAlive(model)
}
