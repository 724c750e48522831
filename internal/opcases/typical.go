package opcases

import "github.com/tenon/tenon/operator"

// Typical returns cases with dims that real models have.
func Typical() []Case {
	same := operator.Window{Pads: []int{1, 1, 1, 1}}
	halving := operator.Window{Kernel: []int{3, 3}, Strides: []int{2, 2}, Pads: same.Pads}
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
	}
}
