package generate_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/generate"
	"github.com/tenon/tenon/text/texttest"
)

// genAIFolder gives a stored export of onnxruntime-genai's builder a tokenizer, and a model that embeds.
func genAIFolder(t *testing.T, name string) texttest.Folder {
	t.Helper()
	b := onnxtest.New(21)
	b.Output("inputs_embeds", b.Op("Gather", nil, b.Constant(testkit.Random(1, 256, 128)), b.Input("input_ids", tensor.Int64, "batch", "sequence")))
	folder := texttest.Generator().Without("config.json").Without("onnx/model.onnx").With("embedding.onnx", string(b.Bytes()))
	for _, file := range []string{"genai_config.json", "model.onnx", "model.onnx.data"} {
		data, err := os.ReadFile(filepath.Join(cases.Cache(), "decoders", name, file))
		if err != nil {
			t.Skip("the stored case is not there:", err)
		}
		folder[file] = data
	}
	return folder
}

// Each answer is decoded beside others, and its last token is compared with what its text gives as one prompt.
func TestGenAIExportsDecodeAsTheyReadAPrompt(t *testing.T) {
	for _, name := range []string{"genai_llama_int4", "genai_mistral_int4", "genai_gptoss_int4", "genai_qwen35_int4"} {
		t.Run(name, func(t *testing.T) {
			g := open(t, genAIFolder(t, name), generate.KeepCaches(0))
			var callers sync.WaitGroup
			for _, prompt := range []string{"a", "Hello", "Once upon a time", "xyz"} {
				callers.Go(func() {
					got := answer(t, g, prompt, settings{MaxTokens: 30, IgnoreEnd: true, LogProbs: true})
					if len(got.Tokens) != 30 {
						t.Errorf("%q: got %d tokens, want 30", prompt, len(got.Tokens))
						return
					}
					whole, err := g.Generate(t.Context(), append(ids(prompt), got.IDs()[:29]...), settings{MaxTokens: 1, LogProbs: true})
					if err != nil {
						t.Error(err)
						return
					}
					// These round their activations to 8 bits, which magnifies a difference in the last place.
					if diff := cmp.Diff(whole.Tokens[0].LogProb, got.Tokens[29].LogProb, cmpopts.EquateApprox(0, 0.02)); diff != "" {
						t.Errorf("%q: %s", prompt, diff)
					}
				})
			}
			callers.Wait()
		})
	}
}
