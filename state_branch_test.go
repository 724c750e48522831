package tenon_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// mergedModel is a layer of attention in each branch of an If. That for the value continues reads the past,
// and the other doubles its result, so that it shows which one ran.
func mergedModel(continues bool) []byte {
	b := onnxtest.New(23)
	tokens := b.Input("tokens", tensor.Int64, "batch", "new")
	past := []string{"", b.Input("past_key", tensor.Float32, "batch", 2, "past", 16), b.Input("past_value", tensor.Float32, "batch", 2, "past", 16)}
	table, weights := b.Constant(testkit.Random(1, 8, 32)), b.Constant(testkit.Random(2, 32, 1024))
	branch := func(past []string, factor float32) *onnxtest.Builder {
		body := b.Body()
		x := body.Op("Gather", nil, table, tokens)
		results := body.OpN(3, "Attention", onnxtest.Attrs{"q_num_heads": 2, "kv_num_heads": 2, "is_causal": 1}, append([]string{x, x, x}, past...)...)
		body.Output("result", body.Op("MatMul", nil, body.Op("Mul", nil, results[0], body.Op("Expand", nil,
			body.Constant(tensor.Scalar(factor)), body.Op("Shape", nil, x))), weights))
		body.Output("keys", results[1])
		body.Output("values", results[2])
		return body
	}
	branches := map[bool]*onnxtest.Builder{continues: branch(past, 1), !continues: branch(nil, 2)}
	results := b.OpN(3, "If", onnxtest.Attrs{"then_branch": branches[true], "else_branch": branches[false]}, b.Input("switch", tensor.Bool, 1))
	for i, name := range []string{"y", "present_key", "present_value"} {
		b.Output(name, results[i])
	}
	return b.Bytes()
}

func mergedInputs(condition bool, tokens ...int64) tenon.Values {
	return tenon.Values{"tokens": tensor.Of(tokens, 1, len(tokens)), "switch": tensor.Vector(condition)}
}

func TestEachBranchOfAMergedDecoderGivesTheGraphsAnswer(t *testing.T) {
	for _, continues := range []bool{true, false} {
		plain := openModel(t, mergedModel(continues), tenon.NoRewrites())
		model := openModel(t, mergedModel(continues), tenon.Feedback(cacheFeedback))
		state, past, oneCopy := model.NewState(), emptyCache(), model.Usage().Weights
		for step, starts := range []bool{true, false, false, false, false, true, true, false, false} {
			in := mergedInputs(continues != starts, []int64{3, 1, 4, 1}[:1+step*7%4]...)
			twin, err := state.Clone() // which a new start must leave as it is
			if err != nil {
				t.Fatal(err)
			}
			got, err := state.Run(t.Context(), in)
			if err != nil {
				t.Fatal(err)
			}
			maps.Copy(in, past)
			want := runModel(t, plain, in)
			diff := testkit.Diff(got["y"], want["y"], 1e-4) + testkit.Diff(state.Values()["past_key"], want["present_key"], 0)
			if step > 0 {
				diff += testkit.Diff(twin.Values()["past_key"], past["past_key"], 0)
			}
			if diff != "" {
				t.Fatalf("step %d: %s", step, diff)
			}
			past = tenon.Values{"past_key": want["present_key"], "past_value": want["present_value"]}
			if err := state.Truncate(past["past_key"].(*tensor.Tensor).Dims()[2]); err != nil {
				t.Fatalf("step %d: %v", step, err)
			}
		}
		if held := model.Usage().Weights; held > oneCopy*11/10 {
			t.Errorf("the weights went from %d to %d bytes, want the branches to share them", oneCopy, held)
		}
	}
}

func TestAMergedDecoderWantsItsSwitch(t *testing.T) {
	state := openModel(t, mergedModel(true), tenon.Feedback(cacheFeedback)).NewState()
	for _, condition := range []tensor.Value{nil, tensor.Vector(true, true), tensor.Vector[bool](), tensor.Scalar(false), tensor.Vector[int64](1)} {
		in := mergedInputs(true, 1)
		in["switch"] = condition
		if condition == nil {
			delete(in, "switch")
		}
		if _, err := state.Run(t.Context(), in); err == nil || !strings.Contains(err.Error(), `input "switch"`) {
			t.Errorf("%v: got %v, want an error that names the input", condition, err)
		}
	}
}

func TestMergedDecodersShareEachProduct(t *testing.T) {
	var rows []string
	model := openModel(t, mergedModel(true), tenon.Feedback(cacheFeedback), tenon.Observe(func(e tenon.Event) {
		if e.Operator == "FC" {
			rows = append(rows, e.Out[0].Shape[1].String())
		}
	}))
	var turns []tenon.Turn
	for _, continues := range []bool{true, false, true, true} {
		turns = append(turns, tenon.Turn{State: model.NewState(), In: mergedInputs(continues, 5), Out: tenon.Values{}})
	}
	model.RunTogether(t.Context(), turns)
	if failed := slices.IndexFunc(turns, func(t tenon.Turn) bool { return t.Err != nil }); failed >= 0 {
		t.Fatal(turns[failed].Err)
	}
	if !slices.Equal(rows, []string{"3", "1"}) {
		t.Errorf("the products had %v rows, want 3 for those that continue, and 1 for the one that starts", rows)
	}
}
