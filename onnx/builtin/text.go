package builtin

import (
	"math"
	"slices"

	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/tensor"
)

func textImporters() []onnx.Importer {
	return []onnx.Importer{
		onnx.Direct[operator.Tokenizer](domainMicrosoft, "Tokenizer"),
		{Domain: "", Name: "StringNormalizer", Import: func(n *onnx.Node) {
			op := decoded(n, operator.StringNormalizer{})
			n.Ignore("locale")
			n.Emit(op, n.In...)
		}},
		{Domain: "", Name: "TfIdfVectorizer", Import: importTfIdfVectorizer},
		{Domain: domainMicrosoft, Name: "MurmurHash3", Import: func(n *onnx.Node) {
			hashes := n.Apply(operator.MurmurHash3{Seed: uint32(n.Int("seed", 0))}, n.In...)
			if n.Int("positive", 1) != 1 {
				hashes = n.Cast(hashes, tensor.Int32)
			}
			n.Return(hashes)
		}},
	}
}

func importTfIdfVectorizer(n *onnx.Node) {
	const termFrequency, inverseFrequency = 0, 1
	mode, columns, weights := choice(n, "mode", "TF", "IDF", "TFIDF"), n.Ints("ngram_indexes"), n.Floats("weights")
	if len(columns) == 0 || slices.Min(columns) < 0 || slices.Max(columns) >= maxColumns || len(weights) > 0 && len(weights) != len(columns) {
		n.Failf("got %d ngram_indexes and %d weights, want indexes from 0 to %d, and a weight for each or for none",
			len(columns), len(weights), maxColumns-1)
	}
	if !n.Need(1) {
		return
	}
	tokens, pool := n.In[0], n.Int64s("pool_int64s")
	if words := n.Texts("pool_strings"); len(words) > 0 {
		// A word's token is where Lookup finds it: its last place in the pool.
		tokens, pool = n.Apply(ml.Lookup{Keys: tensor.Vector(words...)}, tokens), make([]int64, len(words))
		last := make(map[string]int64, len(words))
		for i, word := range slices.Backward(words) {
			last[word] = max(last[word], int64(i))
			pool[i] = last[word]
		}
	}
	op := operator.NGramCount{Grams: ngrams(n, pool, columns), Columns: slices.Max(columns) + 1, MaxSkip: n.Int("max_skip_count", 0)}
	y := n.Apply(op, tokens)
	if mode == inverseFrequency {
		y = n.Apply(operator.Clamp{Min: float32(math.Inf(-1)), Max: 1}, y)
	}
	if mode != termFrequency && len(weights) > 0 {
		y = n.Apply(operator.Mul{}, y, n.Constant(tensor.Vector(weights...)))
	}
	n.Return(y)
}

// ngrams cuts the pool into n-grams, and keeps those of the wanted lengths.
func ngrams(n *onnx.Node, pool []int64, columns []int) []operator.NGram {
	shortest, longest := n.Int("min_gram_length", 0), n.Int("max_gram_length", 0)
	if shortest < 1 || longest < shortest {
		n.Failf("n-grams have %d to %d tokens, want a range from 1 or more", shortest, longest)
	}
	var grams []operator.NGram
	starts, count := append(n.Ints("ngram_counts"), len(pool)), 0
	for length := 1; length < len(starts); length++ {
		start, end := starts[length-1], starts[length]
		if start < 0 || start > end || end > len(pool) || (end-start)%length != 0 || count+(end-start)/length > len(columns) {
			n.Failf("the %d-grams are tokens %d to %d of a pool of %d, want whole ones that each have one of the %d ngram_indexes",
				length, start, end, len(pool), len(columns))
			return nil
		}
		for tokens := range slices.Chunk(pool[start:end], length) {
			if length >= shortest && length <= longest {
				grams = append(grams, operator.NGram{Tokens: tokens, Column: columns[count]})
			}
			count++
		}
	}
	return grams
}
