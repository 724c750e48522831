package opcases

import (
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Typical returns cases with dims that real models have.
func Typical() []Case {
	same := operator.Window{Pads: []int{1, 1, 1, 1}}
	halving := operator.Window{Kernel: []int{3, 3}, Strides: []int{2, 2}, Pads: same.Pads}
	tokens := make([]int64, 512)
	for i := range tokens {
		tokens[i] = int64(i * 7919 % 8000)
	}
	recurrent := func(op operator.Operator, gates int) Case {
		const bound = 1.0 / 16 // larger weights make the layer chaotic
		return of(op, signed(64, 16, 128), between(-bound, bound, 1, 256*gates, 128), between(-bound, bound, 1, 256*gates, 256))
	}
	return []Case{
		of(operator.FC{}, signed(1, 4096), signed(4096, 4096)),
		of(operator.FC{}, signed(128, 768), signed(768, 3072)),
		of(operator.MatMul{}, signed(512, 512), signed(512, 512)),
		of(operator.MatMul{}, signed(12, 128, 64), signed(12, 64, 128)),
		of(operator.Conv{Window: same}, signed(1, 64, 56, 56), signed(64, 64, 3, 3)),
		of(operator.Conv{}, signed(1, 256, 28, 28), signed(128, 256, 1, 1)),
		of(operator.Conv{Window: same, Group: 144}, signed(1, 144, 56, 56), signed(144, 1, 3, 3)),
		of(operator.MaxPool{Window: halving}, signed(1, 64, 112, 112)),
		of(operator.AveragePool{Window: halving}, signed(1, 64, 112, 112)),
		of(operator.Attention{Heads: 12, KVHeads: 12}, signed(1, 128, 768), signed(1, 128, 768), signed(1, 128, 768)),
		of(operator.LayerNorm{Axis: -1, Epsilon: 1e-5}, signed(128, 768), signed(768), signed(768)),
		of(operator.RMSNorm{Axis: -1, Epsilon: 1e-5}, signed(128, 768), signed(768)),
		of(operator.ConvTranspose{Window: operator.Window{Strides: []int{2, 2}}}, signed(1, 128, 28, 28), signed(128, 64, 2, 2)),
		of(operator.BatchNorm{Training: true}, signed(8, 64, 56, 56), signed(64), signed(64), signed(64), positive(64)),
		recurrent(operator.RNN{}, 1), recurrent(operator.GRU{}, 3), recurrent(operator.LSTM{}, 4),
		of(operator.Gather{}, signed(8000, 384), list(tokens...)),
		of(operator.CrossEntropy{}, signed(512, 8000), list(tokens...)),
		of(operator.Dropout{}, signed(512, 512), Input{Value: tensor.Scalar(0.1)}),
		of(operator.Expand{}, signed(512), list(512, 512)), of(operator.Tile{}, signed(128, 256), list(4, 2)),
		of(operator.Slice{}, signed(512, 1024), list(0), list(512), list(1)),
	}
}
