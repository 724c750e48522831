package builtin

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
)

// attendInWindow returns the results of GroupQueryAttention with sliding_window_cache.
//
// Such a cache holds the latest tokens in order from its first row, and what lies after them is unspecified.
// Whenever it would overflow, its oldest capacity - window + 1 rows go. One that is shorter than
// the window, which ONNX Runtime refuses, grows until it is not, so that a state can start empty.
func (g groupedAttention) attendInWindow(q, k, v *graph.Value) (y, presentKey, presentValue *graph.Value) {
	n := g.n
	pastKey, pastValue := n.Input(groupedPastKey), n.Input(groupedPastValue)
	switch {
	case g.window < 1 || pastKey == nil || pastValue == nil:
		n.Failf("with sliding_window_cache, local_window_size is %d, want at least 1, and a past of keys and values", g.window)
	case n.Input(groupedBias) != nil || n.Wants(3):
		n.Failf("attention_bias and output_qk are not supported with sliding_window_cache")
	}
	if n.Err() != nil {
		return q, k, v
	}
	window, held := g.IntVector(g.window), g.Length(pastKey)
	capacity := g.Apply(operator.Max{}, held, window)
	before := g.evicted(g.starts, capacity)
	after := g.evicted(g.Sum(g.last, g.IntVector(1)), capacity)

	// The queries may need rows that their own keys evict, so they attend to a copy with room for both.
	// From here on, positions count from the first row of the past.
	length := g.Sum(held, g.Length(q))
	starts := g.Apply(operator.Sub{}, g.starts, before)
	g.last = g.Apply(operator.Sub{}, g.last, before)
	g.places = g.Apply(operator.Sub{}, g.places, g.Unsqueeze(before, 1))
	write := operator.WriteCache{Heads: g.op.KVHeads}
	k = g.Apply(write, pastKey, g.oneForEachQuery(k, q), starts, length)
	v = g.Apply(write, pastValue, g.oneForEachQuery(v, q), starts, length)
	y, _ = g.attend(q, k, v, g.mask(q.DType, length))

	kept := g.Apply(operator.Max{}, held, g.Apply(operator.Min{}, g.total, window))
	rows := g.Sum(g.Unsqueeze(g.Apply(operator.Sub{}, after, before), 1, 2), g.Count(kept))
	rows = g.Apply(operator.Min{}, rows, g.Apply(operator.Sub{}, length, g.IntVector(1)))
	return y, g.takeRows(k, rows), g.takeRows(v, rows)
}

// evicted returns how many of a sequence's first tokens have left the cache: gap·⌈(tokens - capacity)/gap⌉, or 0.
func (g groupedAttention) evicted(tokens, capacity *graph.Value) *graph.Value {
	gap := g.Apply(operator.Sub{}, capacity, g.IntVector(g.window-1))
	// Adding gap - 1, which is capacity - window, rounds the quotient up.
	excess := g.Apply(operator.Max{}, g.Apply(operator.Sub{}, tokens, g.IntVector(g.window)), g.IntVector(0))
	return g.Apply(operator.Mul{}, g.Apply(operator.Div{}, excess, gap), gap)
}

// oneForEachQuery returns fresh keys or values, through a reshape that refuses them unless they are as many as the queries.
func (g groupedAttention) oneForEachQuery(fresh, q *graph.Value) *graph.Value {
	if fresh.Rank() == 3 && q.Rank() == 3 && fresh.Shape[1].Same(q.Shape[1]) {
		return fresh
	}
	return g.Apply(operator.Reshape{}, fresh, g.Apply(operator.Concat{}, g.IntVector(0), g.Length(q), g.IntVector(0)))
}

// takeRows returns, from each head of a cache, the rows that are listed as [batch, 1, count].
func (g groupedAttention) takeRows(cache, rows *graph.Value) *graph.Value {
	heads := g.Apply(operator.Expand{}, rows, g.IntVector(1, g.op.KVHeads, 1))
	return g.Apply(operator.GatherND{BatchAxes: 2}, cache, g.Unsqueeze(heads, 3))
}
