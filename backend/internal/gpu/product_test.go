package gpu_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

var (
	nan      = float32(math.NaN())
	infinity = float32(math.Inf(1))
	relu     = operator.Relu{}.Activation()
	gelu     = operator.Gelu{}.Activation()
)

func layer(name string, op operator.FC, m, n, k int) example {
	w := other(k, n)
	if op.TransposeW {
		w = other(n, k)
	}
	return example{
		name: fmt.Sprintf("%s %dx%dx%d", name, m, n, k), op: op, in: inputs{random(m, k), w, random(n), random(m, n)},
		gradient: op.Activation == operator.Activation{},
	}
}

func productExamples() []example {
	examples := []example{
		layer("clamp", operator.FC{Activation: operator.Clamp{Min: -1, Max: 2}.Activation()}, 20, 70, 9),
		layer("curve", operator.FC{Activation: gelu}, 20, 70, 9),
		layer("curve after parts", operator.FC{Activation: gelu}, 2, 5, 1100),
		layer("no depth", operator.FC{}, 3, 4, 0),
		layer("no rows", operator.FC{}, 0, 4, 3),
		{name: "flattened", op: operator.FC{Flatten: true}, in: inputs{random(2, 3, 4), random(12, 5)}, gradient: true},
		{name: "narrow weights", op: operator.FC{}, in: inputs{random(2, 9, 40), as(tensor.Float16, random(40, 70)), random(70)}, mixed: true},
		{name: "narrow weights, one row", op: operator.FC{TransposeW: true}, in: inputs{random(40), as(tensor.Float16, random(70, 40))}, mixed: true},
		{name: "infinities stay in their row", op: operator.FC{Activation: relu}, in: inputs{
			mapped(random(19, 5), func(i int, v float32) float32 { return v + map[int]float32{0: infinity, 94: nan}[i] }), random(5, 19),
		}},
		{name: "batches broadcast", op: operator.MatMul{Scale: 0.5}, in: inputs{random(2, 1, 3, 18, 5), random(4, 3, 5, 7)}},
		{name: "batch of one matrix", op: operator.MatMul{}, in: inputs{random(2, 3, 5), random(1, 1, 5, 7)}},
		{name: "batch in parts", op: operator.MatMul{}, in: inputs{random(2, 2, 1030), random(2, 1030, 3)}},
		{name: "both transposed", op: operator.MatMul{TransposeA: true, TransposeB: true}, in: inputs{random(2, 21, 70), random(67, 21)}},
		{name: "thin and transposed", op: operator.MatMul{TransposeA: true}, in: inputs{random(2, 9, 3), random(2, 9, 1)}},
		{name: "vector by matrices", op: operator.MatMul{TransposeA: true}, in: inputs{random(6), random(2, 6, 5)}},
		{name: "matrices by vector", op: operator.MatMul{TransposeB: true}, in: inputs{random(2, 20, 6), random(6)}},
		{name: "vector by vector", op: operator.MatMul{}, in: inputs{random(6), other(6)}},
	}
	for _, s := range [][3]int{{1, 1, 1}, {1, 36, 132}, {5, 33, 131}, {17, 64, 16}, {65, 63, 17}, {250, 241, 18}, {390, 3, 2}, {18, 7, 1030}} {
		examples = append(examples, layer("plain", operator.FC{}, s[0], s[1], s[2]), layer("transposed", operator.FC{TransposeW: true}, s[0], s[1], s[2]))
	}
	return examples
}

func TestProducts(t *testing.T) { check(t, productExamples(), "own", "gpu") }

// It needs one program, so it runs wherever there is a device.
func TestOneLayer(t *testing.T) {
	checkOn(t, onDevice(t, open(t, "own")), []example{layer("relu", operator.FC{Activation: relu}, 65, 63, 17)})
}

func TestCodedWeights(t *testing.T) {
	bytes := func(count int) *tensor.Tensor {
		return as(tensor.Uint8, mapped(random(count), func(_ int, v float32) float32 { return 128 + 127*v }))
	}
	const n, k, blocks = 37, 70, 3
	scales := mapped(random(n*blocks), func(i int, _ float32) float32 { return float32(1+i%4) / 64 }) // the weights are exact in float16
	var examples []example
	for _, m := range []int{1, 3, 20} {
		for bits, zeros := range map[int]*tensor.Tensor{2: nil, 4: bytes(n * 2), 8: as(tensor.Float32, bytes(n*blocks))} {
			examples = append(examples, example{
				name: fmt.Sprintf("%d rows, %d bits", m, bits), op: quant.MatMulNBits{K: k, N: n, Bits: bits, BlockSize: 32},
				in: inputs{random(m, k), bytes(n * blocks * 4 * bits), scales, zeros, nil, random(n)},
			})
		}
	}
	check(t, examples, "own", "gpu")
}

func TestConvolutions(t *testing.T) {
	type window = operator.Window
	padded := window{Pads: []int{1, 1, 1, 1}}
	uneven := window{Strides: []int{2, 3}, Dilations: []int{2, 1}, Pads: []int{2, 0, 1, 3}}
	conv := func(name string, w window, group int, x, weight *tensor.Tensor) example {
		return example{name: name, op: operator.Conv{Window: w, Group: group}, in: inputs{x, weight, random(weight.Dims()[0])}, gradient: true}
	}
	check(t, []example{
		conv("padded", padded, 1, random(2, 5, 9, 8), random(7, 5, 3, 3)),
		conv("uneven", uneven, 1, random(2, 6, 11, 10), random(9, 6, 3, 2)),
		conv("grouped", uneven, 2, random(2, 10, 9, 8), random(12, 5, 2, 3)),
		conv("depthwise", padded, 6, random(2, 6, 19, 8), random(6, 1, 3, 3)),
		conv("thin groups", uneven, 3, random(2, 6, 9, 8), random(9, 2, 3, 2)),
		conv("one axis", window{Strides: []int{2}, AutoPad: "SAME_LOWER"}, 1, random(1, 5, 21), random(6, 5, 4)),
		conv("pointwise", window{}, 2, random(1, 10, 5, 7), random(12, 5, 1, 1)),
		conv("pointwise on small images", window{}, 1, random(3, 5, 5, 7), random(6, 5, 1, 1)),
		conv("pointwise on large images", window{}, 2, random(2, 10, 23, 23), random(12, 5, 1, 1)),
		conv("pointwise but padded", window{Pads: []int{0, 0, 1, 0}}, 1, random(1, 5, 4, 4), random(6, 5, 1, 1)),
		conv("deep", padded, 1, random(1, 120, 3, 3), random(5, 120, 3, 3)),
		conv("large tiles of patches", window{}, 1, random(2, 1, 17, 16), random(125, 1, 2, 1)),
		conv("large tiles of readers", window{}, 1, random(2, 125, 16, 16), random(1, 125, 2, 1)),
		conv("large tiles of weights", window{}, 1, random(1, 125, 3, 2), random(250, 125, 2, 1)),
		conv("no images", padded, 1, random(0, 5, 4, 4), random(6, 5, 3, 3)),
		{name: "epilogue", op: operator.Conv{Window: padded, Activation: relu}, in: inputs{random(2, 3, 6, 6), random(5, 3, 3, 3), random(5), random(2, 5, 6, 6)}},
		{name: "depthwise epilogue", op: operator.Conv{Group: 3, Activation: gelu}, in: inputs{random(2, 3, 6, 6), random(3, 1, 3, 3), nil, random(2, 3, 4, 4)}},
		{name: "residual", op: operator.Conv{}, in: inputs{random(2, 3, 6, 6), random(5, 3, 3, 3), nil, random(2, 5, 4, 4)}, gradient: true},
		{name: "transposed", op: operator.ConvTranspose{Window: uneven, Group: 2, OutputPadding: []int{1, 2}, Activation: relu},
			in: inputs{random(2, 6, 5, 4), random(6, 5, 3, 2), random(10)}},
		{name: "transposed and thin", op: operator.ConvTranspose{Window: window{Strides: []int{2, 2}}, OutputShape: []int{10, 8}},
			in: inputs{random(1, 6, 5, 4), random(6, 2, 3, 3)}},
		{name: "volume", op: operator.Conv{}, in: inputs{random(1, 2, 3, 3, 3), random(2, 2, 2, 2, 2)}, declined: true},
	}, "own", "gpu")
}

func TestPools(t *testing.T) {
	w := operator.Window{Kernel: []int{3, 2}, Strides: []int{2, 1}, Dilations: []int{1, 2}, Pads: []int{1, 0, 1, 1}}
	ties := mapped(random(1, 2, 8, 7), func(_ int, v float32) float32 { return float32(int(2 * v)) })
	check(t, []example{
		{name: "max", op: operator.MaxPool{Window: w, Ceil: true}, in: inputs{random(2, 5, 8, 7)}, gradient: true},
		{name: "max of ties", op: operator.MaxPool{Window: w}, in: inputs{ties}, gradient: true},
		{name: "max of NaN", op: operator.MaxPool{Window: operator.Window{Kernel: []int{2}}}, in: inputs{tensor.Of([]float32{1, nan, 2, -infinity, -infinity}, 1, 1, 5)}},
		{name: "indices by column", op: operator.MaxPool{Window: w, ColumnMajor: true}, in: inputs{random(1, 1, 8, 7)}, declined: true},
		{name: "average", op: operator.AveragePool{Window: w}, in: inputs{random(2, 5, 8, 7)}, gradient: true},
		{name: "average with padding", op: operator.AveragePool{Window: w, Ceil: true, CountPadding: true}, in: inputs{random(2, 5, 8, 7)}, gradient: true},
	}, "own")
}

func TestResize(t *testing.T) {
	x, none := random(2, 3, 5, 7), (*tensor.Tensor)(nil)
	check(t, []example{
		{name: "nearest", op: operator.Resize{}, in: inputs{x, none, tensor.Vector[float32](1, 1, 2, 0.6)}},
		{name: "linear, with a long table", op: operator.Resize{Mode: "linear"}, in: inputs{x, none, none, ints(2, 3, 4, 130)}},
		{name: "cubic", op: operator.Resize{Mode: "cubic", CubicA: -0.75, Antialias: true}, in: inputs{x, none, none, ints(2, 2, 3, 9)}},
		{name: "crop", op: operator.Resize{Mode: "linear", Coordinates: "tf_crop_and_resize", Axes: []int{2, 3}, Extrapolation: 10},
			in: inputs{x, tensor.Vector[float32](0.4, -0.3, 1.2, 0.8), none, ints(4, 5)}},
		{name: "same size", op: operator.Resize{}, in: inputs{x, none, none, ints(2, 3, 5, 7)}},
	}, "own")
}
