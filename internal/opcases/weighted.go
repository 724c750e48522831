package opcases

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/operator/moe"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// Weighted returns cases of which a backend keeps hundreds of kilobytes, if all inputs but the first are constants.
func Weighted() []Case {
	const entries = 20_000
	codes, weights := []uint8{3, 250, 128, 0, 77, 255, 19}, []int8{-128, 5, 127, 99, -31, 0, 64}
	same, text := operator.Window{Pads: []int{1, 1, 1, 1}}, cycle([]string{"a"}, 3)
	keys, words, grams := make([]int64, entries), make([]string, entries), make([]operator.NGram, entries)
	leaves := ml.TreeEnsemble{Features: 1, Targets: 1, Nodes: make([]ml.Node, entries)}
	for i := range entries {
		keys[i], words[i] = int64(i), fmt.Sprint("Word", i)
		grams[i] = operator.NGram{Tokens: keys[i : i+1]}
		leaves.Nodes[i].Test = ml.Leaf
		leaves.Roots = append(leaves.Roots, int32(i))
		leaves.Votes = append(leaves.Votes, ml.Vote{Node: int32(i), Weight: 1})
	}
	chosen := Input{Value: tensor.Of([]int64{3, 1}, 1, 2)}
	pattern := strings.Repeat("a{1000}b{1000}", 5)
	recurrent := func(op operator.Operator, gates int) Case {
		return of(op, signed(2, 1, 256), signed(1, 256*gates, 256), signed(1, 256*gates, 256))
	}
	return []Case{
		of(operator.Add{}, signed(1), signed(1<<17)),
		of(operator.FC{}, signed(1, 2), signed(2, 1<<16), signed(1<<16)),
		of(operator.Conv{}, signed(1, 512, 4, 4), signed(256, 512, 1, 1)),
		of(operator.Conv{}, signed(1, 8192, 4, 4), signed(24, 8192, 1, 1)),
		of(operator.Conv{Window: same}, signed(1, 64, 56, 56), signed(64, 64, 3, 3)),
		of(operator.Conv{Window: same, Group: 1 << 14}, signed(1, 1<<14, 3, 3), signed(1<<14, 1, 3, 3)),
		recurrent(operator.RNN{}, 1), recurrent(operator.GRU{}, 3), recurrent(operator.LSTM{}, 4),
		of(quant.MatMulInteger{}, cycle(codes, 5, 1024), cycle(weights, 1024, 512)),
		of(quant.ConvInteger{}, cycle(codes, 1, 256, 5, 6), cycle(weights, 256, 256, 3, 3)),
		of(quant.ConvInteger{Group: 1 << 14}, cycle(codes, 1, 1<<14, 3, 3), cycle(weights, 1<<14, 1, 3, 3)),
		of(quant.MatMulNBits{K: 1024, N: 1024, Bits: 4, BlockSize: 32}, signed(3, 1024), cycle(codes, 1024, 32, 16), positive(1024, 32)),
		of(moe.ExpertMatMul{}, signed(1, 1, 256), signed(4, 256, 256), chosen),
		of(moe.ExpertMatMulNBits{Bits: 4, BlockSize: 32}, signed(1, 1, 1024), cycle(codes, 4, 256, 512), positive(4, 256, 32), cycle(codes, 4, 256, 16), chosen),
		of(leaves, signed(1, 1)),
		of(ml.Lookup{Keys: tensor.Vector(keys...)}, list(1)),
		of(operator.NGramCount{Grams: grams, Columns: 1}, list(1)),
		of(operator.StringNormalizer{StopWords: words, Case: "NONE"}, text),
		of(operator.RegexFullMatch{Pattern: pattern}, text),
		of(operator.Tokenizer{Pattern: pattern, MinLength: 1}, text),
	}
}
