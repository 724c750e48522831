package opcases

import (
	"math"
	"slices"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/moe"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

var relu, gelu = operator.Relu{}.Activation(), operator.Gelu{}.Activation()

func products() []Case {
	return slices.Concat([]Case{
		of(operator.FC{}, signed(1, 67), signed(67, 35), signed(35)), of(operator.FC{}, signed(37, 19), signed(19, 70)),
		of(operator.FC{TransposeW: true}, signed(2, 3, 17), signed(5, 17), signed(5)),
		of(operator.FC{Flatten: true, Activation: relu}, signed(3, 2, 5), signed(10, 1), signed(1)),
		of(operator.FC{Activation: gelu}, signed(9, 32), signed(32, 16), signed(16), signed(9, 16)),
		of(operator.MatMul{TransposeA: true, Scale: 0.5}, signed(2, 9, 5), signed(2, 9, 17)),
		of(operator.MatMul{TransposeB: true}, signed(7, 33), signed(18, 33)),
		of(operator.MatMul{TransposeA: true, TransposeB: true}, signed(3, 4), signed(2, 5, 3)),
		of(operator.Det{}, signed(2, 3, 3)),
		of(operator.Inverse{}, bounded(signed(2, 3, 3))),
	}, each(operators{operator.MatMul{}}, inputs{
		{signed(1, 1), signed(1, 1)}, {signed(1, 67), signed(67, 35)}, {signed(67, 19), signed(19, 35)}, {signed(3, 0), signed(0, 5)},
		{signed(2, 1, 5, 9), signed(3, 9, 7)}, {signed(2, 3, 17), signed(17, 4)}, {signed(9), signed(2, 9, 5)}, {signed(5, 9), signed(9)},
	}))
}

func windows() []Case {
	type w = operator.Window
	same, image := w{Pads: []int{1, 1, 1, 1}}, signed(2, 3, 7, 9)
	uneven := w{Strides: []int{2, 1}, Dilations: []int{1, 2}, Pads: []int{0, 2, 1, 1}}
	cases := []Case{
		of(operator.Conv{Window: same}, image, signed(5, 3, 3, 3), signed(5)),
		of(operator.Conv{Window: same, Activation: relu}, signed(1, 16, 6, 5), signed(17, 16, 3, 3), signed(17), signed(1, 17, 6, 5)),
		of(operator.Conv{}, signed(2, 19, 3, 5), signed(35, 19, 1, 1)),
		of(operator.Conv{Window: w{Strides: []int{2, 2}}}, signed(1, 8, 5, 6), signed(4, 8, 1, 1), signed(4)),
		of(operator.Conv{Window: uneven, Group: 2}, signed(2, 4, 6, 7), signed(6, 2, 3, 2), signed(6)),
		of(operator.Conv{Window: same, Group: 19}, signed(2, 19, 5, 6), signed(19, 1, 3, 3), signed(19)),
		of(operator.Conv{Window: w{Strides: []int{2, 2}, AutoPad: "SAME_LOWER"}, Group: 3}, image, signed(6, 1, 5, 4)),
		of(operator.Conv{Window: w{Pads: []int{2, 0}}}, signed(2, 3, 19), signed(4, 3, 3), signed(4)),
		of(operator.Conv{}, signed(1, 2, 4, 3, 5), signed(3, 2, 2, 3, 2)),
		of(operator.ConvTranspose{Window: w{Strides: []int{2, 2}}}, signed(2, 3, 4, 5), signed(3, 5, 2, 2), signed(5)),
		of(operator.ConvTranspose{Window: uneven, Group: 2, OutputPadding: []int{1, 0}}, signed(1, 4, 3, 5), signed(4, 3, 3, 2)),
		of(operator.ConvTranspose{Activation: relu}, signed(2, 3, 9), signed(3, 2, 3), signed(2)),
		of(operator.ConvTranspose{Window: w{Strides: []int{2, 1}}}, signed(1, 5, 3, 2), signed(5, 17, 2, 3), signed(17)),
		of(operator.AveragePool{Window: w{Kernel: []int{1, 41}}}, cycle([]float64{1}, 1, 17, 1, 42)),
		of(operator.GlobalAveragePool{}, cycle([]float64{1}, 1, 2, 47)),
		of(operator.MaxUnpool{Window: w{Kernel: []int{2}, Strides: []int{2}}}, signed(1, 2, 3), cycle([]int64{1, 2, 5, 6, 9, 11}, 1, 2, 3)),
		of(operator.Col2Im{}, signed(2, 8, 6), list(3, 4), list(2, 2)),
		of(operator.DeformConv{}, signed(1, 2, 4, 5), signed(3, 2, 2, 2), bounded(signed(1, 8, 3, 4)), signed(3), positive(1, 4, 3, 4)),
		of(operator.GridSample{}, image, bounded(signed(2, 4, 5, 2))),
		of(operator.GridSample{Mode: operator.SampleCubic, Outside: operator.PadEdge, AlignCorners: true}, image, bounded(signed(2, 4, 5, 2))),
		of(operator.AffineGrid{}, signed(2, 2, 3), list(2, 1, 3, 5)),
		of(operator.RoiAlign{Height: 2, Width: 3, Samples: 2, Scale: 1}, image, cycle([]float64{0.5, 1, 6, 5.5}, 2, 4), list(1, 0)),
		of(operator.CropAndResize{Extrapolation: 2}, image, cycle([]float64{0.125, 0, 1.25, 0.75}, 2, 4), list(1, 0), list(3, 4)),
		of(operator.CropAndResize{Nearest: true}, image, cycle([]float64{1, 0.125, 0.25, 1}, 1, 4), list(1), list(1, 5)),
		of(operator.MaxRoiPool{Height: 2, Width: 2, Scale: 1}, image, cycle([]float64{1, 0, 1, 6, 5}, 1, 5)),
	}
	for _, pool := range []struct {
		window w
		x      Input
		ceil   bool
	}{
		{w{Kernel: []int{2, 2}, Strides: []int{2, 2}}, signed(1, 19, 4, 6), false},
		{w{Kernel: []int{3, 3}, Strides: []int{2, 2}, Pads: same.Pads}, signed(2, 3, 6, 9), true},
		{w{Kernel: []int{1280, 1280}, Strides: []int{1280, 1280}, Pads: []int{0, 1, 0, 2}}, signed(1, 9, 3, 4), true},
		{w{Kernel: []int{2}, Dilations: []int{2}}, signed(2, 3, 19), false},
		{w{Kernel: []int{2, 1, 3}, AutoPad: "SAME_UPPER"}, signed(1, 2, 3, 4, 5), false},
	} {
		cases = append(cases, each(operators{
			operator.MaxPool{Window: pool.window, Ceil: pool.ceil}, operator.LpPool{Window: pool.window, Ceil: pool.ceil, P: 2},
			operator.AveragePool{Window: pool.window, Ceil: pool.ceil}, operator.AveragePool{Window: pool.window, Ceil: pool.ceil, CountPadding: true},
		}, inputs{{pool.x}})...)
	}
	return append(cases, each(operators{operator.GlobalAveragePool{}, operator.GlobalMaxPool{}, operator.GlobalLpPool{P: 2}},
		inputs{{image}, {signed(1, 19, 1)}})...)
}

func norms() []Case {
	const epsilon = 1e-5
	rows, image, channels := signed(2, 3, 37), signed(2, 6, 3, 5), signed(6)
	return slices.Concat(
		each(operators{operator.LayerNorm{Axis: -1, Epsilon: epsilon}, operator.RMSNorm{Axis: -1, Epsilon: epsilon}}, inputs{
			{rows, signed(37), signed(37)}, {rows, signed(37), absent, rows}, {between(9, 11, 2, 301), signed(301)}, {signed(5, 3)},
		}),
		each(operators{operator.LayerNorm{Axis: 1, Epsilon: epsilon}}, inputs{{signed(2, 3, 5), signed(3, 5), signed(3, 5)}}),
		each(operators{operator.BatchNorm{Epsilon: epsilon}, operator.BatchNorm{Epsilon: epsilon, Momentum: 0.9, Training: true}}, inputs{
			{image, channels, channels, channels, positive(6)}, {signed(5, 6), channels, channels, channels, positive(6)},
		}),
		each(operators{
			operator.GroupNorm{Epsilon: epsilon}, operator.GroupNorm{Groups: 2, Epsilon: epsilon}, operator.GroupNorm{Groups: 3, Epsilon: epsilon, Activation: relu},
		}, inputs{{image, channels, channels}}),
		each(operators{operator.LRN{Size: 3, Alpha: 0.5, Beta: 0.75, Bias: 1}}, inputs{{image}}),
	)
}

func sequences() []Case {
	x, state, lengths := signed(4, 3, 5), signed(2, 3, 6), Input{Value: tensor.Vector[int32](4, 1, 3)}
	both := operator.Recurrence{Direction: operator.Bidirectional}
	oneWay := func(gates int) []Input { return []Input{x, signed(1, 6*gates, 5), signed(1, 6*gates, 6)} }
	twoWay := func(gates int, more ...Input) []Input {
		return append([]Input{x, signed(2, 6*gates, 5), signed(2, 6*gates, 6), signed(2, 12*gates), lengths, state}, more...)
	}
	return []Case{
		of(operator.Attention{Heads: 2, KVHeads: 2}, signed(2, 5, 16), signed(2, 7, 16), signed(2, 7, 16)),
		of(operator.Attention{Causal: true}, signed(1, 4, 19, 8), signed(1, 2, 19, 8), signed(1, 2, 19, 6)),
		of(operator.Attention{Scale: 0.5}, signed(2, 2, 3, 5), signed(2, 2, 37, 5), signed(2, 2, 37, 5), cycle([]float64{0, math.Inf(-1), -1}, 2, 1, 1, 37)),
		of(operator.Attention{Replacing: -2, MaskedIsNaN: true, ClearsNaN: true},
			signed(1, 2, 5, 4), signed(1, 2, 7, 4), signed(1, 2, 7, 4), cycle([]float64{0, -3, -1, math.Inf(-1)}, 5, 7)),
		of(operator.Attention{Softcap: 2}, signed(1, 1, 3, 4), signed(1, 1, 5, 4), signed(1, 1, 5, 4), signed(3, 5)),
		of(operator.Attention{Heads: 4, KVHeads: 2, Causal: true},
			signed(1, 1, 64), signed(1, 1, 32), signed(1, 1, 32), absent, signed(1, 2, 9, 16), signed(1, 2, 9, 16)),
		of(operator.SinkAttention{Heads: 4, KVHeads: 2}, signed(2, 5, 16), signed(2, 7, 8), signed(2, 7, 8), signed(5, 7), absent, absent, signed(4)),
		of(operator.RotaryEmbedding{Heads: 2}, signed(2, 3, 16), signed(2, 3, 4), signed(2, 3, 4)),
		of(operator.RotaryEmbedding{Size: 4, Interleaved: true}, signed(2, 3, 5, 6), signed(1, 5, 2), signed(1, 5, 2)),
		of(operator.LinearAttention{Heads: 2, KVHeads: 1}, signed(2, 3, 8), signed(2, 3, 4), signed(2, 3, 5), absent,
			bounded(between(-1, 0, 2, 3, 1)), bounded(between(0, 1, 2, 3, 1))),
		of(operator.WriteCache{}, signed(2, 2, 5, 3), signed(2, 2, 2, 3), list(1, 4), list(6)),
		of(operator.WriteCache{Appends: true}, signed(3, 1, 1, 4), signed(1, 1, 2, 4), list(3), list(5)),
		of(operator.RNN{}, oneWay(1)...), of(operator.RNN{Recurrence: both}, twoWay(1)...),
		of(operator.GRU{}, oneWay(3)...), of(operator.GRU{Recurrence: both, LinearBeforeReset: true}, twoWay(3)...),
		of(operator.LSTM{}, oneWay(4)...), of(operator.LSTM{Recurrence: both}, twoWay(4, state, signed(2, 18))...),
	}
}

func signals() []Case {
	return []Case{
		of(operator.DFT{}, signed(2, 16, 2)), of(operator.DFT{OneSided: true}, signed(2, 7, 1)), of(operator.DFT{Inverse: true}, signed(1, 6, 2), index(9)),
		of(operator.STFT{OneSided: true}, signed(2, 37, 1), index(5), positive(8)),
		of(operator.CosineWindow{Terms: []float64{0.5, -0.5}}, index(9)),
		of(operator.MelWeightMatrix{}, index(4), index(32), index(8000), between(100, 100), between(3000, 3000)),
	}
}

func quantised() (cases []Case) {
	codes := []uint8{3, 250, 128, 0, 77, 255, 19}
	weights := []int8{-128, 5, 127, -31, 0, 64}
	for _, zero := range []Input{cycle(codes, 5), cycle(weights, 5)} {
		rows, to := quant.Granularity{Axis: 1}, zero.Value.DType()
		x, _ := tensor.Cast(cycle(codes, 3, 5, 7).Value, to)
		cases = append(cases,
			of(quant.QuantizeLinear{Granularity: rows, To: to}, between(-9, 9, 3, 5, 7), bounded(between(0.125, 0.125, 5)), zero),
			of(quant.QuantizeLinear{To: to}, between(-40, 40, 67), bounded(between(0.25, 0.25))),
			of(quant.DequantizeLinear{Granularity: rows}, Input{Value: x}, positive(5), zero),
			of(quant.DequantizeLinear{}, Input{Value: x}, positive()))
	}
	chosen := Input{Value: tensor.Of([]int64{2, 0, 1, 2, 2, 1}, 3, 2)}
	return append(cases,
		of(moe.ExpertMatMul{}, signed(3, 1, 7), signed(3, 19, 7), chosen, signed(3, 19)),
		of(moe.ExpertMatMulNBits{Bits: 4, BlockSize: 32}, signed(3, 2, 64), cycle(codes, 3, 19, 32), between(0.1, 0.2, 3, 19, 2), absent, chosen),
		of(quant.DynamicQuantizeLinear{}, signed(3, 19)),
		of(quant.MatMulInteger{}, cycle(codes, 5, 37), cycle(weights, 37, 19), cycle(codes)),
		of(quant.ConvInteger{}, cycle(codes, 1, 3, 5, 6), cycle(weights, 4, 3, 2, 3), cycle(codes)),
		of(quant.MatMulNBits{K: 64, N: 19, Bits: 4, BlockSize: 32}, signed(3, 64), cycle(codes, 19, 2, 16), between(0.1, 0.2, 19, 2)))
}
