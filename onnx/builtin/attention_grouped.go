package builtin

import (
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite/attend"
	"github.com/tenon/tenon/tensor"
)

// The positions of GroupQueryAttention's inputs after q, k and v.
const (
	groupedPastKey = 3 + iota
	groupedPastValue
	groupedLast // the position of each sequence's last token
	groupedTotal
	groupedCos
	groupedSin
	groupedPositions
	groupedBias
	groupedSinks
	groupedKeyScale // of a quantised cache
	groupedValueScale
	groupedQueryNorm
	groupedKeyNorm
)

// groupedAttention imports GroupQueryAttention. Its cache may be longer than
// what is in use, and each sequence of a batch has its own length.
type groupedAttention struct {
	attend.Builder
	n      *onnx.Node
	op     operator.Attention
	causal bool
	window int          // how many keys a query sees, its own among them, or a negative number for all
	total  *graph.Value // the length of the longest sequence
	last   *graph.Value // [batch]: where each sequence has its last token
	starts *graph.Value // [batch]: where the new tokens go in the cache
	places *graph.Value // [batch, sequence]: where each goes
}

// WholeCaches returns an importer of GroupQueryAttention that keeps every position in a cache whose length is open,
// even where sliding_window_cache would evict some.
func WholeCaches() onnx.Importer {
	return onnx.Importer{Domain: domainMicrosoft, Name: "GroupQueryAttention", Import: func(n *onnx.Node) {
		past, fixed := n.Input(groupedPastKey), false
		if past != nil && past.Rank() == 4 {
			_, fixed = past.Shape[2].Int()
		}
		importGrouped(n, n.Bool("sliding_window_cache", false) && fixed)
	}}
}

func importGroupQueryAttention(n *onnx.Node) { importGrouped(n, n.Bool("sliding_window_cache", false)) }

func importGrouped(n *onnx.Node, evicts bool) {
	g := groupedAttention{Builder: attend.Builder{Builder: n.Builder}, n: n, op: operator.Attention{
		Heads: headCount(n, "num_heads"), KVHeads: headCount(n, "kv_num_heads"), Scale: n.Float("scale", 0), Softcap: n.Float("softcap", 0),
	}}
	n.Ignore("kv_cache_bit_width")
	n.IgnoreInputs(groupedKeyScale, groupedValueScale)
	for _, name := range []string{"k_quant_type", "v_quant_type"} {
		if kind := n.Text(name, "NONE"); kind != "NONE" {
			n.Failf("a quantised cache is not supported, and attribute %q is %q", name, kind)
		}
	}
	g.causal, g.window = n.Bool("causal", true), n.Int("local_window_size", -1)
	if !g.causal && g.window >= 0 {
		n.Failf("attribute %q is %d, want -1 where %q is 0", "local_window_size", g.window, "causal")
	}
	if n.Input(groupedLast) == nil || n.Input(groupedTotal) == nil {
		n.Failf("seqlens_k or total_sequence_length is missing, want both")
	}
	if !n.Need(1) || n.Input(1) != nil && !n.Need(3) {
		return
	}
	for i, rank := range []int{3, 3, 3, groupedPastKey: 4, groupedPastValue: 4} {
		if i < len(n.In) {
			n.In[i] = ofRank(n, n.In[i], rank)
		}
	}
	q, k, v := n.In[0], n.In[1], n.In[2]
	if k == nil {
		q, k, v = splitColumns(n, q, g.op.Heads, g.op.KVHeads, g.op.KVHeads)
	}
	g.total = g.Reshape(n.Cast(n.In[groupedTotal], tensor.Int64), 1)
	// A first prompt may be padded, and then ends before its last token.
	g.last = g.Reshape(n.Cast(n.In[groupedLast], tensor.Int64), -1)
	ends := g.Sum(g.last, n.IntVector(1))
	g.starts = n.Apply(operator.Max{}, n.Apply(operator.Sub{}, ends, g.Length(q)), n.IntVector(0))
	g.places = g.Sum(g.Unsqueeze(g.starts, 1), g.Count(g.Length(q)))

	q, k = g.normalize(q, g.op.Heads, groupedQueryNorm), g.normalize(k, g.op.KVHeads, groupedKeyNorm)
	q, k = g.rotate(q, g.op.Heads, q), g.rotate(k, g.op.KVHeads, q)
	if evicts {
		n.Return(g.attendInWindow(q, k, v))
		return
	}
	k, v = g.extend(n.Input(groupedPastKey), k), g.extend(n.Input(groupedPastValue), v)
	// Counted from the inputs, the keys are alike in all layers, which then share one mask.
	keys := g.total
	if past := n.Input(groupedPastKey); past != nil {
		keys = n.Apply(operator.Max{}, keys, g.Length(past))
	}
	y, scores := g.attend(q, k, v, g.mask(q.DType, keys))
	n.Return(y, k, v, scores)
}

// normalize applies an RMS norm to each head of x, if the node has that input as its weight.
func (g groupedAttention) normalize(x *graph.Value, heads, input int) *graph.Value {
	op := operator.RMSNorm{Axis: -1, Epsilon: g.n.Float("qk_norm_epsilon", 1e-6)}
	weight := g.n.Input(input)
	if weight == nil {
		return x
	}
	// A -1 would be ambiguous where there are no new keys.
	width := g.Dim(x, 2)
	split := g.Apply(operator.Concat{}, g.IntVector(0, 0, heads), g.Apply(operator.Div{}, width, g.IntVector(heads)))
	normalized := g.Apply(op, g.Apply(operator.Reshape{}, x, split), weight)
	return g.Apply(operator.Reshape{}, normalized, g.Apply(operator.Concat{}, g.IntVector(0, 0), width))
}

func (g groupedAttention) rotate(x *graph.Value, heads int, q *graph.Value) *graph.Value {
	op := operator.RotaryEmbedding{Heads: heads, Interleaved: g.n.Bool("rotary_interleaved", false)}
	if !g.n.Bool("do_rotary", false) {
		g.n.IgnoreInputs(groupedCos, groupedSin, groupedPositions)
		return x
	}
	cos, positions := g.n.Input(groupedCos), g.n.Input(groupedPositions)
	if cos != nil && cos.Rank() == 2 {
		op.Size, _ = cos.Shape[1].Mul(tensor.Fixed(2)).Int()
	}
	if positions == nil {
		positions = g.places
	} else {
		// A first prompt counts on from the first position given.
		counted := g.Sum(g.Slice(g.Reshape(positions, -1), 0, 0, 1), g.places)
		positions = g.Apply(operator.Where{}, g.Apply(operator.Equal{}, g.total, g.Length(q)), counted, positions)
	}
	if x.Rank() == 3 && q.Rank() == 3 && !x.Shape[1].Same(q.Shape[1]) { // a layer that shares another's cache has no new keys
		positions = g.Apply(operator.Slice{}, positions, g.IntVector(0), g.Length(x), g.IntVector(1))
	}
	return rotate(g.n, op, x, cos, g.n.Input(groupedSin), positions)
}

// extend writes fresh keys or values into the cache, which grows if it must.
func (g groupedAttention) extend(past, fresh *graph.Value) *graph.Value {
	if past == nil {
		past = g.Slice(g.SplitHeads(fresh, g.op.KVHeads), 2, 0, 0)
	}
	return g.Apply(operator.WriteCache{Heads: g.op.KVHeads}, past, fresh, g.starts, g.total)
}

func (g groupedAttention) mask(dtype tensor.DType, keys *graph.Value) *graph.Value {
	// Padding sees what the last token before it does.
	places := g.Apply(operator.Min{}, g.places, g.Unsqueeze(g.last, 1))
	if !g.causal {
		places = g.Unsqueeze(g.last, 1)
	}
	distance := g.Apply(operator.Sub{}, g.Unsqueeze(places, 1, 3), g.Count(keys))
	seen := g.Apply(operator.GreaterOrEqual{}, distance, g.IntVector(0))
	if g.window >= 0 {
		seen = g.Apply(operator.And{}, seen, g.Apply(operator.Less{}, distance, g.IntVector(g.window)))
	}
	mask := g.Mask(seen, dtype, math.Inf(-1))
	if bias := g.n.Input(groupedBias); bias != nil {
		mask = g.Sum(mask, g.PadTo(bias, 3, keys, 0))
	}
	return mask
}

// attend returns the result, and the scores or weights if they are wanted.
func (g groupedAttention) attend(q, k, v, mask *graph.Value) (y, scores *graph.Value) {
	sinks, stage := g.n.Input(groupedSinks), g.n.Int("qk_output", 0)
	if g.n.Int("smooth_softmax", 0) == 1 && sinks == nil {
		sinks = g.Scalar(q.DType, 0)
	}
	if sinks == nil {
		y = g.Apply(g.op, q, k, v, mask)
	} else {
		y = g.Apply(operator.SinkAttention(g.op), q, k, v, mask, nil, nil, g.Reshape(sinks, -1))
	}
	if g.Err() != nil || !g.n.Wants(3) {
		return y, nil
	}
	s := g.Decompose(g.op, q, k, v, mask)
	scores = g.WithSinks(g.Weights, s.Masked, sinks)
	if stage == 1 {
		scores = g.Apply(operator.Where{}, g.Apply(operator.Equal{}, mask, g.Scalar(q.DType, math.Inf(-1))), g.Scalar(q.DType, 0), s.Masked)
	}
	return y, g.Apply(operator.Slice{}, scores, g.IntVector(0), g.total, g.IntVector(3))
}
