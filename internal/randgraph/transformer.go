package randgraph

import (
	"math"

	"github.com/tenon/tenon/tensor"
)

// text holds the sizes and the shared values of a transformer.
type text struct {
	*G
	batch, length, heads, headWidth, width int
	past, keyHeads                         int // the cached positions, and the heads that have keys of their own
	mask                                   func(scores string) string
}

func transformer(g *G) {
	t := text{G: g, batch: Pick(g, 1, 1, 2, 3), length: Pick(g, 1, g.Int(2, 20), g.Int(21, 70)), heads: g.Int(1, 4), headWidth: Pick(g, 2, 6, 8, 16, 32)}
	t.batch, t.length, t.width = g.grown(t.batch), g.grown(t.length), t.heads*t.headWidth
	x := g.FeedAs(g.Random(tensor.Float32, t.batch, t.length, t.width), g.open("batch", t.batch), g.open("length", t.length), t.width)
	t.past, t.keyHeads = Pick(g, 0, 0, g.grown(g.Int(1, 20))), Pick(g, t.heads, t.heads, 1, 2-t.heads%2)
	t.mask = t.drawMask()
	before := g.Flip()
	for range g.Int(1, 2) {
		for _, layer := range []func(string) string{t.attention, t.feedForward} {
			if before {
				x = g.Commute("Add", x, layer(t.normalize(x)))
			} else {
				x = t.normalize(g.tap(g.Commute("Add", x, layer(x))))
			}
		}
	}
	g.Out(x)
}

// drawMask returns no mask, one of padded keys or a causal one. The first key is always open.
func (t text) drawMask() func(string) string {
	lowest, total := t.Number(Pick(t.G, -10000, -math.MaxFloat32)), t.past+t.length
	declared := t.open("length", total)
	if t.past > 0 {
		declared = t.open("total", total)
	}
	switch t.Int(0, 3) {
	case 0:
		return func(scores string) string { return scores }
	case 1:
		bias := make([]float32, t.length*total)
		for i := range bias {
			if i%total > t.past+i/total {
				bias[i] = float32(math.Inf(-1))
			}
		}
		causal := t.FeedAs(tensor.Of(bias, t.length, total), t.open("length", t.length), declared)
		return func(scores string) string { return t.Commute("Add", scores, causal) }
	}
	open := t.Random(tensor.Bool, t.batch, total).Ints()
	for i := range min(t.batch, len(open)) {
		open[i*total] = 1
	}
	keys := t.FeedAs(Int64s(open...).Reshape(t.batch, total), t.open("batch", t.batch), declared)
	keys = t.Call("Unsqueeze", keys, t.List(1, 2))
	if t.Flip() {
		return func(scores string) string {
			return t.Call("Where", t.Op("Cast", Attrs{"to": tensor.Bool}, keys), scores, lowest)
		}
	}
	bias := t.Commute("Mul", t.Call("Sub", t.Number(1), t.Op("Cast", Attrs{"to": tensor.Float32}, keys)), lowest)
	return func(scores string) string { return t.Commute("Add", scores, bias) }
}

func (t text) normalize(x string) string {
	scale, epsilon := t.positive(t.width), Pick(t.G, 1e-3, 0.1)
	root := func(x string) string {
		square := t.Call("Pow", x, t.Number(2))
		if t.OneIn(3) {
			square = t.Call("Mul", x, x)
		}
		return t.tap(t.Call("Sqrt", t.Commute("Add", t.Reduce("ReduceMean", square, true, -1), t.Number(epsilon))))
	}
	switch {
	case t.Opset >= 17 && t.Flip():
		return t.Op("LayerNormalization", Attrs{"epsilon": epsilon}, x, scale, t.weight(9, t.width))
	case t.OneIn(3):
		return t.Commute("Mul", t.Commute("Mul", x, t.Call("Reciprocal", root(x))), scale)
	}
	if t.OneIn(4) {
		// As Keras has it.
		mean := t.Reduce("ReduceMean", x, true, -1)
		centred := t.Call("Sub", x, mean)
		variance := t.Reduce("ReduceMean", t.Call("Mul", centred, centred), true, -1)
		factor := t.Call("Mul", t.Call("Reciprocal", t.Call("Sqrt", t.Call("Add", variance, t.Number(epsilon)))), scale)
		return t.Commute("Add", t.Call("Mul", x, factor), t.Call("Sub", t.weight(9, t.width), t.Call("Mul", mean, factor)))
	}
	// A mean along the sequence looks much like a layer's, and is not one.
	centred := t.tap(t.Call("Sub", x, t.Reduce("ReduceMean", x, true, Pick(t.G, -1, -1, -1, 2, 2, 1))))
	return t.Commute("Add", t.Commute("Mul", t.tap(t.Call("Div", centred, root(centred))), scale), t.weight(9, t.width))
}

// reshape keeps the batch and the length of like, in one of the ways that exporters have.
func (t text) reshape(x, like string, rest ...int) string {
	if t.Flip() {
		return t.Call("Reshape", x, t.List(append([]int{0, 0}, rest...)...))
	}
	dim := func(axis int64) string {
		return t.Call("Unsqueeze", t.Call("Gather", t.Call("Shape", like), t.Constant(tensor.Scalar(axis))), t.List(0))
	}
	return t.Call("Reshape", x, t.Op("Concat", Attrs{"axis": 0}, dim(0), dim(1), t.List(rest...)))
}

func (t text) attention(x string) string {
	transpose := func(x string, perm ...int) string { return t.Op("Transpose", Attrs{"perm": perm}, x) }
	var parts []string
	if narrow := t.keyHeads * t.headWidth; t.OneIn(4) {
		parts = t.OpN(3, "Split", Attrs{"axis": 2}, t.linear(x, t.width, t.width+2*narrow), t.List(t.width, narrow, narrow))
	} else {
		parts = []string{t.linear(x, t.width, t.width), t.linear(x, t.width, narrow), t.linear(x, t.width, narrow)}
	}
	for i, heads := range []int{t.heads, t.keyHeads, t.keyHeads} {
		parts[i] = transpose(t.reshape(parts[i], x, heads, t.headWidth), 0, 2, 1, 3)
	}
	q, k, v := parts[0], parts[1], parts[2]
	if t.OneIn(3) {
		rotate := t.drawRotation()
		q, k = rotate(q), t.tap(rotate(k))
	}
	k, v = transpose(t.share(t.remember(k)), 0, 1, 3, 2), t.share(t.remember(v))
	var scores string
	switch root := math.Sqrt(float64(t.headWidth)); t.Int(0, 3) {
	case 0:
		scores = t.Call("Div", t.Call("MatMul", q, k), t.Number(root))
	case 1:
		scores = t.Commute("Mul", t.Call("MatMul", q, k), t.Number(1/root))
	case 2:
		scores = t.Call("MatMul", t.Commute("Mul", q, t.Number(1/root)), k)
	default:
		scale := t.Number(1 / math.Sqrt(root))
		scores = t.Call("MatMul", t.Call("Mul", q, scale), t.Call("Mul", k, scale))
	}
	weights := t.tap(t.Op("Softmax", Attrs{"axis": Pick(t.G, -1, 3)}, t.mask(t.tap(scores))))
	return t.linear(t.reshape(transpose(t.Call("MatMul", weights, v), 0, 2, 1, 3), x, t.width), t.width, t.width)
}

// remember puts cached keys or values before the new ones, and makes an output of the whole.
func (t text) remember(x string) string {
	if t.past == 0 {
		return x
	}
	past := t.Random(tensor.Float32, t.batch, t.keyHeads, t.past, t.headWidth)
	x = t.Op("Concat", Attrs{"axis": -2}, t.FeedAs(past, t.open("batch", t.batch), t.keyHeads, t.open("past", t.past), t.headWidth), x)
	t.Out(x)
	return x
}

// share repeats each head of keys or values for its group of queries. Now and then it
// repeats them all in turn instead, which is not what grouped attention means.
func (t text) share(x string) string {
	if t.keyHeads == t.heads {
		return x
	}
	axis, times := Pick(t.G, 2, 2, 2, 1), []int{1, 1, 1, 1, 1}
	times[axis] = t.heads / t.keyHeads
	x = t.Call("Expand", t.Call("Unsqueeze", x, t.List(axis)), t.List(times...))
	return t.Call("Reshape", x, t.List(0, t.heads, -1, t.headWidth))
}

// drawRotation returns rotary embedding as Hugging Face's models write it. Its
// tables need not repeat from one half to the other, as theirs do.
func (t text) drawRotation() func(string) string {
	half, repeats := t.headWidth/2, t.Flip()
	table := func() string {
		part := func() string {
			return t.FeedAs(t.Between(tensor.Float32, -1, 1, 1, 1, t.length, half), 1, 1, t.open("length", t.length), half)
		}
		first := part()
		if repeats {
			return t.Op("Concat", Attrs{"axis": -1}, first, first)
		}
		return t.Op("Concat", Attrs{"axis": -1}, first, part())
	}
	cos, sin := table(), table()
	return func(x string) string {
		front, back := t.Call("Slice", x, t.List(0), t.List(half), t.List(3)), t.Call("Slice", x, t.List(half), t.List(math.MaxInt), t.List(3))
		turned := t.Op("Concat", Attrs{"axis": -1}, t.Call("Neg", back), front)
		return t.Commute("Add", t.Commute("Mul", x, cos), t.Commute("Mul", turned, sin))
	}
}

func (t text) feedForward(x string) string {
	wide := t.G.width()
	hidden := t.linear(x, t.width, wide)
	if t.OneIn(3) {
		hidden = t.Commute("Mul", t.Commute("Mul", hidden, t.Call("Sigmoid", hidden)), t.linear(x, t.width, wide))
	} else {
		hidden = t.gelu(hidden)
	}
	return t.linear(hidden, wide, t.width)
}
