package differential

import (
	"slices"
	"strings"

	"github.com/tenon/tenon/tensor"
)

// extent returns a matrix's size, around the edges of a tile or well past them.
func extent(g *graph) int { return pick(g, 1, g.Int(1, 8), g.Int(1, 70), g.Int(1, 300)) }

var layers = []family{
	{name: "MatMul", opsets: since(9), draw: func(g *graph) {
		batch, dtype, k := g.Ints(pick(g, 0, 0, 1, 2), 1, 3), pick(g, f32, f32, f32, f32, f64, i32, i64), extent(g)
		a, b := append(g.Broadcastable(batch), extent(g), k), append(g.Broadcastable(batch), k, extent(g))
		a, b = pick(g, a, a, a, []int{k}), pick(g, b, b, b, []int{k})
		g.Out(g.Call("MatMul", g.Either(g.Random(dtype, a...)), feedOrConstant(g, dtype, b...)))
	}},
	{name: "Gemm", opsets: since(11), draw: func(g *graph) {
		m, k, n, dtype := extent(g), extent(g), extent(g), anyFloat(g)
		a, left, right := some(g, attrs{"alpha": g.Float(-2, 2), "beta": g.Float(-2, 2)}), []int{m, k}, []int{k, n}
		if g.Flip() {
			a["transA"], left = true, []int{k, m}
		}
		if g.Flip() {
			a["transB"], right = true, []int{n, k}
		}
		g.Out(g.Op("Gemm", a, feed(g, dtype, left...), g.Either(g.Random(dtype, right...)), perhaps(g, g.Either(g.Random(dtype, g.Broadcastable([]int{m, n})...)))))
	}},
	{name: "Einsum", opsets: since(12), draw: einsum},
	{name: "Det", opsets: since(11), draw: func(g *graph) {
		n := g.Int(1, 6)
		g.Out(g.Call("Det", feed(g, f32, append(g.Ints(g.Int(0, 2), 1, 3), n, n)...)))
	}},
	{name: "ChannelNorms", opsets: since(9), draw: func(g *graph) {
		dims := append(g.Dims(2, 4), g.Int(2, 9))
		x, c, a := feed(g, f32, dims...), dims[1], attrs{"epsilon": pick(g, 1e-3, 0.1)}
		g.Out(g.Op("BatchNormalization", a, x, either(g, c), either(g, c), either(g, c), g.Either(g.Between(f32, 0.1, 2, c))))
		g.Out(g.Op("InstanceNormalization", a, x, either(g, c), either(g, c)))
		g.Out(g.Op("LpNormalization", some(g, attrs{"axis": anyAxis(g, len(dims)), "p": g.Int(1, 2)}), x))
	}},
	{name: "GroupNormalization", opsets: since(21), draw: func(g *graph) {
		groups := g.Int(1, 4)
		c := groups * g.Int(1, 5)
		x := feed(g, f32, shape(g.Int(1, 2), c, g.Ints(g.Int(1, 3), 2, 7))...)
		g.Out(g.Op("GroupNormalization", attrs{"num_groups": groups, "epsilon": 0.01}, x, either(g, c), either(g, c)))
	}},
	{name: "LRN", opsets: since(9), draw: func(g *graph) {
		a := some(g, attrs{"alpha": g.Float(0.1, 1), "beta": g.Float(0.1, 1), "bias": g.Float(1, 2)})
		a["size"] = pick(g, 1, 3, 5)
		g.Out(g.Op("LRN", a, feed(g, f32, g.Dims(4, 4)...)), g.Call("MeanVarianceNormalization", feed(g, f32, g.Ints(4, 2, 5)...)))
	}},
	{name: "LayerNormalization", opsets: since(17), draw: func(g *graph) {
		dims := g.Dims(1, 4)
		axis := g.Int(0, len(dims)-1)
		x, a := feed(g, f32, dims...), attrs{"axis": signed(g, axis, len(dims)), "epsilon": pick(g, 1e-2, 0.5)}
		scale := either(g, pick(g, dims[axis:], dims[axis:], g.Broadcastable(dims))...)
		g.Out(g.OpN(pick(g, 1, 1, 3), "LayerNormalization", a, x, scale, perhaps(g, either(g, dims[axis:]...)))...)
		if g.Opset >= 23 {
			g.Out(g.Op("RMSNormalization", a, x, scale))
		}
	}},
	{name: "RNN", opsets: since(7), draw: func(g *graph) { recurrent(g, "RNN", 1, 1) }},
	{name: "GRU", opsets: since(7), draw: func(g *graph) { recurrent(g, "GRU", 3, 2) }},
	{name: "LSTM", opsets: since(7), draw: func(g *graph) { recurrent(g, "LSTM", 4, 3) }},
	{name: "Attention", opsets: since(23), draw: attention},
	{name: "RotaryEmbedding", opsets: since(23), draw: func(g *graph) {
		batch, heads, length, width := g.Int(1, 2), g.Int(1, 3), g.Int(1, 9), 2*g.Int(1, 20)
		a, half, dims := attrs{"interleaved": g.Flip()}, width/2, []int{batch, heads, length, width}
		if g.Flip() {
			a["num_heads"], dims = heads, []int{batch, length, heads * width}
		}
		if g.Flip() {
			half = g.Int(1, half)
			a["rotary_embedding_dim"] = 2 * half
		}
		table, positions := []int{batch, length, half}, ""
		if g.Flip() {
			table, positions = []int{20, half}, g.Feed(g.Between(i64, 0, 19, batch, length))
		}
		g.Out(g.Op("RotaryEmbedding", a, feed(g, f32, dims...), either(g, table...), either(g, table...), positions))
	}},
}

func feedOrConstant(g *graph, dtype tensor.DType, dims ...int) string {
	if len(g.Inputs) == 0 {
		return feed(g, dtype, dims...)
	}
	return g.Either(g.Random(dtype, dims...))
}

func einsum(g *graph) {
	const letters = "abcdE"
	sizes, batch := g.Ints(len(letters), 1, 6), g.Ints(pick(g, 0, 0, 1, 2), 1, 3)
	ellipsis := strings.Repeat("...", min(len(batch), 1))
	var terms, inputs []string
	for range g.Int(1, 3) {
		term, dims := ellipsis, slices.Clone(batch)
		for _, i := range g.Ints(g.Int(1, 3), 0, len(letters)-1) {
			term, dims = term+letters[i:i+1], append(dims, sizes[i])
		}
		terms, inputs = append(terms, term), append(inputs, feedOrConstant(g, f32, dims...))
	}
	equation := strings.Join(terms, ",")
	if !g.OneIn(4) {
		result := "->" + ellipsis
		for _, i := range g.Perm(len(letters)) {
			if strings.Contains(equation, letters[i:i+1]) && g.Flip() {
				result += letters[i : i+1]
			}
		}
		equation += result
	}
	g.Out(g.Op("Einsum", attrs{"equation": equation}, inputs...))
}

func recurrent(g *graph, op string, gates, activations int) {
	steps, batch, width, hidden := g.Int(1, 6), g.Int(1, 4), g.Int(1, 20), g.Int(1, 40)
	direction, ways := pick(g, "forward", "reverse", "bidirectional"), 1
	if direction == "bidirectional" {
		ways = 2
	}
	a := attrs{"hidden_size": hidden, "direction": direction}
	if g.OneIn(4) {
		a["clip"] = g.Float(0.3, 2)
	}
	if g.OneIn(4) {
		names := make([]string, ways*activations)
		for i := range names {
			names[i] = pick(g, "Sigmoid", "Tanh", "Relu")
		}
		a["activations"] = names
	}
	weight := func(dims ...int) string { return g.Either(g.Between(f32, -0.3, 0.3, append([]int{ways}, dims...)...)) }
	inputs := []string{
		feed(g, f32, steps, batch, width), weight(gates*hidden, width), weight(gates*hidden, hidden), perhaps(g, weight(2*gates*hidden)),
		perhaps(g, g.Either(g.Between(i32, 1, float64(steps), batch))), perhaps(g, weight(batch, hidden)),
	}
	outputs := 2
	switch op {
	case "GRU":
		a["linear_before_reset"] = g.Flip()
	case "LSTM":
		a["input_forget"] = g.OneIn(4)
		inputs, outputs = append(inputs, perhaps(g, weight(batch, hidden)), perhaps(g, weight(3*hidden))), 3
	}
	g.Out(g.OpN(outputs, op, a, inputs...)...)
}

func attention(g *graph) {
	batch, keyHeads, queries, keys, past := g.Int(1, 2), g.Int(1, 3), pick(g, 1, g.Int(1, 40)), g.Int(1, 70), pick(g, 0, g.Int(1, 20))
	heads, width, valueWidth := keyHeads*g.Int(1, 3), g.Int(1, 40), g.Int(1, 40)
	a := some(g, attrs{"scale": g.Float(0.05, 0.5), "is_causal": g.Flip(), "softcap": pick(g, 0, 0, 2.0)})
	if a["is_causal"] == true && queries == 1 && past > 0 {
		keys = 1 // ONNX Runtime lets a lone query see every new key
	}
	dims := func(heads, length, width int) []int { return []int{batch, heads, length, width} }
	if g.Flip() {
		a["q_num_heads"], a["kv_num_heads"] = heads, keyHeads
		dims = func(heads, length, width int) []int { return []int{batch, length, heads * width} }
	}
	maskDims := append(pick(g, nil, []int{1, 1}, []int{batch, 1}, []int{batch, heads}), queries, past+keys)
	open := g.Random(tensor.Bool, maskDims...)
	for row := range slices.Chunk(open.Bytes(), past+keys) {
		row[0] = 1 // ONNX Runtime does not give zeros for a query with no key
	}
	inputs := []string{
		feed(g, f32, dims(heads, queries, width)...), feed(g, f32, dims(keyHeads, keys, width)...), feed(g, f32, dims(keyHeads, keys, valueWidth)...),
		pick(g, "", either(g, maskDims...), g.Either(open)),
	}
	outputs := 1
	if past > 0 {
		inputs, outputs = append(inputs, feed(g, f32, batch, keyHeads, past, width), feed(g, f32, batch, keyHeads, past, valueWidth)), 3
	}
	g.Out(g.OpN(outputs, "Attention", a, inputs...)...)
}
