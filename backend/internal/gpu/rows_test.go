package gpu_test

import (
	"fmt"
	"testing"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestRows(t *testing.T) {
	odd := tensor.Of([]float32{1, nan, 3, nan, -infinity, -infinity, -infinity, -infinity, 2, infinity, 2, 0, 5, -infinity, 5, -90}, 4, 4)
	examples := []example{
		{name: "sum of apart axes", op: operator.ReduceSum{}, in: inputs{random(3, 4, 5, 6), ints(0, 2)}},
		{name: "sum of none", op: operator.ReduceSum{NoopWithEmptyAxes: true}, in: inputs{random(3, 4)}},
		{name: "sum of nothing", op: operator.ReduceSum{}, in: inputs{random(3, 0), ints(1)}},
		{name: "max of nothing", op: operator.ReduceMax{}, in: inputs{random(3, 0), ints(1)}},
		{name: "mean in parts", op: operator.ReduceMean{}, in: inputs{mapped(random(70001), func(_ int, v float32) float32 { return v + 3 })}},
		{name: "norm of columns in parts", op: operator.ReduceL2{KeepDims: true}, in: inputs{random(2100, 33), ints(0)}},
		{name: "squares", op: operator.ReduceSumSquare{}, in: inputs{random(3, 40, 5), ints(0, 2)}},
		{name: "product", op: operator.ReduceProd{}, in: inputs{random(3, 4), ints(1)}},
		{name: "max of NaN", op: operator.ReduceMax{}, in: inputs{odd, ints(1)}},
		{name: "min of NaN", op: operator.ReduceMin{}, in: inputs{odd, ints(0)}},
		{name: "global average", op: operator.GlobalAveragePool{}, in: inputs{random(2, 9, 7, 7)}},
		{name: "global max", op: operator.GlobalMaxPool{}, in: inputs{random(2, 9, 7, 7)}},
		{name: "softmax of infinities", op: operator.Softmax{Axis: 1}, in: inputs{odd}},
		{name: "first max", op: operator.ArgMax{Axis: 1}, in: inputs{odd}},
		{name: "last min", op: operator.ArgMin{Axis: 1, Last: true}, in: inputs{odd}},
		{name: "large mean", op: operator.LayerNorm{Axis: 1}, in: inputs{mapped(random(3, 500), func(i int, _ float32) float32 { return 1e6 + float32(i%2) })}, mixed: true},
		{name: "norm of two axes", op: operator.LayerNorm{Axis: 1, Epsilon: 0.1}, in: inputs{random(3, 4, 5), random(4, 5)}, outputs: []int{0, 2}},
		{name: "groups", op: operator.GroupNorm{Groups: 2, Epsilon: 1e-5, Activation: gelu}, in: inputs{random(3, 6, 5, 3), random(6), other(6)}},
		{name: "instances", op: operator.GroupNorm{Epsilon: 1e-5}, in: inputs{random(3, 6, 5), random(6), other(6)}},
	}
	for _, s := range [][2]int{{300, 1}, {70, 13}, {9, 129}, {2, 1100}} {
		rows, width := s[0], s[1]
		for _, e := range []example{
			{op: operator.Softmax{Axis: -1}, in: inputs{random(rows, width)}},
			{op: operator.LogSoftmax{Axis: 1}, in: inputs{random(2, width, rows)}},
			{op: operator.ArgMax{Axis: 1}, in: inputs{random(2, width, rows)}},
			{op: operator.ReduceMean{}, in: inputs{random(rows, width), ints(1)}},
			{op: operator.LayerNorm{Axis: -1, Epsilon: 1e-5}, in: inputs{random(rows, width), random(width), other(width), other(rows, width)}},
			{op: operator.RMSNorm{Axis: -1, Epsilon: 1e-5}, in: inputs{random(rows, width), random(width)}, outputs: []int{0}},
		} {
			e.name = fmt.Sprintf("%s %dx%d", operator.Name(e.op), rows, width)
			examples = append(examples, e)
		}
	}
	check(t, examples, "own", "gpu")
}

func TestAttention(t *testing.T) {
	var examples []example
	for _, queries := range []int{1, 3, 35} { // the last takes tiles, two for its shared heads
		q, k, v := random(2, 4, queries, 18), random(2, 2, queries, 18), other(2, 2, queries, 5)
		blind := mapped(random(2, 1, queries, queries), func(i int, v float32) float32 {
			if i < queries || i%3 == 1 {
				return -infinity
			}
			return v
		})
		// The first key is NaN, and the mask hides it from the first batch alone.
		spoiled := mapped(random(2, 2, queries, 18), func(i int, v float32) float32 { return v + map[int]float32{0: nan}[i%(queries*18)] })
		hiding := mapped(random(2, 1, 1, queries), func(i int, v float32) float32 { return v + map[int]float32{0: -20000}[i] })
		for _, e := range []example{
			{name: "the mask replaces", op: operator.Attention{Replacing: -10000}, in: inputs{q, spoiled, v, hiding}, outputs: []int{0}},
			{name: "NaN is cleared", op: operator.Attention{Replacing: -10000, ClearsNaN: true}, in: inputs{q, spoiled, v, hiding}, outputs: []int{0}},
			{name: "plain", op: operator.Attention{}, in: inputs{q, k, v}},
			{name: "masked", op: operator.Attention{Scale: 2, Softcap: 1.5}, in: inputs{q, k, v, blind}, outputs: []int{0}},
			{name: "masked is NaN", op: operator.Attention{MaskedIsNaN: true}, in: inputs{q, k, v, blind}, outputs: []int{0}},
			{name: "past", op: operator.Attention{Causal: true}, in: inputs{q, k, v, random(130 + queries), random(2, 2, 130, 18), random(2, 2, 130, 5)}},
			{name: "past alone", op: operator.Attention{Causal: true}, in: inputs{q, k, v, nil, random(2, 2, 3, 18), random(2, 2, 3, 5)}, outputs: []int{0}},
			{name: "appends", op: operator.Attention{Appends: true}, in: inputs{q, k, v, random(4, 1, 1), random(7, 2, 2, 18), random(7, 2, 2, 5)}},
			{name: "no keys", op: operator.Attention{MaskedIsNaN: true}, in: inputs{q, random(2, 2, 0, 18), random(2, 2, 0, 5)}, outputs: []int{0}},
			{name: "wide heads side by side", op: operator.Attention{Heads: 2, KVHeads: 2, Causal: true},
				in: inputs{random(1, queries, 2*8), random(1, 66, 2*8), random(1, 66, 2*68)}},
		} {
			e.name = fmt.Sprintf("%s, %d queries", e.name, queries)
			examples = append(examples, e)
		}
	}
	past, fresh := random(2, 3, 4, 6), other(2, 3, 2, 6)
	check(t, append(examples, []example{
		{name: "rotary", op: operator.RotaryEmbedding{}, in: inputs{random(2, 3, 5, 8), random(2, 5, 4), other(2, 5, 4)}},
		{name: "rotary with all angles", op: operator.RotaryEmbedding{Heads: 3}, in: inputs{random(2, 5, 24), random(1, 5, 8), other(1, 5, 8)}},
		{name: "rotary in part", op: operator.RotaryEmbedding{Size: 4, Interleaved: true}, in: inputs{random(2, 3, 5, 7), random(2, 1, 2), other(2, 1, 2)}},
		{name: "cache", op: operator.WriteCache{}, in: inputs{past, fresh, ints(4, 1), ints(7)}},
		{name: "cache that appends", op: operator.WriteCache{Appends: true}, in: inputs{random(4, 2, 3, 6), fresh, ints(0, 2), ints(3)}},
		{name: "cache overflows", op: operator.WriteCache{}, in: inputs{past, fresh, ints(0, 3), ints(4)}, err: "2 rows from position 3 do not fit a cache of 4"},
	}...), "own")
}
