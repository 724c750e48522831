package differential

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/tensor"
)

// scale adds powers of two, so that both runtimes round the same exact quotients.
func scale(g *graph, low, high int, dims ...int) string {
	t := tensor.New(f32, dims...)
	elements, _ := tensor.Data[float32](t)
	for i := range elements {
		elements[i] = float32(math.Ldexp(1, g.Int(low, high)))
	}
	return g.Constant(t)
}

func zero(g *graph, dtype tensor.DType, dims ...int) string {
	return g.Constant(g.Random(dtype, dims...))
}

// sevenBits adds weights that the pairwise products of ONNX Runtime's AVX2 kernels cannot overflow on.
func sevenBits(g *graph, dtype tensor.DType, dims ...int) string {
	if dtype == u8 {
		return g.Either(g.Random(u8, dims...))
	}
	return g.Either(g.Between(i8, -63, 63, dims...))
}

// withinOneStep allows integers, cast to floats, to have been rounded the other way.
func withinOneStep(_ tensor.DType, got, want []float64) error {
	for i := range want {
		if math.Abs(got[i]-want[i]) > 1 {
			return fmt.Errorf("element %d is %v, want %v", i, got[i], want[i])
		}
	}
	return nil
}

func outAsFloat(g *graph, value string) { g.Out(g.Op("Cast", attrs{"to": f32}, value)) }

var quantisation = []family{
	{name: "QuantizeLinear", opsets: since(21), draw: func(g *graph) {
		dims, dtype := g.Dims(1, 4), pick(g, u8, i8, tensor.Int16, tensor.Uint16, tensor.Int4, tensor.Uint4)
		axis, a, each := anyAxis(g, len(dims)), attrs{}, []int(nil)
		switch g.Int(0, 2) {
		case 0:
			a["axis"], each = axis, []int{at(dims, axis)}
		case 1:
			block := g.Int(2, 8)
			a["axis"], a["block_size"], each = axis, block, with(dims, axis, (at(dims, axis)+block-1)/block)
		}
		step, middle := scale(g, -7, -1, each...), zero(g, dtype, each...)
		g.Out(g.Op("DequantizeLinear", a, g.Op("QuantizeLinear", a, feed(g, f32, dims...), step, middle), step, perhaps(g, middle)))
	}},
	{name: "DynamicQuantizeLinear", opsets: since(11), draw: func(g *graph) {
		g.Out(g.OpN(3, "DynamicQuantizeLinear", nil, g.Feed(g.Between(f32, pick(g, -3, 0.5), pick(g, -0.5, 2), g.Dims(1, 3)...)))...)
	}},
	{name: "MatMulInteger", opsets: since(10), draw: func(g *graph) {
		left, right, k, n := pick(g, u8, u8, i8), pick(g, u8, i8, i8), extent(g), extent(g)
		x := feed(g, left, append(g.Ints(g.Int(0, 1), 1, 3), extent(g), k)...)
		g.Out(g.Call("MatMulInteger", x, sevenBits(g, right, k, n), perhaps(g, zero(g, left)), perhaps(g, zero(g, right, pick(g, nil, []int{n})...))))
	}},
	{name: "QLinearMatMul", opsets: since(10), tolerance: withinOneStep, draw: func(g *graph) {
		left, k, n := pick(g, u8, u8, i8), extent(g), extent(g)
		right, each := pick(g, left, i8), pick(g, nil, []int{n})
		outAsFloat(g, g.Call("QLinearMatMul", feed(g, left, extent(g), k), scale(g, -5, -4), zero(g, left),
			sevenBits(g, right, k, n), scale(g, -7, -5, each...), zero(g, right, each...), scale(g, -1, 1), zero(g, left)))
	}},
	{name: "ConvInteger", opsets: since(10), draw: func(g *graph) {
		a, kernel, space := window(g, true)
		groups, in, out := filters(g, a)
		x := feed(g, u8, shape(g.Int(1, 2), groups*in, space)...)
		g.Out(g.Op("ConvInteger", a, x, sevenBits(g, u8, shape(groups*out, in, kernel)...), perhaps(g, zero(g, u8)), perhaps(g, zero(g, u8))))
	}},
	{name: "QLinearConv", opsets: since(10), tolerance: withinOneStep, draw: func(g *graph) {
		a, kernel, space := window(g, true)
		groups, in, out := filters(g, a)
		left := pick(g, u8, u8, i8)
		right := pick(g, left, i8)
		outAsFloat(g, g.Op("QLinearConv", a, feed(g, left, shape(g.Int(1, 2), groups*in, space)...), scale(g, -5, -4), zero(g, left),
			sevenBits(g, right, shape(groups*out, in, kernel)...), scale(g, -7, -5, pick(g, nil, []int{groups * out})...), pick(g, zero(g, right), g.Constant(tensor.New(right))),
			scale(g, -2, 0), zero(g, left), perhaps(g, g.Constant(g.Between(i32, -5000, 5000, groups*out)))))
	}},
	{name: "QLinearElementwise", opsets: since(13), tolerance: withinOneStep, draw: func(g *graph) {
		dims, dtype := g.Dims(4, 4), pick(g, u8, i8)
		grid := func() []string { return []string{scale(g, -6, -4), zero(g, dtype)} }
		x, y := append([]string{feed(g, dtype, dims...)}, grid()...), append([]string{feed(g, dtype, g.Broadcastable(dims)...)}, grid()...)
		call := func(op string, a attrs, inputs ...string) {
			outAsFloat(g, g.Op("com.microsoft.QLinear"+op, a, inputs...))
		}
		call(pick(g, "Add", "Mul"), nil, append(append(x, y...), grid()...)...)
		call("Sigmoid", nil, append(x, grid()...)...)
		call("GlobalAveragePool", attrs{"channels_last": g.Flip()}, append(x, grid()...)...)
		call("Concat", attrs{"axis": anyAxis(g, 4)}, append(append(grid(), x...), x...)...)
	}},
	{name: "MatMulNBits", opsets: since(13), draw: func(g *graph) {
		bits, block, k, n := pick(g, 4, 4, 8, 2), pick(g, 16, 32, 64, 128), extent(g), extent(g)
		blocks := (k + block - 1) / block
		g.Out(g.Op("com.microsoft.MatMulNBits", attrs{"K": k, "N": n, "bits": bits, "block_size": block},
			feed(g, f32, append(g.Ints(g.Int(0, 1), 1, 2), pick(g, 1, g.Int(1, 30)), k)...), zero(g, u8, n, blocks, block*bits/8),
			g.Constant(g.Between(f32, -0.1, 0.1, n, blocks)), perhaps(g, zero(g, u8, n, (blocks*bits+7)/8)), "", perhaps(g, either(g, n))))
	}},
	{name: "MatMulIntegerToFloat", opsets: since(13), draw: func(g *graph) {
		right, k, n := pick(g, u8, i8), extent(g), extent(g)
		each := pick(g, nil, []int{n})
		w, step, middle, bias := sevenBits(g, right, k, n), scale(g, -7, -5, each...), perhaps(g, zero(g, right, each...)), perhaps(g, either(g, n))
		g.Out(g.Call("com.microsoft.MatMulIntegerToFloat", feed(g, u8, extent(g), k), w, scale(g, -5, -4), step, perhaps(g, zero(g, u8)), middle, bias))
		g.Out(g.Call("com.microsoft.DynamicQuantizeMatMul", feed(g, f32, g.Int(1, 9), k), w, step, middle, bias))
	}},
}
