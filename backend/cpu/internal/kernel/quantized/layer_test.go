package quantized_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/gemm/gemmtest"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/quantized"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// draws makes random operands.
type draws struct{ *rand.Rand }

// everywhere runs test on so many seeds with each kernel of each level, and with the twin of each other kernel.
func everywhere(t *testing.T, seeds int, test func(t *testing.T, d draws)) {
	if testing.Short() {
		seeds = min(seeds, 8)
	}
	gemmtest.Choices(t, func(t *testing.T) {
		for seed := range seeds {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, draws{rand.New(rand.NewPCG(7, uint64(seed)))}) })
		}
	})
}

func (d draws) pick(choices ...int) int { return choices[d.IntN(len(choices))] }

func (d draws) byteType() tensor.DType { return []tensor.DType{tensor.Uint8, tensor.Int8}[d.IntN(2)] }

func (d draws) integers(dtype tensor.DType, lo, hi int, dims ...int) *tensor.Tensor {
	count, _ := tensor.Count(dims)
	values := make([]int32, count)
	for i := range values {
		values[i] = int32(lo + d.IntN(hi-lo+1))
	}
	return as(dtype, tensor.Of(values, dims...))
}

func (d draws) codes(dtype tensor.DType, dims ...int) *tensor.Tensor {
	return d.integers(dtype, 0, 255, dims...)
}

// weights returns codes that are sometimes of 7 bits or mostly small, and a zero: none, one, or one for each output.
func (d draws) weights(b *graph.Builder, outputs int, dims ...int) (codes, zero *graph.Value) {
	dtype := d.byteType()
	codes = b.Constant(d.codes(dtype, dims...))
	switch d.IntN(6) {
	case 4, 5:
		small := d.integers(tensor.Int8, -32, 32, dims...)
		for range small.Len() / 700 {
			at := d.IntN(small.Len() - 3)
			copy(small.Bytes()[at:], slices.Repeat([]uint8{uint8(d.pick(127, 128))}, 4))
		}
		return b.Constant(small), nil
	case 0:
		return b.Constant(d.integers(tensor.Int8, -64, 64, dims...)), nil
	case 1:
		return codes, b.Constant(d.codes(dtype))
	case 2:
		return codes, b.Constant(d.codes(dtype, outputs))
	}
	return codes, nil
}

// plans checks that rewrites change no result, and leave just the wanted operators besides those that move data.
func plans(t *testing.T, want []string, build func(b *graph.Builder, x *graph.Value) *graph.Value, x *tensor.Tensor) {
	t.Helper()
	got := testkit.SameRewritten(t, func(b *graph.Builder) { b.Output(build(b, b.Input("0", testkit.TypeOf(x)))) }, x)
	got = slices.DeleteFunc(got, func(name string) bool {
		return slices.Contains([]string{"Transpose", "Reshape", "Flatten", "Cast", "FlipSign"}, name)
	})
	if !slices.Equal(got, want) {
		t.Errorf("the plan is %v, want %v", got, want)
	}
}

// fixed makes build draw the same on each call.
func (d draws) fixed(build func(d draws, b *graph.Builder, x *graph.Value) *graph.Value) func(*graph.Builder, *graph.Value) *graph.Value {
	seed := d.Uint64()
	return func(b *graph.Builder, x *graph.Value) *graph.Value {
		return build(draws{rand.New(rand.NewPCG(seed, 0))}, b, x)
	}
}

func TestIntegerMatMulIsExact(t *testing.T) {
	everywhere(t, 25, func(t *testing.T, d draws) {
		m, k, n := d.pick(1, 2, 5, 13, 70), d.pick(1, 3, 4, 30, 300, 320), d.pick(1, 15, 17, 40, 64, 130)
		plans(t, []string{"IntegerLayer"}, d.fixed(func(d draws, b *graph.Builder, x *graph.Value) *graph.Value {
			w, zero := d.weights(b, n, k, n)
			return b.Apply(quant.MatMulInteger{}, x, w, b.Constant(d.codes(x.DType)), zero)
		}), d.codes(d.byteType(), m, k))
	})
}

func TestEachRowMayHaveItsOwnCoding(t *testing.T) {
	everywhere(t, 25, func(t *testing.T, d draws) {
		m, k, n := d.pick(2, 5, 13, 70), d.pick(1, 3, 30, 320), d.pick(1, 17, 64, 130)
		x, w, zeros, scales := d.codes(tensor.Uint8, m, k), d.codes(tensor.Int8, k, n), d.codes(tensor.Uint8, m, 1), testkit.Random(1, m, 1)
		op := quantized.IntegerLayer{
			To: tensor.Float32, WeightZero: slices.Repeat([]int32{int32(d.pick(0, -9))}, n),
			Offset: slices.Repeat([]int32{5}, n), Scale: slices.Repeat([]float32{0.25}, n), Bias: slices.Repeat([]float32{2}, n),
		}
		want := make([]float32, m*n)
		xs, ws, rowZeros, rowScales := x.Floats(), w.Floats(), zeros.Floats(), scales.Floats()
		for i := range want {
			row, sum := i/n, 5.0
			for at := range k {
				sum += (xs[row*k+at] - rowZeros[row]) * (ws[at*n+i%n] - float64(op.WeightZero[0]))
			}
			want[i] = float32(sum*0.25*rowScales[row] + 2)
		}
		plan, err := testkit.Compile(testkit.Config(t, true), func(b *graph.Builder) {
			b.Output(b.Apply(op, b.Input("0", testkit.TypeOf(x)), b.Constant(w), b.Input("1", testkit.TypeOf(zeros)), b.Input("2", testkit.TypeOf(scales))))
		})
		if err != nil {
			t.Fatal(err)
		}
		got, err := testkit.RunPlan(t, plan, x, zeros, scales)
		if err != nil {
			t.Fatal(err)
		}
		if diff := testkit.Diff(got[0], tensor.Of(want, m, n), 1e-6); diff != "" {
			t.Error(diff)
		}
	})
}

// The largest input meets weights on each side of what fits in a sum of 16 bits.
func TestSumsAtTheEdgeOf16Bits(t *testing.T) {
	const depth, outputs = 80, 24
	x := tensor.Of(slices.Repeat([]uint8{255}, 7*depth), 7, depth)
	everywhere(t, 1, func(t *testing.T, d draws) {
		for _, octet := range [][8]int8{
			{32, 32, 0, 0, 32, 32}, {32, 32, 0, 0, 32, 33}, {0, 0, -32, -32, 0, 0, -32, -32}, {0, 0, -33, -32, 0, 0, -32, -32},
			{64, 65}, {0, 0, 0, 0, 0, 0, -64, -65}, {127, 127, 127, 127, 127, 127, 127, 127}, {-128, -128, -128, -128, -128, -128, -128, -128},
		} {
			weights, first, output := make([]int8, depth*outputs), 8*d.IntN(depth/8), d.IntN(outputs)
			for k, weight := range octet {
				weights[(first+k)*outputs+output] = weight
			}
			plans(t, []string{"IntegerLayer"}, func(b *graph.Builder, x *graph.Value) *graph.Value {
				return b.Apply(quant.MatMulInteger{}, x, b.Constant(tensor.Of(weights, depth, outputs)))
			}, x)
		}
	})
}

func TestIntegerConvIsExact(t *testing.T) {
	everywhere(t, 40, func(t *testing.T, d draws) {
		op := quant.ConvInteger{Group: d.pick(1, 1, 2)}
		channels, outputs := d.pick(1, 3, 8), d.pick(1, 5, 20, 70)
		if d.IntN(3) == 0 {
			op.Group, channels, outputs = d.pick(3, 16, 140), 1, d.pick(1, 1, 2)
		}
		image, kernel := []int{d.pick(1, 2), op.Group * channels}, []int{op.Group * outputs, channels}
		for range d.pick(1, 2, 2, 2, 3) {
			image, kernel = append(image, d.pick(5, 6, 9)), append(kernel, d.pick(1, 2, 3))
			op.Strides, op.Dilations = append(op.Strides, d.pick(1, 2)), append(op.Dilations, d.pick(1, 1, 2))
			op.Pads = append(op.Pads, d.pick(0, 0, 1), d.pick(0, 0, 2))
		}
		plans(t, []string{"IntegerLayer"}, d.fixed(func(d draws, b *graph.Builder, x *graph.Value) *graph.Value {
			w, zero := d.weights(b, kernel[0], kernel...)
			return b.Apply(op, x, w, b.Constant(d.codes(x.DType)), zero)
		}), d.codes(d.byteType(), image...))
	})
}

func TestDynamicLayersFuse(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, d draws) {
		const width = 21
		convolves := d.IntN(2) == 0
		plans(t, []string{"DynamicQuantizeLinear", "IntegerLayer"}, d.fixed(func(d draws, b *graph.Builder, x *graph.Value) *graph.Value {
			var op operator.Operator = quant.MatMulInteger{}
			dims, each := []int{width, width}, []int{width}
			if convolves {
				op, dims, each = quant.ConvInteger{}, append(dims, 1), append(each, 1)
			}
			q := b.Add(quant.DynamicQuantizeLinear{}, x).Out
			w, zero := d.weights(b, width, dims...)
			y := b.Cast(b.Apply(op, q[0], w, q[2], zero), tensor.Float32)
			y = b.Apply(operator.Mul{}, y, b.Apply(operator.Mul{}, q[1], b.Constant(testkit.Random(1, each...))))
			y = b.Apply(operator.Add{}, b.Constant(testkit.Random(2, each...)), y)
			if convolves {
				return b.Apply(operator.PRelu{}, y, b.Constant(testkit.Random(3, each...)))
			}
			return b.Apply(operator.Gelu{}, b.Apply(operator.Add{}, y, x))
		}), testkit.Random(4, 2, width, width))
	})
}

// TestStaticNetworkStaysInBytes has powers of two for scales, so that floats are exact and ties are many.
func TestStaticNetworkStaysInBytes(t *testing.T) {
	want := []string{"QuantizeLinear", "IntegerLayer", "ByteMaxPool", "IntegerLayer", "Lookup", "ByteAdd", "IntegerLayer", "DequantizeLinear"}
	everywhere(t, 4, func(t *testing.T, d draws) {
		plans(t, want, d.fixed(func(d draws, b *graph.Builder, x *graph.Value) *graph.Value {
			const width = 70
			dtype := d.byteType()
			round := func(v *graph.Value, step float64) *graph.Value {
				scale, zero := b.Scalar(tensor.Float32, step), b.Scalar(dtype, 61)
				return b.Apply(quant.DequantizeLinear{}, b.Apply(quant.QuantizeLinear{To: dtype}, v, scale, zero), scale, zero)
			}
			constant := func(dtype tensor.DType, dims ...int) *graph.Value {
				scales := tensor.Vector(slices.Repeat([]float32{1.0 / 64, 1.0 / 128}, dims[0]/2)...)
				return b.Apply(quant.DequantizeLinear{}, b.Constant(d.integers(dtype, -9, 9, dims...)), b.Constant(scales))
			}
			padded := operator.Window{Kernel: []int{3, 3}, Pads: []int{1, 1, 1, 1}}
			y := b.Apply(operator.Conv{Window: padded}, round(x, 1.0/64), constant(tensor.Int8, width, 3, 3, 3), constant(tensor.Int32, width))
			y = round(b.Apply(operator.Relu{}, y), 1.0/128)
			padded.Strides = []int{2, 2}
			y = round(b.Apply(operator.MaxPool{Window: padded, Ceil: true}, y), 1.0/128)
			branch := round(b.Apply(operator.Conv{}, y, constant(tensor.Int8, width, width, 1, 1)), 1.0/64)
			sum := round(b.Apply(operator.Add{}, y, branch), 1.0/32)
			gated := round(b.Apply(operator.Mul{}, sum, round(b.Apply(operator.Sigmoid{}, sum), 1.0/128)), 1.0/64)
			sum = round(b.Apply(operator.Relu{}, b.Apply(operator.Add{}, y, gated)), 1.0/16)
			rows := round(b.Apply(operator.Flatten{Axis: 1}, sum), 1.0/16)
			return round(b.Apply(operator.FC{TransposeW: true}, rows, constant(tensor.Int8, 10, width*16), constant(tensor.Int32, 10)), 1.0/8)
		}), testkit.Random(5, 2, 3, 6, 7))
	})
}

func TestBlockWeights(t *testing.T) {
	everywhere(t, 30, func(t *testing.T, d draws) {
		op := quant.MatMulNBits{K: d.pick(16, 50, 128), N: d.pick(1, 16, 37, 140), Bits: d.pick(2, 4, 4, 8), BlockSize: d.pick(16, 32, 64), AccuracyLevel: d.pick(0, 4)}
		// With 127 in each block, rounding the input to int8 changes nothing.
		x := d.integers(tensor.Float32, -127, 127, d.pick(1, 3, 15, 31, 70, 260), op.K)
		values, _ := tensor.Data[float32](x)
		for i := range values {
			if i%op.K%16 == 0 {
				values[i] = 127
			}
		}
		plans(t, []string{"BlockLayer"}, d.fixed(func(d draws, b *graph.Builder, x *graph.Value) *graph.Value {
			var zeros *graph.Value
			if d.IntN(2) == 0 {
				zeros = b.Constant(d.codes(tensor.Uint8, op.N, (op.Blocks()*op.Bits+7)/8))
			}
			codes := b.Constant(d.codes(tensor.Uint8, op.N, op.Blocks(), op.BlockSize*op.Bits/8))
			y := b.Apply(op, x, codes, b.Constant(d.integers(tensor.Float32, -2, 2, op.N*op.Blocks())), zeros)
			y = b.Apply(operator.Add{}, y, b.Constant(d.integers(tensor.Float32, -99, 99, op.N)))
			return b.Apply(operator.Relu{}, b.Apply(operator.Add{}, b.Constant(d.integers(tensor.Float32, -99, 99, y.Dims()...)), y))
		}), x)
	})
}

func TestBlockedDequantizeStaysNarrow(t *testing.T) {
	for i, dtype := range []tensor.DType{tensor.Int4, tensor.Uint4, tensor.Int8, tensor.Uint8, tensor.Int2} {
		for variant := range 4 {
			d := draws{rand.New(rand.NewPCG(uint64(i), uint64(variant)))}
			plans(t, []string{"BlockLayer"}, d.fixed(func(d draws, b *graph.Builder, x *graph.Value) *graph.Value {
				axis, codes, blocks := variant%2, []int{40, 7}, []int{3, 7}
				if axis == 1 {
					codes, blocks = []int{7, 40}, []int{7, 3}
				}
				var zeros *graph.Value
				if variant >= 2 {
					zeros = b.Constant(d.codes(dtype, blocks...))
				}
				w := b.Apply(quant.DequantizeLinear{Granularity: quant.Granularity{Axis: axis, BlockSize: 16}},
					b.Constant(d.codes(dtype, codes...)), b.Constant(d.integers(tensor.Float32, -2, 2, blocks...)), zeros)
				return b.Apply(operator.MatMul{TransposeB: axis == 1}, x, w)
			}), d.integers(tensor.Float32, -9, 9, 2, 3, 40))
		}
	}
}

func TestHugePaddingIsRefused(t *testing.T) {
	const huge = 1 << 30
	op := quant.ConvInteger{Window: operator.Window{Strides: []int{huge, huge}, Pads: []int{huge, huge, huge, huge}}}
	x := testkit.U8(1, 1, 1, 1).Of(1)
	plan, err := testkit.Compile(testkit.Config(t, true), func(b *graph.Builder) {
		b.Output(b.Apply(op, b.Input("0", testkit.TypeOf(x)), b.Constant(x)))
	})
	if err == nil {
		_, err = testkit.RunPlan(t, plan, x)
	}
	if err == nil || !strings.Contains(err.Error(), "the padding takes") {
		t.Errorf("got error %v, want one about the padding", err)
	}
}
