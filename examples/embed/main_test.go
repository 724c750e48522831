package main

import (
	"math"
	"testing"

	"github.com/tenon/tenon/examples/internal/fixture"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

const vocabulary = "testdata/tokenizer.json"

func TestPoolsTokensWithoutPadding(t *testing.T) {
	b := onnxtest.New(21)
	table := tensor.Of([]float32{9, 9, 9, 9, 0, 0, 0, 0, 3, 0, 0, 1, 0, 3}, 7, 2) // cat, ##s and sit are last
	b.Output("last_hidden_state", b.Op("Gather", nil, b.Constant(table), b.Input("input_ids", tensor.Int64, "batch", "seq")))
	b.Input("attention_mask", tensor.Int64, "batch", "seq")
	got, err := embed(t.Context(), fixture.File(t, b.Bytes()), vocabulary, []string{"Cats sit", "cat"})
	if err != nil || dot(got[0], []float64{0.6, 0.8}) < 1-1e-9 || dot(got[1], []float64{1, 0}) < 1-1e-9 {
		t.Errorf("got %v (%v), want [[0.6 0.8] [1 0]]", got, err)
	}
}

func TestQuantisedMiniLMIgnoresTheOtherSentences(t *testing.T) {
	model := fixture.Cached(t, "zoo/minilm_int8").Model()
	alone, err := embed(t.Context(), model, vocabulary, []string{"cat"})
	if err != nil {
		t.Fatal(err)
	}
	among, err := embed(t.Context(), model, vocabulary, []string{"cat", "cats sit, cats sit"})
	if err != nil {
		t.Fatal(err)
	}
	if same, other := dot(alone[0], among[0]), dot(alone[0], among[1]); len(alone[0]) != 384 || math.Abs(same-1) > 1e-12 || other > 1-1e-4 {
		t.Errorf("a vector of %d is %v from itself and %v from another", len(alone[0]), same, other)
	}
}
