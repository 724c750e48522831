package tenon_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

var cacheFeedback = map[string]string{"present_key": "past_key", "present_value": "past_value"}

// decoderModel is one layer of attention over tokens from 0 to 7, with seeded weights.
func decoderModel() []byte {
	b := onnxtest.New(23)
	tokens := b.Input("tokens", tensor.Int64, "batch", "new")
	embed := func(seed uint64) string { return b.Op("Gather", nil, b.Constant(testkit.Random(seed, 8, 32)), tokens) }
	pastKey, pastValue := b.Input("past_key", tensor.Float32, "batch", 2, "past", 16), b.Input("past_value", tensor.Float32, "batch", 2, "past", 16)
	attrs := onnxtest.Attrs{"q_num_heads": 2, "kv_num_heads": 2, "is_causal": 1}
	results := b.OpN(3, "Attention", attrs, embed(1), embed(2), embed(3), "", pastKey, pastValue)
	b.Output("logits", b.Op("MatMul", nil, results[0], b.Constant(testkit.Random(4, 32, 8))))
	b.Output("present_key", results[1])
	b.Output("present_value", results[2])
	return b.Bytes()
}

// Greedy decoding: the prompt goes in at once, and then each token that the model picks.
func ExampleState() {
	model, err := tenon.OpenBytes(decoderModel(), tenon.Feedback(map[string]string{
		"present_key":   "past_key",
		"present_value": "past_value",
	}))
	if err != nil {
		log.Fatal(err)
	}
	state, out := model.NewState(), tenon.Values{}
	tokens := []int64{3, 1, 4}
	for range 5 {
		if err := state.RunInto(context.Background(), tenon.Values{"tokens": tensor.Of(tokens, 1, len(tokens))}, out); err != nil {
			log.Fatal(err)
		}
		logits, err := tensor.Data[float32](out["logits"])
		if err != nil {
			log.Fatal(err)
		}
		last := logits[len(logits)-8:]
		tokens = []int64{int64(slices.Index(last, slices.Max(last)))}
	}
	fmt.Println(state.Values()["past_key"])
	// Output: float32[1 2 7 16]
}

func TestStateAgreesWithFeedingByHand(t *testing.T) {
	plain := openModel(t, decoderModel())
	for _, options := range [][]tenon.Option{nil, {tenon.NoRewrites()}} {
		model := openModel(t, decoderModel(), append(options, tenon.Feedback(cacheFeedback))...)
		if grows := strings.Contains(model.Explain(), "float32[past batch 2 16]"); grows != (options == nil) {
			t.Errorf("the cache grows in place: %v\n%s", grows, model.Explain())
		}
		state, random := model.NewState(), rand.New(rand.NewPCG(1, 2))
		for batch := 1; batch <= 2; batch++ {
			state.Reset()
			past := tenon.Values{"past_key": tensor.New(tensor.Float32, batch, 2, 0, 16), "past_value": tensor.New(tensor.Float32, batch, 2, 0, 16)}
			for step, length := range []int{5, 1, 1, 1, 1, 1, 1, 40, 1, 1} {
				tokens := make([]int64, batch*length)
				for i := range tokens {
					tokens[i] = random.Int64N(8)
				}
				past["tokens"] = tensor.Of(tokens, batch, length)
				want, in := runModel(t, plain, past), tenon.Values{"tokens": past["tokens"]}
				if step == 3 {
					in = past // the state's own values may be given too
				}
				if _, err := state.Run(t.Context(), tenon.Values{"tokens": tensor.Of(slices.Repeat([]int64{99}, batch), batch, 1)}); err == nil {
					t.Fatal("a token outside the table gave no error")
				}
				got, err := state.Run(t.Context(), in)
				if err != nil || len(got) != 1 {
					t.Fatal(got, err)
				}
				past = tenon.Values{"past_key": want["present_key"], "past_value": want["present_value"]}
				if diff := testkit.Diff(got["logits"], want["logits"], 1e-5); diff != "" {
					t.Errorf("batch %d, step %d: %s", batch, step, diff)
				}
				expectValue(t, state.Values()["past_key"], past["past_key"])
				expectValue(t, state.Values()["past_value"], past["past_value"])
			}
		}
	}
}

func TestStreamingStateAllocatesNothing(t *testing.T) {
	b := onnxtest.New(21)
	sum := b.Op("Add", nil, b.Input("x", tensor.Float32, "n", 2), b.Input("total", tensor.Float32, "n", 2))
	b.Output("next", sum)
	b.Output("y", b.Op("Neg", nil, sum))
	state := openModel(t, b.Bytes(), tenon.Feedback(map[string]string{"next": "total"})).NewState()
	in, out := tenon.Values{"x": row(1, 2, 3, 4)}, tenon.Values{}
	advance := func() {
		if err := state.RunInto(t.Context(), in, out); err != nil {
			t.Fatal(err)
		}
	}
	advance()
	if allocations := testing.AllocsPerRun(8, advance); allocations != 0 {
		t.Errorf("a run allocates %v times", allocations)
	}
	expectValue(t, out["y"], row(-10, -20, -30, -40))
}

func TestFeedbackPatterns(t *testing.T) {
	for name, c := range map[string]struct{ given, want map[string]string }{
		"a star stands for the same text in both names": {map[string]string{"present_*": "past_*"}, cacheFeedback},
		"a suffix narrows the match":                    {map[string]string{"present*key": "past*key"}, map[string]string{"present_key": "past_key"}},
		"a name comes before a pattern":                 {map[string]string{"present_*": "past_*", "present_key": "past_key"}, cacheFeedback},
	} {
		model := openModel(t, decoderModel(), tenon.Feedback(c.given))
		if got := model.Feedback(); !maps.Equal(got, c.want) {
			t.Errorf("%s: the feedback is %v, want %v", name, got, c.want)
		}
		if got, want := len(model.Outputs()), 3-len(c.want); got != want {
			t.Errorf("%s: the model has %d outputs, want %d", name, got, want)
		}
	}
}

func TestWindowedCacheStartsEmpty(t *testing.T) {
	b := onnxtest.New(21)
	cache := func(name string) string { return b.Input(name, tensor.Float32, 1, 1, "past", 1) }
	q, v, total := b.Constant(testkit.F32(1, 1, 1).Of(0)), b.Input("v", tensor.Float32, 1, 1, 1), b.Input("total", tensor.Int32, 1)
	last := b.Op("Sub", nil, total, b.Constant(testkit.I32().Of(1)))
	attrs := onnxtest.Attrs{"num_heads": 1, "kv_num_heads": 1, "local_window_size": 3, "sliding_window_cache": 1}
	results := b.OpN(3, "com.microsoft.GroupQueryAttention", attrs, q, v, v, cache("past.key"), cache("past.value"), last, total)
	for i, name := range []string{"y", "present.key", "present.value"} {
		b.Output(name, results[i])
	}
	state := openModel(t, b.Bytes(), tenon.Feedback(map[string]string{"present.*": "past.*"})).NewState()
	// The values are 2, 4, 6 and so on, and each result is the mean of the last three.
	for step, want := range []float32{2, 3, 4, 6, 8, 10} {
		in := tenon.Values{"v": testkit.F32(1, 1, 1).Of(float32(2*step + 2)), "total": testkit.I32(1).Of(int32(step + 1))}
		out, err := state.Run(t.Context(), in)
		if err != nil {
			t.Fatal(err)
		}
		if diff := testkit.Diff(out["y"], testkit.F32(1, 1, 1).Of(want), 1e-6); diff != "" {
			t.Errorf("step %d: %s", step, diff)
		}
	}
	expectValue(t, state.Values()["past.value"], testkit.F32(1, 1, 3, 1).Of(8, 10, 12))
}

func TestBadFeedbackIsRefused(t *testing.T) {
	for want, feedback := range map[string]map[string]string{
		`the model has no output "key"`:          {"key": "past_key"},
		`the model has no input "key"`:           {"present_key": "key"},
		`input "past_key" is fed by two outputs`: {"present_key": "past_key", "present_value": "past_key"},
		`no output that matches "next.*"`:        {"next.*": "past_*"},
		`the model has no input "old_key"`:       {"present_*": "old_*"},
		"want one * in each":                     {"present_*": "past_key"},
		"matches two patterns":                   {"present_*": "past_*", "*_key": "*_value"},
		"want tensors of one dtype":              {"logits": "tokens"},
	} {
		if _, err := tenon.OpenBytes(decoderModel(), tenon.Feedback(feedback)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}

// groupedModel is a layer of GroupQueryAttention, which takes its lengths from a mask as published decoders do.
func groupedModel(headSize any, more ...onnxtest.Attrs) []byte {
	b := onnxtest.New(21)
	tokens, mask := b.Input("tokens", tensor.Int64, "batch", "new"), b.Input("mask", tensor.Int64, "batch", "total")
	past := func(name string) string { return b.Input(name, tensor.Float32, "batch", 2, "past", headSize) }
	one, narrow := b.Constant(tensor.Vector[int64](1)), onnxtest.Attrs{"to": 6}
	last := b.Op("Cast", narrow, b.Op("Sub", nil, b.Op("ReduceSum", nil, mask, one), one))
	total := b.Op("Cast", narrow, b.Op("Gather", nil, b.Op("Shape", nil, mask), b.Constant(tensor.Scalar[int64](1))))
	attrs := onnxtest.Attrs{"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
	for _, added := range more {
		maps.Copy(attrs, added)
	}
	results := b.OpN(3, "com.microsoft.GroupQueryAttention", attrs,
		b.Op("Gather", nil, b.Constant(testkit.Random(1, 8, 128)), tokens), "", "", past("past_key"), past("past_value"), last, total,
		b.Constant(testkit.Random(2, 99, 8)), b.Constant(testkit.Random(3, 99, 8)))
	b.Output("y", results[0])
	b.Output("present_key", results[1])
	b.Output("present_value", results[2])
	return b.Bytes()
}

func TestAWholeCacheGivesTheWindowsAnswer(t *testing.T) {
	file := groupedModel(16, onnxtest.Attrs{"sliding_window_cache": 1, "local_window_size": 6, "smooth_softmax": 1})
	windowed := openModel(t, file, tenon.Feedback(cacheFeedback), tenon.NoRewrites()).NewState()
	whole := openModel(t, file, tenon.Feedback(cacheFeedback), tenon.WholeCaches()).NewState()
	total := 0
	for step, length := range []int{3, 1, 1, 1, 1, 1, 1, 20, 1, 1, 45, 1} {
		total += length
		tokens := make([]int64, length)
		for i := range tokens {
			tokens[i] = int64((total + i*i) % 8)
		}
		in := tenon.Values{"tokens": tensor.Of(tokens, 1, length), "mask": tensor.Of(slices.Repeat([]int64{1}, total), 1, total)}
		if step == 0 {
			maps.Copy(in, emptyCache())
		}
		got, err := whole.Run(t.Context(), in)
		want, wantErr := windowed.Run(t.Context(), in)
		if err != nil || wantErr != nil {
			t.Fatal(err, wantErr)
		}
		if diff := testkit.Diff(got["y"], want["y"], 1e-5); diff != "" {
			t.Fatalf("after %d tokens: %s", total, diff)
		}
	}
	if windowed.Truncate(2) == nil || whole.Truncate(total-1) != nil {
		t.Error("want only the whole cache to be truncated")
	}
}

func TestGroupedCacheGrowsInPlace(t *testing.T) {
	for _, headSize := range []any{16, "size"} {
		plain := openModel(t, groupedModel(headSize), tenon.NoRewrites())
		model := openModel(t, groupedModel(headSize), tenon.Feedback(cacheFeedback))
		if plan := model.Explain(); !strings.Contains(plan, "float32[past batch 2 ") || strings.Contains(plan, "float32[batch 2 past") {
			t.Errorf("the cache is copied:\n%s", plan)
		}
		state, random, total := model.NewState(), rand.New(rand.NewPCG(1, 2)), 0
		past := tenon.Values{"past_key": tensor.New(tensor.Float32, 2, 2, 0, 16), "past_value": tensor.New(tensor.Float32, 2, 2, 0, 16)}
		for step, length := range []int{5, 1, 1, 1, 1, 1, 1, 70, 1, 1} {
			total += length
			tokens, mask := make([]int64, 2*length), slices.Repeat([]int64{1}, 2*total)
			for i := range tokens {
				tokens[i] = random.Int64N(8)
			}
			clear(mask[2*total-2:]) // the second prompt is shorter
			in := tenon.Values{"tokens": tensor.Of(tokens, 2, length), "mask": tensor.Of(mask, 2, total)}
			got, err := state.Run(t.Context(), in)
			if err != nil {
				t.Fatal(err)
			}
			maps.Copy(in, past)
			want := runModel(t, plain, in)
			past = tenon.Values{"past_key": want["present_key"], "past_value": want["present_value"]}
			if diff := testkit.Diff(got["y"], want["y"], 1e-5); diff != "" {
				t.Errorf("step %d: %s", step, diff)
			}
			expectValue(t, state.Values()["past_key"], past["past_key"])
			expectValue(t, state.Values()["past_value"], past["past_value"])
		}
	}
}

func TestStateAllowsOneNameForUnrelatedDims(t *testing.T) {
	b := onnxtest.New(21)
	b.Output("present", b.Op("Concat", onnxtest.Attrs{"axis": 0}, b.Input("past", tensor.Float32, "length"), b.Input("x", tensor.Float32, "length")))
	model, err := tenon.OpenFS(fstest.MapFS{"m.onnx": {Data: b.Bytes()}}, "m.onnx", tenon.Feedback(map[string]string{"present": "past"}))
	if err != nil {
		t.Fatal(err)
	}
	state, one := model.NewState(), tensor.Vector[float32]
	for _, in := range []tenon.Values{{"past": one(1), "x": one(2)}, {"x": one(3)}, {"x": one(4)}} {
		if _, err := state.Run(t.Context(), in); err != nil {
			t.Fatal(err)
		}
	}
	expectValue(t, state.Values()["past"], one(1, 2, 3, 4))
	if err := model.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := state.Run(t.Context(), tenon.Values{"x": one(5)}); !errors.Is(err, tenon.ErrClosed) {
		t.Errorf("a run after Close gave %v", err)
	}
}

func TestAFaultyInputDoesNotShapeTheState(t *testing.T) {
	state := openModel(t, decoderModel(), tenon.Feedback(cacheFeedback)).NewState()
	for _, batch := range []int{-1, math.MaxInt >> 8} {
		_, err := state.Run(t.Context(), tenon.Values{"tokens": tensor.Of([]int64{1}, batch, 1)})
		if fault := new(tenon.InputError); !errors.As(err, &fault) || fault.Name != "tokens" {
			t.Errorf("a batch of %d gave %v", batch, err)
		}
	}
}
