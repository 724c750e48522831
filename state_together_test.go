package tenon_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// States join, leave and fail at random, with pieces of any length, and each is compared with a twin that runs alone.
func TestStatesTogetherGetTheirOwnAnswers(t *testing.T) {
	for _, options := range [][]tenon.Option{nil, {tenon.NoRewrites()}, {tenon.Threads(1)}, {tenon.Within(tenon.NewBudget(2 << 20))}} {
		model := openModel(t, maskedModel(tracedMask), append(options, tenon.Feedback(cacheFeedback))...)
		alone := openModel(t, maskedModel(tracedMask), tenon.Feedback(cacheFeedback))
		var states, twins [7]*tenon.State
		var pasts [7]int
		for i := range states {
			states[i], twins[i] = model.NewState(), alone.NewState()
		}
		random := rand.New(rand.NewPCG(1, 2))
		for round := range 30 {
			var turns []tenon.Turn
			chosen := random.Perm(len(states))[:random.IntN(len(states)+1)]
			for _, i := range chosen {
				tokens := make([]int64, []int{1, 1, 1, 1, 1, 3, 1, 1, 1, 35}[random.IntN(10)])
				for at := range tokens {
					tokens[at] = random.Int64N(8)
				}
				if random.IntN(10) == 0 {
					tokens[0] = 99
				}
				turns = append(turns, tenon.Turn{State: states[i], In: maskedInputs(pasts[i], tokens...), Out: tenon.Values{}})
			}
			model.RunTogether(t.Context(), turns)
			for at, i := range chosen {
				want, err := twins[i].Run(t.Context(), turns[at].In)
				if got := turns[at].Err; err != nil && got != nil && got.Error() == err.Error() {
					continue
				} else if err != nil || got != nil {
					t.Fatalf("round %d, state %d: got %v, want %v", round, i, got, err)
				}
				if diff := testkit.Diff(turns[at].Out["y"], want["y"], 1e-4); diff != "" {
					t.Fatalf("round %d, state %d: %s", round, i, diff)
				}
				pasts[i] += want["y"].(*tensor.Tensor).Dims()[1]
			}
		}
	}
}

func TestStatesTogetherShareEachProduct(t *testing.T) {
	var rows []string
	model := openModel(t, maskedModel(tracedMask), tenon.Feedback(cacheFeedback), tenon.Observe(func(e tenon.Event) {
		if e.Operator == "FC" {
			rows = append(rows, e.Out[0].Shape[1].String())
		}
	}))
	var turns []tenon.Turn
	for _, length := range []int{1, 2, 4} {
		turns = append(turns, tenon.Turn{State: model.NewState(), In: maskedInputs(0, make([]int64, length)...), Out: tenon.Values{}})
	}
	model.RunTogether(t.Context(), turns)
	if !slices.Equal(slices.Compact(slices.Clone(rows)), []string{"7"}) {
		t.Errorf("the products had %v rows, want 7 in each", rows)
	}
}

// Each state's input has a range of its own, and so a scale and experts of its own.
func TestStatesTogetherShareAProductButDoNotMix(t *testing.T) {
	for product, layer := range map[string]func(b *onnxtest.Builder, x string) string{
		"IntegerLayer": func(b *onnxtest.Builder, x string) string {
			quantized := b.OpN(3, "DynamicQuantizeLinear", nil, x)
			sums := b.Op("MatMulInteger", nil, quantized[0], b.Constant(tensor.Of(slices.Repeat([]int8{3, -7, 11, 1}, 64), 16, 16)), quantized[2])
			return b.Op("Mul", nil, b.Op("Cast", onnxtest.Attrs{"to": tensor.Float32}, sums), quantized[1])
		},
		"ExpertMatMul": func(b *onnxtest.Builder, x string) string {
			router := b.Op("MatMul", nil, x, b.Constant(testkit.Random(2, 16, 4)))
			return b.Op("com.microsoft.MoE", onnxtest.Attrs{"k": 2}, x, router, b.Constant(testkit.Random(3, 4, 16, 16)), "", b.Constant(testkit.Random(4, 4, 16, 16)))
		},
	} {
		b := onnxtest.New(21)
		y := layer(b, b.Op("Add", nil, b.Input("x", tensor.Float32, "rows", 16), b.Input("before", tensor.Float32, 1, 16)))
		b.Output("y", y)
		b.Output("after", b.Op("ReduceMean", nil, y, b.Constant(tensor.Vector[int64](0))))
		var rows []int
		model := openModel(t, b.Bytes(), tenon.Feedback(map[string]string{"after": "before"}), tenon.Observe(func(e tenon.Event) {
			if e.Operator == product {
				rows = append(rows, e.Out[0].Dims()[0])
			}
		}))
		var turns []tenon.Turn
		for _, x := range []*tensor.Tensor{testkit.Random(5, 1, 16), tensor.Of(slices.Repeat([]float32{1000}, 16), 1, 16), testkit.Random(6, 3, 16)} {
			turns = append(turns, tenon.Turn{State: model.NewState(), In: tenon.Values{"x": x}, Out: tenon.Values{}})
		}
		model.RunTogether(t.Context(), turns)
		if !slices.Equal(slices.Compact(rows), []int{5}) {
			t.Errorf("%s had %v rows, want 5", product, rows)
		}
		for _, turn := range turns {
			if diff := testkit.Diff(turn.Out["y"], runModel(t, model, turn.In)["y"], 1e-5); diff != "" || turn.Err != nil {
				t.Error(product, diff, turn.Err)
			}
		}
	}
}

func TestOddTurns(t *testing.T) {
	model, other := openModel(t, decoderModel(), tenon.Feedback(cacheFeedback)), openModel(t, decoderModel(), tenon.Feedback(cacheFeedback))
	twice, closed, foreign := model.NewState(), model.NewState(), other.NewState()
	_ = closed.Close()
	var turns []tenon.Turn
	for _, s := range []*tenon.State{twice, closed, foreign, twice} {
		turns = append(turns, tenon.Turn{State: s, In: tenon.Values{"tokens": tensor.Of([]int64{1}, 1, 1)}, Out: tenon.Values{}})
	}
	model.RunTogether(t.Context(), turns)
	if err := errors.Join(turns[0].Err, turns[2].Err, turns[3].Err); err != nil || !errors.Is(turns[1].Err, tenon.ErrClosed) {
		t.Errorf("got %v, and %v for a closed state", err, turns[1].Err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	model.RunTogether(ctx, turns)
	if length := twice.Values()["past_key"].(*tensor.Tensor).Dims()[2]; length != 2 || !errors.Is(turns[0].Err, context.Canceled) {
		t.Errorf("a state that had two turns has %d positions, and %v after a cancellation", length, turns[0].Err)
	}
}
