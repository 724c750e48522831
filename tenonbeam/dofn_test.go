package tenonbeam

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/memfs"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// These tests drive the DoFn by hand, to choose what a runner would.

func negation(id string) *scoreFn {
	b := onnxtest.New(21)
	b.Output("y", b.Op("Neg", nil, b.Input("x", tensor.Float32, "n", "m")))
	memfs.Write("memfs://negation.onnx", b.Bytes())
	return &scoreFn{ID: id, Config: Config{Path: "memfs://negation.onnx", BatchSize: 2}}
}

func TestCopiesOfATransformShareAModel(t *testing.T) {
	copies := []*scoreFn{negation("a"), negation("a"), negation("a"), negation("b")}
	var threads sync.WaitGroup
	for _, f := range copies {
		threads.Go(func() {
			if err := f.StartBundle(t.Context(), nil, nil); err != nil {
				t.Error(err)
			}
		})
	}
	threads.Wait()
	for i, f := range copies {
		if got := f.shared == copies[0].shared; got != (f.ID == "a") {
			t.Errorf("copy %d of transform %s has the model of the first: %v", i, f.ID, got)
		}
	}
}

func TestRowsOfEverNewDimsDoNotPileUp(t *testing.T) {
	f, emitted := negation("piles"), 0
	scored := func(beam.EventTime, beam.X, tenon.Values) { emitted++ }
	if err := f.StartBundle(t.Context(), scored, nil); err != nil {
		t.Fatal(err)
	}
	for width := 1; width <= 70; width++ {
		if err := f.ProcessElement(t.Context(), 0, width, tenon.Values{"x": tensor.New(tensor.Float32, 1, width)}, scored, nil); err != nil {
			t.Fatal(err)
		}
	}
	if emitted != 64 {
		t.Errorf("%d rows are out before the bundle ends, want 64", emitted)
	}
	// Rows are not bad because their bundle is cancelled.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := f.FinishBundle(ctx, scored, nil); !errors.Is(err, context.Canceled) || emitted != 64 {
		t.Errorf("a cancelled bundle gives %v and %d more rows", err, emitted-64)
	}
}
