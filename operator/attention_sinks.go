package operator

import (
	"fmt"

	"github.com/tenon/tenon/tensor"
)

// SinkAttention is [Attention] in whose softmax each head has one more score, its sink, whose weight goes to no value.
// The sinks are [heads] or [1].
//
// Inputs: q, k, v, mask (optional), past_key (optional), past_value (optional), sinks. Outputs: y, present_key,
// present_value.
type SinkAttention Attention

// AttentionSinks is the position of the sinks among the inputs of [SinkAttention]. The others are as in [Attention].
const AttentionSinks = AttentionPastValue + 1

// Signature implements [Operator].
func (SinkAttention) Signature() Signature {
	return "q:T k:T v:T mask:T? past_key:T? past_value:T? sinks:T -> y:T present_key:T present_value:T"
}

// Infer implements [Operator].
func (op SinkAttention) Infer(in []Info) ([]Info, error) {
	q, err := splitHeads("q", in[AttentionQuery], op.Heads)
	if err != nil {
		return nil, err
	}
	if sinks := in[AttentionSinks]; !mayHaveDims(sinks, q.heads) && !mayHaveDims(sinks, tensor.Fixed(1)) {
		return nil, fmt.Errorf("the sinks are %v, want [%v] or [1]", sinks, q.heads)
	}
	return Attention(op).Infer(in[:AttentionSinks])
}

// Operations implements [Coster].
func (op SinkAttention) Operations(in, out []Info) float64 { return Attention(op).Operations(in, out) }
