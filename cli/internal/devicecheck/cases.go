package devicecheck

import "github.com/tenon/tenon/operator"

// largeCase is an operator on random inputs.
type largeCase struct {
	name string
	op   operator.Operator
	in   []input
}

// input has no dims if it is absent.
type input struct {
	dims     []int
	constant bool
}

func fed(dims ...int) input    { return input{dims: dims} }
func weight(dims ...int) input { return input{dims: dims, constant: true} }

func of(name string, op operator.Operator, in ...input) largeCase { return largeCase{name, op, in} }

var (
	relu   = operator.Relu{}.Activation()
	gelu   = operator.Gelu{}.Activation()
	padded = operator.Window{Pads: []int{1, 1, 1, 1}}
)

// largeCases have more tiles of 128 than the largest GPU has units, so that it takes the kernels that real models get.
// Aligned dims reach tensor cores and bulk copies, and odd ones their edges. They are shallow, to spare a slow device.
var largeCases = []largeCase{
	of("aligned", operator.MatMul{}, fed(2304, 192), fed(192, 2560)),
	of("ragged", operator.MatMul{Scale: 0.5}, fed(1701, 75), fed(75, 1603)),
	of("b transposed", operator.MatMul{TransposeB: true}, fed(1672, 136), fed(1608, 136)),
	of("a transposed", operator.MatMul{TransposeA: true}, fed(104, 1672), fed(104, 1608)),
	of("batched", operator.MatMul{TransposeB: true}, fed(16, 12, 128, 64), fed(16, 12, 128, 64)),
	of("with an epilogue", operator.FC{Activation: gelu}, fed(1576, 384), weight(384, 1536), weight(1536), fed(1576, 1536)),
	of("transposed weights", operator.FC{TransposeW: true, Activation: relu}, fed(4096, 200), weight(776, 200), weight(776)),
	of("deep", operator.FC{}, fed(128, 3072), weight(3072, 768), weight(768)),
	of("32 rows", operator.FC{TransposeW: true}, fed(32, 576), weight(4104, 576)),
	of("one row", operator.FC{}, fed(1, 1536), weight(1536, 2056), weight(2056)),

	of("3 by 3", operator.Conv{Window: padded, Activation: relu}, fed(3, 64, 56, 56), weight(128, 64, 3, 3), weight(128), fed(3, 128, 56, 56)),
	of("a stem", operator.Conv{Window: operator.Window{Strides: []int{2, 2}, Pads: []int{3, 3, 3, 3}}}, fed(2, 3, 224, 224), weight(64, 3, 7, 7), weight(64)),
	of("strided and ragged", operator.Conv{Window: operator.Window{Strides: []int{2, 2}, Pads: []int{1, 0, 1, 1}}}, fed(4, 13, 101, 99), weight(250, 13, 3, 3)),
	of("pointwise", operator.Conv{}, fed(8, 128, 28, 28), weight(512, 128, 1, 1), weight(512)),
	of("deep", operator.Conv{Window: padded}, fed(1, 512, 7, 7), weight(512, 512, 3, 3), weight(512)),
	of("depthwise", operator.Conv{Window: padded, Group: 96, Activation: relu}, fed(4, 96, 56, 56), weight(96, 1, 3, 3), weight(96)),
	of("upsampling", operator.ConvTranspose{Window: operator.Window{Strides: []int{2, 2}}}, fed(2, 24, 50, 50), weight(24, 128, 2, 2)),
	of("3 by 3", operator.MaxPool{Window: operator.Window{Kernel: []int{3, 3}, Strides: []int{2, 2}, Pads: []int{1, 1, 1, 1}}}, fed(2, 64, 112, 112)),
	of("small planes", operator.GlobalAveragePool{}, fed(8, 2048, 7, 7)),

	of("masked", operator.Attention{Heads: 12, KVHeads: 12, Scale: 1}, fed(4, 197, 768), fed(4, 197, 768), fed(4, 197, 768), fed(4, 1, 1, 197)),
	of("narrow heads", operator.Attention{Scale: 1}, fed(2, 12, 128, 32), fed(2, 12, 128, 32), fed(2, 12, 128, 32)),
	of("causal", operator.Attention{Causal: true, Scale: 0.5}, fed(1, 8, 520, 128), fed(1, 2, 520, 128), fed(1, 2, 520, 128)),
	of("decoding", operator.Attention{Causal: true, Scale: 1}, fed(4, 9, 1, 64), fed(4, 3, 1, 64), fed(4, 3, 1, 64), input{}, fed(4, 3, 1000, 64), fed(4, 3, 1000, 64)),

	of("many rows", operator.LayerNorm{Axis: -1, Epsilon: 1e-5}, fed(2048, 768), weight(768), weight(768)),
	of("wide rows", operator.RMSNorm{Axis: -1, Epsilon: 1e-5}, fed(70, 8200), weight(8200)),
	of("many rows", operator.Softmax{Axis: -1}, fed(4728, 197)),
	of("wide rows", operator.Softmax{Axis: -1}, fed(8, 50257)),
	of("broadcast", operator.Add{}, fed(8, 197, 768), fed(197, 1)),
	of("many elements", operator.Gelu{}, fed(1<<20+3)),
	of("channels last", operator.Transpose{Perm: []int{0, 2, 3, 1}}, fed(4, 67, 56, 56)),
}
