package differential

import (
	"slices"

	"github.com/tenon/tenon/tensor"
)

const microsoft = "com.microsoft."

var fused = []family{
	{name: "Gelus", opsets: since(13), draw: func(g *graph) {
		dims := g.Dims(1, 3)
		x, bias := feed(g, f32, dims...), either(g, at(dims, -1))
		g.Out(g.Call(microsoft+"Gelu", x), g.Call(microsoft+"BiasGelu", x, bias), g.Call(microsoft+"FastGelu", x, perhaps(g, bias)))
		g.Out(g.Op(microsoft+"QuickGelu", some(g, attrs{"alpha": g.Float(0.5, 2)}), x))
	}},
	{name: "SkipLayerNormalization", opsets: since(13), draw: func(g *graph) {
		dims, a := append(g.Ints(2, 1, 5), g.Int(2, 70)), attrs{"epsilon": 0.01}
		x, skip, row := feed(g, f32, dims...), feed(g, f32, pick(g, dims, dims, dims[1:])...), func() string { return either(g, dims[2]) }
		g.Out(g.Op(microsoft+"SkipLayerNormalization", a, x, skip, row(), perhaps(g, row()), perhaps(g, row())))
		g.Out(g.Op(microsoft+"SkipSimplifiedLayerNormalization", a, x, skip, row(), perhaps(g, row())))
		g.Out(g.Op("SimplifiedLayerNormalization", a, x, row()))
	}},
	{name: "EmbedLayerNormalization", opsets: since(13), draw: func(g *graph) {
		batch, length, width := g.Int(1, 3), g.Int(1, 9), g.Int(2, 40)
		ids := func(n float64) string { return g.Feed(g.Between(i32, 0, n-1, batch, length)) }
		table := func(dims ...int) string { return g.Constant(g.Random(f32, append(dims, width)...)) }
		inputs := []string{ids(7), ids(2), table(7), table(9), table(2), table(), table()}
		if g.Flip() {
			inputs[1], inputs[4] = "", ""
		}
		g.Out(g.OpN(2, microsoft+"EmbedLayerNormalization", attrs{"epsilon": 0.01}, append(inputs, padding(g, batch, length), perhaps(g, ids(9)))...)...)
	}},
	{name: "FusedMatMul", opsets: since(13), draw: func(g *graph) {
		m, k, n, a := g.Int(1, 20), g.Int(1, 20), g.Int(1, 20), some(g, attrs{"alpha": g.Float(-2, 2)})
		operand := func(side string, rows, columns int) string {
			dims := []int{2, rows, columns}
			if g.Flip() {
				a["trans"+side], dims = true, []int{2, columns, rows}
			}
			if g.OneIn(3) {
				a["transBatch"+side], dims[0], dims[1] = true, dims[1], dims[0]
			}
			return feed(g, f32, dims...)
		}
		g.Out(g.Op(microsoft+"FusedMatMul", a, operand("A", m, k), operand("B", k, n)))
	}},
	{name: "FusedConv", opsets: since(13), draw: func(g *graph) {
		a, kernel, space := window(g, true)
		groups, in, out := filters(g, a)
		a["activation"] = pick(g, "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid")
		if n := map[any]int{"LeakyRelu": 1, "Clip": 2, "HardSigmoid": 2}[a["activation"]]; n > 0 {
			a["activation_params"] = []float32{0.25, 0.75}[:n]
		}
		g.Out(g.Op(microsoft+"FusedConv", a, feed(g, f32, shape(1, groups*in, space)...), either(g, shape(groups*out, in, kernel)...), either(g, groups*out)))
	}},
	{name: "PackedAttention", opsets: since(13), draw: func(g *graph) {
		batch, length, heads, in := g.Int(1, 3), g.Int(1, 30), g.Int(1, 3), g.Int(1, 20)
		width, a := heads*g.Int(1, 20), some(g, attrs{"unidirectional": g.Flip(), "scale": g.Float(0.05, 0.3)})
		a["num_heads"] = heads
		mask := pick(g, "", padding(g, batch, length), g.Feed(g.Between(i32, 1, float64(length), batch)))
		weights, bias := g.Either(g.Between(f32, -0.4, 0.4, in, 3*width)), either(g, 3*width)
		g.Out(g.Op(microsoft+"Attention", a, feed(g, f32, batch, length, in), weights, bias, mask, "", perhaps(g, either(g, batch, heads, length, length))))
	}},
	{name: "MultiHeadAttention", opsets: since(13), draw: func(g *graph) {
		batch, queries, keys, heads := g.Int(1, 3), g.Int(1, 30), g.Int(1, 30), g.Int(1, 3)
		width, valueWidth, a := heads*g.Int(1, 20), heads*g.Int(1, 20), some(g, attrs{"scale": g.Float(0.05, 0.3)})
		a["num_heads"] = heads
		if g.Flip() {
			a["unidirectional"], keys = true, queries
		}
		g.Out(g.Op(microsoft+"MultiHeadAttention", a,
			feed(g, f32, batch, queries, width), feed(g, f32, batch, keys, width), feed(g, f32, batch, keys, valueWidth),
			perhaps(g, either(g, 2*width+valueWidth)), perhaps(g, padding(g, batch, keys)), perhaps(g, either(g, pick(g, 1, batch), heads, queries, keys))))
	}},
	{name: "GroupQueryAttention", opsets: since(13), draw: func(g *graph) {
		keyHeads, width, length, past := g.Int(1, 2), 16*g.Int(1, 3), pick(g, 1, g.Int(1, 20)), pick(g, 0, g.Int(1, 30))
		heads, total := keyHeads*g.Int(1, 3), past+length
		a := some(g, attrs{"scale": g.Float(0.05, 0.3), "softcap": pick(g, 0, 3.0), "local_window_size": pick(g, -1, g.Int(1, 9))})
		a["num_heads"], a["kv_num_heads"] = heads, keyHeads
		inputs := []string{feed(g, f32, 1, length, (heads+2*keyHeads)*width), "", ""}
		if g.Flip() {
			inputs = []string{feed(g, f32, 1, length, heads*width), feed(g, f32, 1, length, keyHeads*width), feed(g, f32, 1, length, keyHeads*width)}
		}
		inputs = append(inputs, feed(g, f32, 1, keyHeads, past, width), feed(g, f32, 1, keyHeads, past, width),
			g.Feed(tensor.Vector(int32(total-1))), g.Feed(tensor.Scalar(int32(total))))
		if g.Flip() {
			a["do_rotary"], a["rotary_interleaved"] = true, g.Flip()
			inputs = append(inputs, g.Constant(g.Between(f32, -1, 1, 50, width/2)), g.Constant(g.Between(f32, -1, 1, 50, width/2)))
		}
		g.Out(g.OpN(3, microsoft+"GroupQueryAttention", a, inputs...)...)
	}},
}

// padding adds a mask that is 1 for the first few positions of each sequence.
func padding(g *graph, batch, length int) string {
	mask := make([]int32, batch*length)
	for row := range slices.Chunk(mask, length) {
		for i := range g.Int(1, length) {
			row[i] = 1
		}
	}
	return g.Feed(tensor.Of(mask, batch, length))
}
