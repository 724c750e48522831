package attention

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// columns is a range of the last axis. The zero value is all of it.
type columns struct{ First, Count int }

// SlicedAttention is attention whose q, k and v may each be some columns of a
// wider input, as when one FC makes all three.
type SlicedAttention struct {
	operator.Attention
	Columns [3]columns
}

// Infer implements [operator.Operator].
func (op SlicedAttention) Infer(in []operator.Info) ([]operator.Info, error) {
	for i, c := range op.Columns {
		if c.Count == 0 {
			continue
		}
		if width, fixed := in[i].Shape[in[i].Rank()-1].Int(); in[i].Rank() != 3 || fixed && width < c.First+c.Count {
			return nil, fmt.Errorf("input %d is %v, want 3 axes and at least %d columns", i, in[i], c.First+c.Count)
		}
	}
	return op.Attention.Infer(op.narrow(in))
}

// Operations implements [operator.Coster].
func (op SlicedAttention) Operations(in, out []operator.Info) float64 {
	return op.Attention.Operations(op.narrow(in), out)
}

func (op SlicedAttention) narrow(in []operator.Info) []operator.Info {
	in = slices.Clone(in)
	for i, c := range op.Columns {
		if c.Count > 0 {
			in[i] = operator.Tensor(in[i].DType, in[i].Shape[0], in[i].Shape[1], tensor.Fixed(c.Count))
		}
	}
	return in
}

// asSliced returns an operator of [blockwise] in the most general form. Sinks show in a node's inputs.
func asSliced(op operator.Operator) SlicedAttention {
	switch op := op.(type) {
	case operator.Attention:
		return SlicedAttention{Attention: op}
	case operator.SinkAttention:
		return SlicedAttention{Attention: operator.Attention(op)}
	}
	return op.(SlicedAttention)
}

// layoutOf describes q, k or v.
func (op SlicedAttention) layoutOf(n *backend.Node, input int) layout {
	heads := [...]int{inQ: op.Heads, inK: op.KVHeads, inV: op.KVHeads}[input]
	if c := op.Columns[input]; c.Count > 0 {
		return columnsOf(n.In[input].Dims(), heads, c)
	}
	return layoutOf(n.In[input], heads)
}
