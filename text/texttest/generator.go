package texttest

import (
	"encoding/json"
	"fmt"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// ContextLength is the most tokens that [Generator] takes.
const ContextLength = 256

// alphabet is the number of a generator's tokens.
const alphabet = 128

// Generator is a decoder with a KV cache that recites the alphabet. A token is an ASCII character, with its code as
// the id, but for the special tokens <end> (0) and <turn> (1).
//
// The logit of the next letter is 4; after z that is <end>, and after what is no letter, a. To each token's logit is
// added its share of the text so far. Its template writes <turn>ROLE:CONTENT<end> for a message, and then <turn>w.
func Generator() Folder {
	b := onnxtest.New(23)
	oneHot, head := make([]float32, alphabet*alphabet), make([]float32, 2*alphabet*alphabet)
	for id := range alphabet {
		oneHot[id*alphabet+id] = 1
		head[id*alphabet+successor(id)] = 4
		head[(alphabet+id)*alphabet+id] = 1
	}
	headAxis := b.Constant(tensor.Vector[int64](1))
	tokens := b.Op("Gather", nil, b.Constant(tensor.Of(oneHot, alphabet, alphabet)), b.Input("input_ids", tensor.Int64, "batch", "sequence"))
	x := b.Op("Unsqueeze", nil, tokens, headAxis)
	past := func(kind string) string {
		return b.Input("past_key_values.0."+kind, tensor.Float32, "batch", 1, "past", alphabet)
	}
	indifferent := b.Op("Sub", nil, x, x)
	attention := b.OpN(3, "Attention", onnxtest.Attrs{"is_causal": 1}, indifferent, x, x, "", past("key"), past("value"))
	hidden := b.Op("Concat", onnxtest.Attrs{"axis": 2}, tokens, b.Op("Squeeze", nil, attention[0], headAxis))
	b.Output("logits", b.Op("MatMul", nil, hidden, b.Constant(tensor.Of(head, 2*alphabet, alphabet))))
	b.Output("present.0.key", attention[1])
	b.Output("present.0.value", attention[2])
	return Folder{
		"onnx/model.onnx":       b.Bytes(),
		"config.json":           fmt.Appendf(nil, `{"architectures": ["LlamaForCausalLM"], "max_position_embeddings": %d, "eos_token_id": 0}`, ContextLength),
		"tokenizer.json":        characterTokenizer(),
		"tokenizer_config.json": []byte(`{"eos_token": {"content": "<end>"}}`),
		"chat_template.jinja":   []byte("{% for m in messages %}<turn>{{ m.role }}:{{ m.content | trim }}{{ eos_token }}{% endfor %}<turn>w\n"),
	}
}

func successor(id int) int {
	switch {
	case id == 'z':
		return 0
	case 'a' <= id && id < 'z':
		return id + 1
	}
	return 'a'
}

func characterTokenizer() []byte {
	vocabulary := map[string]int{"<end>": 0, "<turn>": 1}
	for id := 2; id < alphabet; id++ {
		vocabulary[string(rune(id))] = id
	}
	listed, _ := json.Marshal(vocabulary) // it has only texts and numbers
	return fmt.Appendf(nil, `{
		"added_tokens": [{"id": 0, "content": "<end>", "special": true}, {"id": 1, "content": "<turn>", "special": true}],
		"decoder": {"type": "Fuse"},
		"model": {"type": "BPE", "merges": [], "vocab": %s}
	}`, listed)
}
