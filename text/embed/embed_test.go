package embed_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/embed"
	"github.com/tenon/tenon/text/texttest"
)

var near = cmpopts.EquateApprox(0, 1e-5)

func Example() {
	embedder, err := embed.Open(".", embed.FS(texttest.Embedder().FS()))
	if err != nil {
		log.Fatal(err)
	}
	defer embedder.Close()
	ctx := context.Background()

	results, err := embedder.Run(ctx, []string{"Cats sit"}, embed.Request{PromptName: "query"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f %d %v\n", results[0].Vector, results[0].Tokens, results[0].Truncated())
	// Output: [0.66 0.75] 6 false
}

func open(t *testing.T, folder texttest.Folder, options ...embed.Option) *embed.Embedder {
	t.Helper()
	e, err := embed.Open(".", append(options, embed.FS(folder.FS()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Close() })
	return e
}

// pooled returns a folder with these fields in its pooling's config, and with these classes of module after it.
func pooled(fields string, classes ...string) texttest.Folder {
	modules := `[{"path": "", "type": "sentence_transformers.models.Transformer"}, {"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}`
	for _, class := range classes {
		modules += fmt.Sprintf(`, {"path": %q, "type": "sentence_transformers.models.%s"}`, class, class)
	}
	return texttest.Embedder().With("modules.json", modules+"]").With("1_Pooling/config.json", "{"+fields+"}")
}

func safetensors(header string, data any) string {
	file := binary.LittleEndian.AppendUint64(nil, uint64(len(header)))
	file, _ = binary.Append(append(file, header...), binary.LittleEndian, data)
	return string(file)
}

// dense is y = (x0 + 1, 2*x1, x0 - x1), before its activation.
func dense(config string) texttest.Folder {
	const header = `{"linear.weight": {"dtype": "F32", "shape": [3, 2], "data_offsets": [0, 24]},
		"linear.bias": {"dtype": "F32", "shape": [3], "data_offsets": [24, 36]}}`
	return pooled(`"pooling_mode": "max"`, "Dropout", "Dense").
		With("Dense/config.json", "{"+config+"}").
		With("Dense/model.safetensors", safetensors(header, []float32{1, 0, 0, 2, 1, -1, 1, 0, 0}))
}

const denseDims = `"in_features": 2, "out_features": 3`

func layerNorm() texttest.Folder {
	const header = `{"norm.weight": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]},
		"norm.bias": {"dtype": "F16", "shape": [2], "data_offsets": [4, 8]}}`
	return pooled(`"pooling_mode": "mean_sqrt_len_tokens"`, "LayerNorm").
		With("LayerNorm/config.json", `{"dimension": 2}`).
		With("LayerNorm/model.safetensors", safetensors(header, []uint16{0x4000, 0x4000, 0x3c00, 0})) // 2, 2, 1, 0
}

// withOwnPooling has the sum of the tokens as its output sentence_embedding.
func withOwnPooling() texttest.Folder {
	n := texttest.NewNetwork()
	n.Output("token_embeddings", n.States)
	return n.Folder("sentence_embedding", n.Sum(n.States, n.Mask))
}

func withTokenizer(folder texttest.Folder, old, replacement string) texttest.Folder {
	return folder.With("tokenizer.json", strings.Replace(string(folder["tokenizer.json"]), old, replacement, 1))
}

func withoutSpecialTokens(folder texttest.Folder) texttest.Folder {
	return withTokenizer(folder, `{"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]}`, "null")
}

func TestTheFolderDecides(t *testing.T) {
	plain := texttest.Embedder()
	bare := plain.Without("modules.json")
	sum := pooled(`"pooling_mode": "mean_sqrt_len_tokens"`)
	cased := withTokenizer(plain, `"lowercase": true`, `"lowercase": false`)
	nested := texttest.Folder{"1_Pooling/config.json": []byte("{}")}
	for name, contents := range bare {
		nested["0_Transformer/"+name] = contents
	}
	nested["modules.json"] = []byte(strings.Replace(string(plain["modules.json"]), `""`, `"0_Transformer"`, 1))

	tests := []struct {
		name    string
		folder  texttest.Folder
		options []embed.Option
		request embed.Request
		text    string // "Cats sit" by default: (0 0) (3 0) (0 1) (0 3) (0 0)
		want    []float32
	}{
		{name: "mean and normalize", folder: plain, want: []float32{0.6, 0.8}},
		{name: "no modules is the mean", folder: bare, want: []float32{0.6, 0.8}},
		{name: "a network in a folder of its own", folder: nested, want: []float32{0.6, 0.8}},
		{name: "max", folder: pooled(`"pooling_mode": "max"`), want: []float32{3, 3}},
		{name: "the sum over the root of the length", folder: sum, text: "cats", want: []float32{1.5, 0.5}},
		{name: "weights by position", folder: pooled(`"pooling_mode": "weightedmean"`), want: []float32{6. / 15, 1}},
		{name: "modes are joined in order", folder: withoutSpecialTokens(pooled(`"pooling_mode_lasttoken": true, "pooling_mode_cls_token": true`)),
			want: []float32{3, 0, 1, 4. / 3, 0, 3}},
		{name: "no tokens give zeros", folder: withoutSpecialTokens(plain), text: " ", want: []float32{0, 0}},
		{name: "dense with tanh by default", folder: dense(denseDims), text: "cat", want: []float32{0.9993293, 0, 0.9950548}},
		{name: "dense with no bias", folder: dense(denseDims + `, "bias": false, "activation_function": "torch.nn.modules.linear.Identity"`),
			want: []float32{3, 6, 0}},
		{name: "layer norm in half precision", folder: layerNorm(), text: "dog dog", want: []float32{-1, 2}},
		{name: "the graph's own pooling", folder: withOwnPooling(), want: []float32{3, 4}},
		{name: "the caller's pooling", folder: withOwnPooling(), options: []embed.Option{embed.Pooling("max"), embed.Normalize()},
			want: []float32{math.Sqrt2 / 2, math.Sqrt2 / 2}},

		{name: "a named prompt", folder: bare, request: embed.Request{PromptName: "query"}, text: "cat", want: []float32{2, 1.25}},
		{name: "the caller's prompt", folder: bare, request: embed.Request{Prompt: "dog "}, text: "cat", want: []float32{0.75, 1}},
		{name: "the default prompt", folder: bare.With("config_sentence_transformers.json", `{"prompts": {"a": "dog "}, "default_prompt_name": "a"}`),
			text: "cat", want: []float32{0.75, 1}},
		{name: "a passage is a document", folder: bare.With("config_sentence_transformers.json", `{"prompts": {"passage": "dog "}}`),
			request: embed.Request{PromptName: "document"}, text: "cat", want: []float32{0.75, 1}},
		{name: "a prompt that is not pooled", folder: pooled(`"include_prompt": false`), request: embed.Request{PromptName: "query"},
			text: "cat", want: []float32{1.5, 0}},
		{name: "fewer dimensions are normalized", folder: plain, request: embed.Request{Dimensions: 1}, want: []float32{1}},
		{name: "fewer dimensions are not", folder: bare, request: embed.Request{Dimensions: 1}, want: []float32{0.6}},

		{name: "do_lower_case", folder: cased.With("sentence_bert_config.json", `{"do_lower_case": true}`), text: "CAT", want: []float32{1, 0}},
		{name: "max_seq_length", folder: sum.With("sentence_roberta_config.json", `{"max_seq_length": 4}`), want: []float32{1.5, 0.5}},
		{name: "the caller's length", folder: sum, options: []embed.Option{embed.MaxTokens(4)}, want: []float32{1.5, 0.5}},
		{name: "truncation on the left", folder: sum.With("tokenizer_config.json", `{"model_max_length": 4, "truncation_side": "left"}`),
			want: []float32{0, 2}},
		{name: "RoBERTa has two positions fewer", folder: sum.With("tokenizer_config.json", `{"model_max_length": 1e30}`).
			With("config.json", `{"model_type": "roberta", "max_position_embeddings": 6, "pad_token_id": 1}`), want: []float32{1.5, 0.5}},
		{name: "a variant", folder: bare.With("model_q4.onnx", string(withOwnPooling()["onnx/model.onnx"])),
			options: []embed.Option{embed.Variant("q4")}, want: []float32{3, 4}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if test.text == "" {
				test.text = "Cats sit"
			}
			e := open(t, test.folder, test.options...)
			got, err := e.Run(t.Context(), []string{test.text}, test.request)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, got[0].Vector, near); diff != "" {
				t.Error(diff)
			}
			if test.request.Dimensions == 0 && e.Dimensions() != len(test.want) {
				t.Errorf("Dimensions is %d, want %d", e.Dimensions(), len(test.want))
			}
		})
	}
}

func TestWhatIsNotUnderstoodIsAnError(t *testing.T) {
	plain := texttest.Embedder()
	extra := texttest.NewNetwork()
	extra.Input("task_id", tensor.Int64)
	tests := []struct {
		folder texttest.Folder
		want   string
	}{
		{plain.Without("onnx/model.onnx").With("model.safetensors", ""), "optimum-cli export onnx --model"},
		{plain.Without("tokenizer.json"), "save_pretrained"},
		{plain.Without("config.json"), "config.json: file does not exist"},
		{plain.Without("1_Pooling/config.json"), "1_Pooling/config.json: file does not exist"},
		{plain.With("modules.json", `[{"path": "", "type": "custom_st.Transformer"}]`), "module 0 is custom_st.Transformer"},
		{plain.With("modules.json", `[]`), "no Transformer module"},
		{pooled("", "LSTM"), "a module is sentence_transformers.models.LSTM"},
		{pooled(`"pooling_mode_median": true`), `unknown field "pooling_mode_median"`},
		{pooled(`"pooling_mode_mean_tokens": false`), "no pooling mode is on"},
		{pooled(`"pooling_mode": "median"`), `the pooling is "median"`},
		{pooled(`"word_embedding_dimension": 3`), "the folder's settings say [batch sequence 3]"},
		{dense(denseDims + `, "activation_function": "mine.Tanh"`), `the activation is "mine.Tanh"`},
		{dense(`"in_features": 2, "out_features": 4`), "the dims are [3 2], want [4 2]"},
		{dense(denseDims).With("1_Pooling/config.json", `{"pooling_mode_max_tokens": true}`), "takes 2 features, but is given 4"},
		{dense(denseDims).Without("Dense/model.safetensors"), "pytorch_model.bin"},
		{dense(denseDims).With("Dense/model.safetensors", "version https://git-lfs"), "no safetensors file"},
		{plain.With("sentence_bert_config.json", `{"query_length": 32}`), `unknown field "query_length"`},
		{plain.With("sentence_bert_config.json", `{"max_seq_length": 1}`), "special tokens"},
		{plain.With("config_sentence_transformers.json", `{"default_prompt_name": "a"}`), `default_prompt_name is "a"`},
		{plain.With("config_sentence_transformers.json", `{"model_type": "SparseEncoder"}`), `model_type is "SparseEncoder"`},
		{plain.With("tokenizer_config.json", `{"truncation_side": "middle"}`), `truncation_side is "middle"`},
		{texttest.Classifier(), `the outputs are ["logits"]`},
		{extra.Folder("last_hidden_state", extra.States), `input "task_id"`},
	}
	for _, test := range tests {
		if _, err := embed.Open(".", embed.FS(test.folder.FS())); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestBadRequests(t *testing.T) {
	e := open(t, texttest.Embedder())
	for want, request := range map[string]embed.Request{
		`no prompt "poem", want one of ["document" "query"]`: {PromptName: "poem"},
		"both a prompt and": {PromptName: "query", Prompt: "a"},
		"want 1 to 2":       {Dimensions: 3},
	} {
		if _, err := e.Run(t.Context(), nil, request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTruncationIsReportedOrRefused(t *testing.T) {
	texts := []string{"cat", strings.Repeat("dog ", 10)}
	got, err := open(t, texttest.Embedder()).Run(t.Context(), texts, embed.Request{})
	if err != nil || got[0].Length != (embed.Length{Tokens: 3}) || got[1].Length != (embed.Length{Tokens: 8, Dropped: 4}) {
		t.Errorf("got %v (%v)", got, err)
	}
	_, err = open(t, texttest.Embedder(), embed.RefuseLong()).Embed(t.Context(), texts)
	if fault, ok := errors.AsType[*embed.TextError](err); !ok || fault.Index != 1 || !errors.Is(err, embed.ErrTooLong) {
		t.Errorf("got %v, want text 1 to be too long", err)
	}
}

func TestNaNIsAnError(t *testing.T) {
	n := texttest.NewNetwork()
	_, err := open(t, n.Folder("last_hidden_state", n.Op("Div", nil, n.States, n.States))).Embed(t.Context(), []string{"cat"})
	if err == nil || !strings.Contains(err.Error(), "gives NaN") {
		t.Errorf("got %v", err)
	}
}

func TestOtherInputs(t *testing.T) {
	// Each token's vector is its id and its position.
	build := func(dtype tensor.DType, dims []any, more func(*onnxtest.Builder)) string {
		b := onnxtest.New(21)
		column := func(name string) string {
			return b.Op("Unsqueeze", nil, b.Input(name, dtype, dims...), b.Constant(tensor.Vector[int64](2)))
		}
		both := b.Op("Concat", onnxtest.Attrs{"axis": 2}, column("input_ids"), column("position_ids"))
		b.Output("last_hidden_state", b.Op("Cast", onnxtest.Attrs{"to": tensor.Float16}, both))
		more(b)
		return string(b.Bytes())
	}
	tests := []struct {
		name, model, config string
		want                []float32
	}{
		{"int32, and no mask", build(tensor.Int32, []any{"b", "s"}, func(*onnxtest.Builder) {}), "{}", []float32{3, 1}},
		{"RoBERTa's positions", build(tensor.Int64, []any{"b", "s"}, func(*onnxtest.Builder) {}), `{"model_type": "roberta"}`, []float32{3, 3}},
		{"fixed dims", build(tensor.Int64, []any{1, 6}, func(b *onnxtest.Builder) {
			b.Input("attention_mask", tensor.Int64, 1, 6)
		}), "{}", []float32{3, 1}},
		{"a KV cache", build(tensor.Int64, []any{"b", "s"}, func(b *onnxtest.Builder) {
			b.Output("present.0.key", b.Input("past_key_values.0.key", tensor.Float32, "b", 2, "past", 4))
			b.Input("use_cache_branch", tensor.Bool, 1)
		}), "{}", []float32{3, 1}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			folder := texttest.Embedder().Without("modules.json").With("onnx/model.onnx", test.model).With("config.json", test.config)
			got, err := open(t, folder).Embed(t.Context(), []string{"cat", "cats sit", "cat"})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, got[0], near); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestManyTextsFromManyGoroutinesKeepTheirOrder(t *testing.T) {
	e := open(t, texttest.Embedder().Without("modules.json"))
	var texts []string
	var want [][]float32
	for i := range 1500 {
		cats := i * i % 7
		texts = append(texts, strings.Repeat("cat ", cats))
		want = append(want, []float32{3 * float32(cats) / float32(cats+2), 0})
	}
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			got, err := e.Embed(t.Context(), texts)
			if diff := cmp.Diff(want, got, near); err != nil || diff != "" {
				t.Error(err, diff)
			}
		})
	}
	group.Wait()
}

func TestACallEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := open(t, texttest.Embedder()).Embed(ctx, []string{"cat", "dog"}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want %v", err, context.Canceled)
	}
}
