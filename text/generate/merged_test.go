package generate_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/generate"
	"github.com/tenon/tenon/text/texttest"
)

// twoLayers is a decoder with random weights. If it is merged, its branch with a past has no causal mask, as if traced for one token.
func twoLayers(merged bool) texttest.Folder {
	b := onnxtest.New(23)
	tokens := b.Input("input_ids", tensor.Int64, "batch", "sequence")
	table, head := b.Constant(testkit.Random(1, 128, 32)), b.Constant(testkit.Random(2, 32, 128))
	caches := []string{"0.key", "0.value", "1.key", "1.value"}
	var pasts []string
	for _, cache := range caches {
		pasts = append(pasts, b.Input("past_key_values."+cache, tensor.Float32, "batch", 2, "past", 16))
	}
	layers := func(b *onnxtest.Builder, pasts []string, causal int) []string {
		x, presents := b.Op("Gather", nil, table, tokens), []string{}
		for layer := range 2 {
			attrs := onnxtest.Attrs{"q_num_heads": 2, "kv_num_heads": 2, "is_causal": causal}
			results := b.OpN(3, "Attention", attrs, x, x, x, "", pasts[2*layer], pasts[2*layer+1])
			x, presents = b.Op("Add", nil, x, results[0]), append(presents, results[1:]...)
		}
		return append(presents, b.Op("MatMul", nil, x, head))
	}
	branch := func(pasts []string, causal int) *onnxtest.Builder {
		body := b.Body()
		for _, result := range layers(body, pasts, causal) {
			body.Output(result, result)
		}
		return body
	}
	var results []string
	if merged {
		branches := onnxtest.Attrs{"then_branch": branch(pasts, 0), "else_branch": branch(make([]string, 4), 1)}
		results = b.OpN(5, "If", branches, b.Input("use_cache_branch", tensor.Bool, 1))
	} else {
		results = layers(b, pasts, 1)
	}
	for i, cache := range caches {
		b.Output("present."+cache, results[i])
	}
	b.Output("logits", results[4])
	return texttest.Generator().With("onnx/model.onnx", string(b.Bytes()))
}

func TestAMergedDecoderAnswersAsAPlainOne(t *testing.T) {
	plain, merged := open(t, twoLayers(false), generate.KeepCaches(0)), open(t, twoLayers(true), generate.PieceTokens(8))
	s := settings{MaxTokens: 12, IgnoreEnd: true, LogProbs: true}
	for _, test := range []struct {
		prompt string
		cached int
	}{{"a", 0}, {"Hello", 0}, {"Once upon a time", 0}, {"Once upon a hill", 12}, {"Help", 3}} {
		got := answer(t, merged, test.prompt, s)
		if diff := cmp.Diff(answer(t, plain, test.prompt, s).Tokens, got.Tokens, sameTokens); diff != "" || got.CachedTokens != test.cached {
			t.Errorf("%q: %d tokens were cached, want %d\n%s", test.prompt, got.CachedTokens, test.cached, diff)
		}
	}
}
