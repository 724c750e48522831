package operator

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

// Attention is softmax(Scale·q·kᵀ + mask)·v for each head.
//
// Each of q, k and v is either [batch, sequence, heads*size] or [batch, heads,
// sequence, size], and y is laid out as q is. Consecutive heads of q share a
// head of k and v. The past and the present are [batch, heads, sequence, size];
// the present is the past followed by k or v, and is what the queries attend to.
// The mask broadcasts to [batch, heads, queries, keys].
//
// Inputs: q, k, v, mask (optional), past_key (optional), past_value (optional). Outputs: y, present_key,
// present_value.
type Attention struct {
	// Heads is the number of heads in q, and KVHeads in k and v. An input of rank 4 needs neither.
	Heads, KVHeads int
	// Scale multiplies the scores. If it is 0, 1/sqrt(size) does.
	Scale float32
	// Softcap, if it is positive, turns each score s into Softcap*tanh(s/Softcap) before the mask is added.
	Softcap float32
	// Causal lets query i see only the past and keys 0 to i of k.
	Causal bool
	// MaskedIsNaN gives NaN, as a plain softmax does, to a query whose scores are all -Inf. Otherwise it gets zeros.
	MaskedIsNaN bool
	// ClearsNaN gives zeros to a query whose softmax is NaN for any reason.
	ClearsNaN bool
	// Replacing, unless it is 0, is at most -1, and lets an element of the mask that is no larger take the place of its score.
	Replacing float32
	// Appends lays out the past and the present as [sequence, batch, heads, size].
	// The present then starts with the past, so a caller may let them share memory.
	Appends bool
}

// The positions of the inputs of [Attention].
const (
	AttentionQuery = iota
	AttentionKey
	AttentionValue
	AttentionMask
	AttentionPastKey
	AttentionPastValue
)

// Signature implements [Operator].
func (Attention) Signature() Signature {
	return "q:T k:T v:T mask:T? past_key:T? past_value:T? -> y:T present_key:T present_value:T"
}

// Derivative implements [Differentiable]. With a past, the operator is decomposed.
func (Attention) Derivative(in []Info) Derivative {
	if in[4].Present() {
		return Derivative{}
	}
	all := []string{"q", "k", "v", "mask"}
	return Derivative{Reads: map[string][]string{"q": all, "k": all, "v": all, "mask": all}}
}

// Infer implements [Operator].
func (op Attention) Infer(in []Info) ([]Info, error) {
	if op.Appends {
		return op.inferAppending(in)
	}
	q, k, v, err := splitQKV(in, op.Heads, op.KVHeads)
	if err != nil {
		return nil, err
	}
	if pastKey, pastValue := in[4], in[5]; pastKey.Present() || pastValue.Present() {
		if pastKey.Rank() != 4 || !mayHaveDims(pastKey, k.batch, k.heads, pastKey.Shape[2], k.size) ||
			!mayHaveDims(pastValue, v.batch, v.heads, pastKey.Shape[2], v.size) {
			return nil, fmt.Errorf("the past is %v and %v, want [%v %v past %v] and [%[3]v %[4]v past %[6]v]",
				pastKey, pastValue, k.batch, k.heads, k.size, v.size)
		}
		k.length, v.length = pastKey.Shape[2].Add(k.length), pastValue.Shape[2].Add(v.length)
	}
	if scores := (tensor.Shape{q.batch, q.heads, q.length, k.length}); in[3].Present() && !mayBroadcastTo(in[3], scores) {
		return nil, misfit(in[3], scores, fmt.Errorf("the mask is %v, want dims that broadcast to %v", in[3], scores))
	}
	q.size = v.size
	return []Info{q.info(in[0].DType, in[0].Rank()), k.info(in[1].DType, 4), v.info(in[2].DType, 4)}, nil
}

// InputAxes implements [Separable].
func (op Attention) InputAxes(in []Info, out OutputAxis) []int {
	scores := OutputAxis{Info: UnknownDims(out.DType, 4)}
	scores.Shape[0] = out.Shape[0]
	return onlyIf(!op.Appends, joined(out.Batch(in[:AttentionMask]...), scores.Broadcast(in[AttentionMask]), out.Batch(in[AttentionPastKey:]...)))
}

func (op Attention) inferAppending(in []Info) ([]Info, error) {
	op.Appends, in = false, slices.Clone(in)
	for i, past := range in[4:] {
		if past.Rank() != 4 {
			return nil, fmt.Errorf("the past is %v, want [sequence batch heads size]", past)
		}
		in[4+i] = Tensor(past.DType, past.Shape[1], past.Shape[2], past.Shape[0], past.Shape[3])
	}
	out, err := op.Infer(in)
	for i := 1; i < len(out); i++ {
		s := out[i].Shape
		out[i].Shape = tensor.Shape{s[2], s[0], s[1], s[3]}
	}
	return out, err
}

// Operations implements [Coster].
func (op Attention) Operations(in, out []Info) float64 {
	_, k, _, _ := splitQKV(in, op.Heads, op.KVHeads)
	keys, _ := k.length.Int()
	if op.Appends {
		keys += in[4].Dims()[0]
	} else if len(in) > 4 && in[4].Present() {
		keys += in[4].Dims()[2]
	}
	return 2 * float64(keys) * float64(in[0].Len()+out[0].Len())
}

// headDims is the dims of a sequence that is divided among heads.
type headDims struct{ batch, heads, length, size tensor.Dim }

func splitHeads(name string, v Info, heads int) (headDims, error) {
	s, count := v.Shape, tensor.Fixed(heads)
	switch {
	case v.Rank() == 4 && !s[1].Is(0) && (heads == 0 || !Differ(s[1], count)):
		return headDims{s[0], s[1], s[2], s[3]}, nil
	case v.Rank() == 3 && heads > 0 && !Differ(s[2].Div(count).Mul(count), s[2]):
		return headDims{s[0], count, s[1], s[2].Div(count)}, nil
	}
	return headDims{}, fmt.Errorf("%s is %v with %d heads stated, want [batch sequence heads*size] or [batch heads sequence size]",
		name, v, heads)
}

func (d headDims) info(dtype tensor.DType, rank int) Info {
	if rank == 3 {
		return Tensor(dtype, d.batch, d.length, d.heads.Mul(d.size))
	}
	return Tensor(dtype, d.batch, d.heads, d.length, d.size)
}

func splitQKV(in []Info, heads, kvHeads int) (q, k, v headDims, err error) {
	q, err = splitHeads("q", in[0], heads)
	if err != nil {
		return q, k, v, err
	}
	k, err = splitHeads("k", in[1], kvHeads)
	if err != nil {
		return q, k, v, err
	}
	v, err = splitHeads("v", in[2], kvHeads)
	if err != nil {
		return q, k, v, err
	}
	switch {
	case Differ(q.batch, k.batch) || Differ(q.batch, v.batch):
		err = fmt.Errorf("q, k and v are %v, %v and %v, want one batch size", in[0], in[1], in[2])
	case Differ(q.size, k.size) || q.size.Is(0):
		err = fmt.Errorf("the heads of q have size %v and those of k %v, want one size above 0", q.size, k.size)
	case Differ(k.length, v.length) || Differ(k.heads, v.heads):
		err = fmt.Errorf("k is %v and v is %v, want one length and one number of heads", in[1], in[2])
	case Differ(q.heads.Div(k.heads).Mul(k.heads), q.heads):
		err = fmt.Errorf("q has %v heads, want a multiple of the %v of k", q.heads, k.heads)
	}
	return q, k, v, err
}

// mayBroadcastTo reports whether v may turn out to broadcast to shape without changing it.
func mayBroadcastTo(v Info, shape tensor.Shape) bool {
	return v.Rank() <= len(shape) && slices.EqualFunc(v.Shape, shape[len(shape)-v.Rank():], func(d, want tensor.Dim) bool {
		return d.Is(1) || !Differ(d, want)
	})
}

// RotaryEmbedding turns pairs of elements in each head of x, which is laid out
// as [Attention]'s inputs are: (a, b) becomes (a·cos - b·sin, b·cos + a·sin).
//
// The cosines and sines are [batch, sequence, n], where the batch and the
// sequence may be 1, and there is one of the n for each pair or one for each element turned.
//
// Inputs: x, cos, sin. Output: y.
type RotaryEmbedding struct {
	// Heads is the number of heads, which an input of rank 4 does not need.
	Heads int `onnx:"num_heads"`
	// Size is how many elements at the start of a head are turned; 0 means all.
	Size int `onnx:"rotary_embedding_dim"`
	// Interleaved pairs neighbours, rather than elements Size/2 apart.
	Interleaved bool `onnx:"interleaved"`
}

// Signature implements [Operator].
func (RotaryEmbedding) Signature() Signature { return "x:T cos:T sin:T -> y:T" }

// Infer implements [Operator].
func (op RotaryEmbedding) Infer(in []Info) ([]Info, error) {
	x, err := splitHeads("x", in[0], op.Heads)
	if err != nil {
		return nil, err
	}
	turned, two := x.size, tensor.Fixed(2)
	if op.Size != 0 {
		turned = tensor.Fixed(op.Size)
	}
	if size, ok := x.size.Int(); op.Size < 0 || ok && op.Size > size || Differ(turned.Div(two).Mul(two), turned) {
		return nil, fmt.Errorf("%v elements would be turned in a head of %v, want an even number that fits", turned, x.size)
	}
	cos, sin := in[1], in[2]
	if cos.Rank() != 3 || !mayHaveDims(sin, cos.Shape...) || !mayBroadcastTo(cos, tensor.Shape{x.batch, x.length, cos.Shape[2]}) ||
		Differ(cos.Shape[2], turned) && Differ(cos.Shape[2], turned.Div(two)) {
		return nil, misfit(cos, tensor.Shape{x.batch, x.length, turned},
			fmt.Errorf("the cosines are %v and the sines %v, want [%v %v %v] for both", cos, sin, x.batch, x.length, turned.Div(two)))
	}
	return in[:1], nil
}

// InputAxes implements [Separable].
func (RotaryEmbedding) InputAxes(in []Info, out OutputAxis) []int {
	if out.Axis != 0 || in[1].Rank() != 3 {
		return nil
	}
	angles := OutputAxis{Info: Tensor(out.DType, out.Shape[:3]...)}
	return joined(out.Along(in[0]), angles.Broadcast(in[1:]...))
}

// LinearAttention keeps for each head of k a state S of [key size, value size].
// For each token in turn it does the following, where an absent decay is 0, and
// without a rate v itself is added:
//
//	S = exp(decay)·S
//	S += k ⊗ rate·(v - Sᵀk)
//	y = Scale·Sᵀq
//
// q, k, v and y are [batch, sequence, heads*size]. The last dim of the decay is
// KVHeads or that of k, and the last dim of the rate is KVHeads or 1.
//
// Inputs: q, k, v, past (optional), decay (optional), rate (optional). Outputs: y, present.
type LinearAttention struct {
	Heads   int `onnx:"q_num_heads,required"`
	KVHeads int `onnx:"kv_num_heads,required"`
	// Scale multiplies the result. If it is 0, 1/sqrt(key size) does.
	Scale float32 `onnx:"scale"`
}

// Signature implements [Operator].
func (LinearAttention) Signature() Signature {
	return "q:T k:T v:T past:T? decay:T? rate:T? -> y:T present:T"
}

// Infer implements [Operator].
func (op LinearAttention) Infer(in []Info) ([]Info, error) {
	q, k, v, err := splitQKV(in, op.Heads, op.KVHeads)
	if err != nil {
		return nil, err
	}
	if in[0].Rank() != 3 || in[1].Rank() != 3 || in[2].Rank() != 3 || Differ(q.length, k.length) {
		return nil, fmt.Errorf("q, k and v are %v, %v and %v, want [batch sequence heads*size] with one sequence", in[0], in[1], in[2])
	}
	state := Tensor(in[0].DType, q.batch, k.heads, k.size, v.size)
	if past := in[3]; past.Present() && !mayHaveDims(past, state.Shape...) {
		return nil, fmt.Errorf("the past state is %v, want %v", past, state)
	}
	for i, other := range []tensor.Dim{in[1].Shape[2], tensor.Fixed(1)} {
		if gate := in[4+i]; gate.Present() && !mayHaveDims(gate, q.batch, q.length, k.heads) && !mayHaveDims(gate, q.batch, q.length, other) {
			return nil, fmt.Errorf("the %s is %v, want [%v %v n] where n is %v or %v",
				[]string{"decay", "rate"}[i], gate, q.batch, q.length, k.heads, other)
		}
	}
	q.size = v.size
	return []Info{q.info(in[0].DType, 3), state}, nil
}
