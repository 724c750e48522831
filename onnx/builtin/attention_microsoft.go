package builtin

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite/attend"
	"github.com/tenon/tenon/tensor"
)

// paddedAttention is what com.microsoft's Attention and MultiHeadAttention share.
type paddedAttention struct {
	attend.Builder
	op     operator.Attention
	filler float64      // the mask of a padded key
	used   *graph.Value // a vector of one element: see share
}

func readPaddedAttention(n *onnx.Node) paddedAttention {
	heads := headCount(n, "num_heads")
	return paddedAttention{
		Builder: attend.Builder{Builder: n.Builder},
		op:      operator.Attention{Heads: heads, KVHeads: heads, Scale: n.Float("scale", 0), Causal: n.Bool("unidirectional", false)},
		filler:  float64(n.Float("mask_filter_value", -10000)),
	}
}

func headCount(n *onnx.Node, name string) int {
	heads := n.Int(name, 0)
	if heads < 1 || heads > math.MaxInt32/4 {
		n.Failf("attribute %q is %d, want a number of heads", name, heads)
		return 1
	}
	return heads
}

// inputs returns those of [operator.Attention]. The padding and the bias may be nil.
func (a *paddedAttention) inputs(q, k, v, padding, bias, pastKey, pastValue *graph.Value) []*graph.Value {
	if padding != nil {
		bias = a.Sum(a.Mask(a.seen(padding, q, k, pastKey), q.DType, a.filler), bias)
	}
	return []*graph.Value{q, k, v, bias, pastKey, pastValue}
}

// seen returns which keys are not padding, as a value of rank 4.
func (a *paddedAttention) seen(padding, q, k, pastKey *graph.Value) *graph.Value {
	past, batch := a.IntVector(0), a.Dim(q, 0)
	if pastKey != nil {
		past = a.Length(pastKey)
	}
	keys, zero := a.Sum(past, a.Length(k)), a.Scalar(padding.DType, 0)
	switch padding.Rank() {
	case 1: // where each sequence ends and, if there are twice as many numbers, where it starts
		listed := a.Apply(operator.Concat{}, a.Cast(padding, tensor.Int64), a.Apply(operator.Expand{}, a.IntVector(0), batch))
		part := func(lo, hi *graph.Value) *graph.Value {
			return a.Reshape(a.Apply(operator.Slice{}, listed, lo, hi), -1, 1, 1, 1)
		}
		twice := a.Sum(batch, batch)
		starts := a.Apply(operator.Where{}, a.Apply(operator.Equal{}, a.Dim(padding, 0), twice), part(batch, twice), a.IntVector(0))
		return a.Apply(operator.And{},
			a.Apply(operator.GreaterOrEqual{}, a.Count(keys), starts), a.Apply(operator.Less{}, a.Count(keys), part(a.IntVector(0), batch)))
	case 2:
		padding = a.Unsqueeze(padding, 1, 2)
	case 3:
		padding = a.Unsqueeze(padding, 1)
	case 4: // made for the longest sequence
		padding = a.Apply(operator.Slice{}, padding, a.Apply(operator.Concat{}, past, a.IntVector(0)),
			a.Apply(operator.Concat{}, a.Sum(past, a.Length(q)), keys), a.IntVector(2, 3))
	default:
		a.Failf("the mask is %v, want 1 to 4 axes", padding.Info)
	}
	return a.Apply(operator.Greater{}, padding, zero)
}

// unidirectionalMask returns the mask that takes the place of the operator's causal one, or nil if none need.
// The last query sees every key, which differs from that only where there are more new keys than queries.
func (a *paddedAttention) unidirectionalMask(q, k, pastKey *graph.Value) *graph.Value {
	queries, keys := a.Length(q), a.Length(k)
	if !a.op.Causal || queries.Values != nil && keys.Values != nil && queries.Values[0].Same(keys.Values[0]) {
		return nil
	}
	a.op.Causal = false
	places := a.Unsqueeze(a.Count(queries), 1)
	isLast := a.Apply(operator.Equal{}, a.Sum(places, a.IntVector(1)), queries)
	if pastKey != nil {
		places, keys = a.Sum(places, a.Length(pastKey)), a.Sum(keys, a.Length(pastKey))
	}
	return a.Mask(a.Apply(operator.Or{}, a.Apply(operator.LessOrEqual{}, a.Count(keys), places), isLast), q.DType, math.Inf(-1))
}

// splitColumns cuts the last axis of v into three parts, in proportion to the given numbers.
func splitColumns(n *onnx.Node, v *graph.Value, parts ...int) (q, k, value *graph.Value) {
	b := attend.Builder{Builder: n.Builder}
	unit := n.Apply(operator.Div{}, b.Dim(v, -1), n.IntVector(max(parts[0]+parts[1]+parts[2], 1)))
	out := n.Add(operator.Split{Axis: -1, Parts: 3}, v, n.Apply(operator.Mul{}, unit, n.IntVector(parts...))).Out
	if n.Err() != nil {
		return v, v, v
	}
	return out[0], out[1], out[2]
}

// pick returns one index along an axis of v, without that axis.
func pick(n *onnx.Node, v *graph.Value, axis, index int) *graph.Value {
	return n.Apply(operator.Gather{Axis: axis}, v, n.Scalar(tensor.Int64, float64(index)))
}

func importProjectedAttention(n *onnx.Node) {
	attendProjected(n, n.Apply(operator.FC{}, ofRank(n, n.In[0], 3), n.In[1], n.Input(2)), n.Input(3), n.Input(4), n.Input(5), n.Input(6))
}

// attendProjected returns the attention of queries, keys and values that lie side by side. The other values may be nil.
func attendProjected(n *onnx.Node, projected, padding, past, bias, pastLength *graph.Value) {
	a, widths := readPaddedAttention(n), n.Ints("qkv_hidden_sizes")
	shares := n.Bool("past_present_share_buffer", false) && past != nil
	if shares && pastLength == nil {
		n.Failf("past_sequence_length is missing, want it with past_present_share_buffer")
	}
	if widths == nil {
		widths = []int{1, 1, 1}
	} else if len(widths) != 3 {
		n.Failf("attribute %q is %v, want 3 sizes", "qkv_hidden_sizes", widths)
	}
	if n.Err() != nil {
		return
	}
	q, k, v := splitColumns(n, projected, widths...)
	var pastKey, pastValue, presentKey, presentValue, present *graph.Value
	first := n.IntVector(0)
	if past != nil {
		pastKey, pastValue = pick(n, past, 0, 0), pick(n, past, 0, 1)
		first = a.Length(pastKey)
	}
	if shares {
		a.share(pastLength)
		first = a.used
	}
	if size := n.Int("rotary_embedding_dim", 0); n.Bool("do_rotary", false) {
		q, k = a.rotateFrom(q, first, size), a.rotateFrom(k, first, size)
	}
	if shares {
		pastKey, presentKey = a.write(pastKey, k)
		pastValue, presentValue = a.write(pastValue, v)
	}
	out := n.Add(a.op, a.inputs(q, k, v, padding, bias, pastKey, pastValue)...).Out
	if n.Wants(1) {
		present = n.Apply(operator.Concat{}, a.Unsqueeze(cmp.Or(presentKey, out[1]), 0), a.Unsqueeze(cmp.Or(presentValue, out[2]), 0))
	}
	n.Return(out[0], present)
}

// rotateFrom turns the first size elements of each head, or all if size is 0, as GPT-NeoX does:
// pair i of the token at position p turns by p / 10000**(2i/size).
func (a *paddedAttention) rotateFrom(x, first *graph.Value, size int) *graph.Value {
	const base = 10000
	turned := a.IntVector(size)
	if size == 0 {
		turned = a.Apply(operator.Div{}, a.Dim(x, 2), a.IntVector(a.op.Heads))
	}
	// The operator refuses a size beyond the head's, but only after the tables would have been made.
	pairs := a.Apply(operator.Div{}, a.Apply(operator.Min{}, turned, a.Dim(x, 2)), a.IntVector(2))
	exponents := a.Apply(operator.Div{}, a.Cast(a.Count(pairs), tensor.Float32), a.Cast(pairs, tensor.Float32))
	positions := a.Cast(a.Unsqueeze(a.Sum(first, a.Count(a.Length(x))), 0, 2), tensor.Float32)
	angles := a.Apply(operator.Div{}, positions, a.Apply(operator.Pow{}, a.Scalar(tensor.Float32, base), exponents))
	cos, sin := a.Apply(operator.Cos{}, angles), a.Apply(operator.Sin{}, angles)
	return a.Apply(operator.RotaryEmbedding{Heads: a.op.Heads, Size: size}, x, a.Cast(cos, x.DType), a.Cast(sin, x.DType))
}

func importMultiHeadAttention(n *onnx.Node) {
	a := readPaddedAttention(n)
	q, k, v := n.In[0], n.Input(1), n.Input(2)
	unpack := func(packed *graph.Value, index int) *graph.Value {
		return a.Reshape(pick(n, packed, 3, index), 0, 0, -1)
	}
	switch {
	case k == nil && q.Rank() == 5:
		q, k, v = unpack(q, 0), unpack(q, 1), unpack(q, 2)
	case k != nil && v == nil && k.Rank() == 5:
		k, v = unpack(k, 0), unpack(k, 1)
	case !n.Need(3):
		return
	}
	if bias := n.Input(3); bias != nil && (formula{Node: n}).ranked(k) {
		width := a.Dim(q, 2)
		twice := a.Sum(width, width)
		q = a.Sum(q, n.Apply(operator.Slice{}, bias, n.IntVector(0), width))
		if k.Rank() != 4 { // keys and values that are split into heads have their bias already
			k = a.Sum(k, n.Apply(operator.Slice{}, bias, width, twice))
			v = a.Sum(v, n.Apply(operator.Slice{}, bias, twice, n.IntVector(math.MaxInt)))
		}
	}
	pastKey, pastValue := n.Input(6), n.Input(7)
	pastLength, beams := n.Input(8), n.Input(9)
	var presentKey, presentValue *graph.Value
	switch {
	case pastKey == nil || pastValue == nil:
	case pastLength != nil:
		a.share(pastLength)
		pastKey, presentKey = a.write(pastKey, k)
		pastValue, presentValue = a.write(pastValue, v)
		if beams != nil {
			pastKey, pastValue = a.followBeams(pastKey, beams, q), a.followBeams(pastValue, beams, q)
		}
	case beams != nil:
		n.Failf("past_sequence_length is missing, want it with cache_indirection")
	}
	bias := a.Sum(n.Input(5), a.unidirectionalMask(q, k, pastKey))
	in := a.inputs(q, k, v, n.Input(4), bias, pastKey, pastValue)
	out := n.Add(a.op, in...).Out
	var scores *graph.Value
	if n.Wants(3) && n.Err() == nil {
		scores = a.Decompose(a.op, in...).Masked
	}
	n.Return(out[0], cmp.Or(presentKey, out[1]), cmp.Or(presentValue, out[2]), scores)
}

func importMicrosoftRotary(n *onnx.Node) {
	op := decoded(n, operator.RotaryEmbedding{})
	n.Ignore("scale", "is_packed_batching")
	if !(formula{Node: n}).ranked(n.In[1]) {
		return
	}
	b, x, positions, cos := attend.Builder{Builder: n.Builder}, n.In[0], n.In[1], n.In[2]
	if x.Rank() == 4 {
		op.Heads = 0
	} else if op.Heads == 0 && x.Rank() == 3 && cos.Rank() == 2 {
		op.Heads, _ = x.Shape[2].Div(cos.Shape[1].Mul(tensor.Fixed(2))).Int()
	}
	if positions.Rank() < 2 { // the first position
		positions = b.Unsqueeze(b.Sum(b.Count(b.Length(x)), positions), 0)
	}
	if x.Rank() == 3 && op.Heads == 0 { // Only a run can count the heads.
		swap, half := operator.Transpose{Perm: []int{0, 2, 1, 3}}, b.Dim(cos, 1)
		heads := n.Apply(operator.Reshape{}, x, n.Apply(operator.Concat{}, n.IntVector(0, 0, -1), b.Sum(half, half)))
		n.Return(b.Reshape(n.Apply(swap, rotate(n, op, n.Apply(swap, heads), cos, n.In[3], positions)), 0, 0, -1))
		return
	}
	n.Return(rotate(n, op, x, cos, n.In[3], positions))
}
