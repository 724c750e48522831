package tenon_test

import (
	"runtime"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// inserting returns a model that puts x in a sequence so many times, at the end or at a position, and gives its length.
func inserting(count int, unrolled bool, position ...int64) []byte {
	b := onnxtest.New(21)
	operands := []string{b.Input("x", tensor.Float32, 1)}
	for _, at := range position {
		operands = append(operands, b.Constant(tensor.Scalar(at)))
	}
	insert := func(b *onnxtest.Builder, list string) string {
		return b.Op("SequenceInsert", nil, append([]string{list}, operands...)...)
	}
	list := b.Op("SequenceEmpty", nil)
	if unrolled {
		for range count {
			list = insert(b, list)
		}
	} else {
		list = repeating(b, b.Constant(tensor.Scalar(int64(count))), list, true, insert)
	}
	b.Output("y", b.Op("SequenceLength", nil, list))
	return b.Bytes()
}

func TestAppendingToASequenceTakesLinearMemory(t *testing.T) {
	const count = 10_000
	in := tenon.Values{"x": tensor.Vector[float32](1)}
	for _, unrolled := range []bool{true, false} {
		model := openModel(t, inserting(count, unrolled), tenon.Limit(tenon.Limits{RunBytes: 3 << 20}))
		runModel(t, model, in)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		expectValue(t, runModel(t, model, in)["y"], tensor.Scalar[int64](count))
		runtime.ReadMemStats(&after)
		if each := (after.TotalAlloc - before.TotalAlloc) / count; each > 1000 {
			t.Errorf("unrolled %v: each item takes %d bytes, want at most 1000", unrolled, each)
		}
	}
}

func TestRunBytesCountsTheItemsOfASequence(t *testing.T) {
	for _, file := range [][]byte{inserting(2000, true), inserting(2000, false), inserting(2000, false, 0)} {
		model := openModel(t, file, tenon.Limit(tenon.Limits{RunBytes: 100_000}))
		_, err := model.Run(t.Context(), tenon.Values{"x": tensor.Vector[float32](1)})
		expectRefusal(t, err, "RunBytes")
	}
}

func TestARunLetsGoOfSequencesThatItHasReplaced(t *testing.T) {
	var atEnd int64
	model := openModel(t, inserting(2000, true, 0), tenon.Observe(func(e tenon.Event) {
		if e.Operator == "SequenceLength" {
			atEnd = liveHeap()
		}
	}))
	runModel(t, model, tenon.Values{"x": tensor.Vector[float32](1)})
	if held := atEnd - liveHeap(); atEnd == 0 || held > 1<<20 {
		t.Errorf("the run holds %d bytes at its end, want under a megabyte", held)
	}
	runtime.KeepAlive(model)
}

func TestSequencesWithOneStartStayApart(t *testing.T) {
	b := onnxtest.New(21)
	insert := func(list string, item float32) string {
		return b.Op("SequenceInsert", nil, list, b.Constant(tensor.Vector(item)))
	}
	start := insert(b.Op("SplitToSequence", nil, b.Input("x", tensor.Float32, "n")), 2)
	left, right := insert(start, 3), insert(start, 4)
	for name, list := range map[string]string{"start": start, "left": insert(left, 5), "right": insert(right, 6)} {
		b.Output(name, b.Op("ConcatFromSequence", onnxtest.Attrs{"axis": 0}, list))
	}
	out := runModel(t, openModel(t, b.Bytes()), tenon.Values{"x": tensor.Vector[float32](1)})
	expectValue(t, out["start"], tensor.Vector[float32](1, 2))
	expectValue(t, out["left"], tensor.Vector[float32](1, 2, 3, 5))
	expectValue(t, out["right"], tensor.Vector[float32](1, 2, 4, 6))
}
