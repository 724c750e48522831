// Package texttest makes tiny models in the Hugging Face layout, for tests and examples.
//
// All but [Generator] share a tokenizer that lowers a text and puts [CLS] and [SEP] around it. Each token has a vector of two elements,
// whatever its context:
//
//	[CLS] (0, 0)    cat (3, 0)    dog   (0, 4)    [UNK] (1, 1)
//	[SEP] (0, 0)    ##s (0, 1)    sit   (0, 3)    [PAD] (9, 9)
//	                              query (5, 5)
package texttest

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// MaxTokens is the length at which the models truncate.
const MaxTokens = 8

const tokenizerFile = `{
	"normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true},
	"pre_tokenizer": {"type": "BertPreTokenizer"},
	"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
	"added_tokens": [
		{"id": 2, "content": "[CLS]", "special": true, "normalized": false, "single_word": false, "lstrip": false, "rstrip": false},
		{"id": 3, "content": "[SEP]", "special": true, "normalized": false, "single_word": false, "lstrip": false, "rstrip": false}
	],
	"model": {
		"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
		"vocab": {"[PAD]": 0, "[UNK]": 1, "[CLS]": 2, "[SEP]": 3, "cat": 4, "##s": 5, "sit": 6, "dog": 7, "query": 8}
	}
}`

// Folder is a model's files, by slash-separated path.
type Folder map[string][]byte

// With returns a copy that has this file too.
func (f Folder) With(name, contents string) Folder {
	changed := maps.Clone(f)
	changed[name] = []byte(contents)
	return changed
}

// Without returns a copy that lacks these files.
func (f Folder) Without(names ...string) Folder {
	changed := maps.Clone(f)
	for _, name := range names {
		delete(changed, name)
	}
	return changed
}

// FS returns the files in memory.
func (f Folder) FS() fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, contents := range f {
		fsys[name] = &fstest.MapFile{Data: contents}
	}
	return fsys
}

// Write puts the files in a folder that does not have them yet, and returns its path.
func (f Folder) Write(t testing.TB, path string) string {
	t.Helper()
	if err := os.CopyFS(path, f.FS()); err != nil {
		t.Fatal(err)
	}
	return path
}

// Network starts a graph that has BERT's inputs.
type Network struct {
	*onnxtest.Builder
	// The names of values: the tokens' vectors, [batch sequence 2], and the inputs as floats, [batch sequence 1].
	States, Mask, Types string
}

// NewNetwork returns a graph that lacks only its outputs.
func NewNetwork() Network {
	b := onnxtest.New(21)
	input := func(name string) string { return b.Input(name, tensor.Int64, "batch", "sequence") }
	column := func(name string) string {
		floats := b.Op("Cast", onnxtest.Attrs{"to": tensor.Float32}, input(name))
		return b.Op("Unsqueeze", nil, floats, b.Constant(tensor.Vector[int64](2)))
	}
	table := tensor.Of([]float32{9, 9, 1, 1, 0, 0, 0, 0, 3, 0, 0, 1, 0, 3, 0, 4, 5, 5}, 9, 2)
	return Network{b, b.Op("Gather", nil, b.Constant(table), input("input_ids")), column("attention_mask"), column("token_type_ids")}
}

// Sum adds up the rows of a value that has one for each token, each times its weight.
func (n Network) Sum(value, weights string) string {
	return n.Op("ReduceSum", onnxtest.Attrs{"keepdims": 0}, n.Op("Mul", nil, value, weights), n.Constant(tensor.Vector[int64](1)))
}

// Folder makes a value the output, and returns the model with its tokenizer, and with labels if it has some.
func (n Network) Folder(output, value string, labels ...string) Folder {
	n.Output(output, value)
	config := map[string]any{"model_type": "bert", "max_position_embeddings": 512, "architectures": []string{"BertModel"}}
	if labels != nil {
		config["id2label"] = maps.Collect(slices.All(labels))
		config["architectures"] = []string{"BertForSequenceClassification"}
	}
	configFile, _ := json.Marshal(config) // it has only texts and numbers
	return Folder{
		"onnx/model.onnx":       n.Bytes(),
		"config.json":           configFile,
		"tokenizer.json":        []byte(tokenizerFile),
		"tokenizer_config.json": fmt.Appendf(nil, `{"model_max_length": %d}`, MaxTokens),
	}
}

// Embedder takes the mean of the tokens, and scales it to length 1. It has the prompt "query".
func Embedder() Folder {
	n := NewNetwork()
	return n.Folder("last_hidden_state", n.States).
		With("modules.json", `[
			{"path": "", "type": "sentence_transformers.models.Transformer"},
			{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
			{"path": "2_Normalize", "type": "sentence_transformers.models.Normalize"}]`).
		With("1_Pooling/config.json", `{"word_embedding_dimension": 2, "pooling_mode_mean_tokens": true}`).
		With("config_sentence_transformers.json", `{"prompts": {"query": "query "}}`)
}

// Classifier has the sum of the tokens as the logits of "feline" and "canine".
func Classifier() Folder {
	n := NewNetwork()
	return n.Folder("logits", n.Sum(n.States, n.Mask), "feline", "canine")
}

// Reranker has as its logit the product of the sums of the query's tokens and of the document's, over 9.
func Reranker() Folder {
	n := NewNetwork()
	query := n.Sum(n.States, n.Op("Sub", nil, n.Mask, n.Types))
	products := n.Op("Mul", nil, query, n.Sum(n.States, n.Types))
	return n.Folder("logits", n.Op("MatMul", nil, products, n.Constant(tensor.Of([]float32{1. / 9, 1. / 9}, 2, 1))), "LABEL_0")
}

// Tagger labels "cat" B-PET and "##s" I-PET, and the rest O. Its logits are 2 for that label and 0 for the others.
func Tagger() Folder {
	n := NewNetwork()
	logits := make([]float32, 9*3)
	for id, label := range []int{0, 0, 0, 0, 1, 2, 0, 0, 0} {
		logits[id*3+label] = 2
	}
	folder := n.Folder("logits", n.Op("Gather", nil, n.Constant(tensor.Of(logits, 9, 3)), "input_ids"))
	return folder.With("config.json", `{"architectures": ["BertForTokenClassification"], "id2label": {"0": "O", "1": "B-PET", "2": "I-PET"}}`)
}
