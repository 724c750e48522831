// Embed says how close sentences are to the first, with a sentence encoder such as all-MiniLM-L6-v2.
//
//	go run ./embed model.onnx tokenizer.json "A cat sits." "A kitten rests." "Rates went up."
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"slices"

	"github.com/sugarme/tokenizer"
	"github.com/sugarme/tokenizer/pretrained"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 5 {
		log.Fatal("usage: embed MODEL TOKENIZER.json SENTENCE SENTENCE...")
	}
	sentences := os.Args[3:]
	vectors, err := embed(context.Background(), os.Args[1], os.Args[2], sentences)
	if err != nil {
		log.Fatal(err)
	}
	for i, sentence := range sentences {
		fmt.Printf("%6.3f  %s\n", dot(vectors[0], vectors[i]), sentence)
	}
}

// embed returns a vector of length 1 for each sentence.
func embed(ctx context.Context, modelPath, tokenizerPath string, sentences []string) ([][]float64, error) {
	words, err := pretrained.FromFile(tokenizerPath)
	if err != nil {
		return nil, err
	}
	ids, mask, length, err := tokenize(words, sentences)
	if err != nil {
		return nil, err
	}
	model, err := tenon.Open(modelPath)
	if err != nil {
		return nil, err
	}
	defer model.Close()

	in := tenon.Values{
		"input_ids":      tensor.Of(ids, len(sentences), length),
		"attention_mask": tensor.Of(mask, len(sentences), length),
	}
	if slices.ContainsFunc(model.Inputs(), func(p tenon.Port) bool { return p.Name == "token_type_ids" }) {
		in["token_type_ids"] = tensor.New(tensor.Int64, len(sentences), length)
	}
	out, err := model.Run(ctx, in)
	if err != nil {
		return nil, err
	}
	hidden, err := tensor.Data[float32](out["last_hidden_state"])
	if err != nil {
		return nil, err
	}
	width, vectors := len(hidden)/len(mask), make([][]float64, len(sentences))
	for i := range vectors {
		vectors[i] = pool(hidden[i*length*width:], mask[i*length:][:length], width)
	}
	return vectors, nil
}

// tokenize pads the sentences to the longest, and not to the file's fixed length: a new length costs Tenon little.
func tokenize(words *tokenizer.Tokenizer, sentences []string) (ids, mask []int64, length int, err error) {
	words.WithPadding(nil)
	tokens := make([][]int, len(sentences))
	for i, sentence := range sentences {
		encoding, err := words.EncodeSingle(sentence, true)
		if err != nil {
			return nil, nil, 0, err
		}
		tokens[i], length = encoding.Ids, max(length, len(encoding.Ids))
	}
	ids, mask = make([]int64, len(tokens)*length), make([]int64, len(tokens)*length)
	for i, row := range tokens {
		for j, id := range row {
			ids[i*length+j], mask[i*length+j] = int64(id), 1
		}
	}
	return ids, mask, length, nil
}

// pool returns the direction of the mean of the tokens that are no padding.
func pool(hidden []float32, mask []int64, width int) []float64 {
	vector := make([]float64, width)
	for token, counts := range mask {
		for j, x := range hidden[token*width:][:width] {
			vector[j] += float64(counts) * float64(x)
		}
	}
	norm := math.Sqrt(dot(vector, vector))
	for j := range vector {
		vector[j] /= norm
	}
	return vector
}

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}
