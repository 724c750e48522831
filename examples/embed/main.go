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

// embed returns a vector of length 1 for each sentence. Each runs alone: a new length costs Tenon
// little, and in a batch a dynamically quantised encoder would let one sentence move the others.
func embed(ctx context.Context, modelPath, tokenizerPath string, sentences []string) ([][]float64, error) {
	words, err := pretrained.FromFile(tokenizerPath)
	if err != nil {
		return nil, err
	}
	words.WithPadding(nil) // the file may ask for a fixed length
	model, err := tenon.Open(modelPath)
	if err != nil {
		return nil, err
	}
	defer model.Close()

	vectors := make([][]float64, len(sentences))
	for i, sentence := range sentences {
		encoding, err := words.EncodeSingle(sentence, true)
		if err != nil {
			return nil, err
		}
		out, err := model.Run(ctx, inputsOf(model, encoding.Ids))
		if err != nil {
			return nil, err
		}
		hidden, err := tensor.Data[float32](out["last_hidden_state"])
		if err != nil {
			return nil, err
		}
		vectors[i] = pool(hidden, len(hidden)/len(encoding.Ids))
	}
	return vectors, nil
}

func inputsOf(model *tenon.Model, tokens []int) tenon.Values {
	ids := make([]int64, len(tokens))
	for i, id := range tokens {
		ids[i] = int64(id)
	}
	in := tenon.Values{
		"input_ids":      tensor.Of(ids, 1, len(ids)),
		"attention_mask": tensor.Of(slices.Repeat([]int64{1}, len(ids)), 1, len(ids)),
	}
	if slices.ContainsFunc(model.Inputs(), func(p tenon.Port) bool { return p.Name == "token_type_ids" }) {
		in["token_type_ids"] = tensor.New(tensor.Int64, 1, len(ids))
	}
	return in
}

// pool returns the direction of the mean of the tokens.
func pool(hidden []float32, width int) []float64 {
	vector := make([]float64, width)
	for i, x := range hidden {
		vector[i%width] += float64(x)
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
