package attention

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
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

type slicedBlockwise struct {
	backend.In3[SlicedAttention, float32, float32, float32, float32]
	choice gemm.Choice
	unit   *gemm.Unit
}

func (k slicedBlockwise) Name() string { return k.unit.Label("slicedBlockwise") }

func (k slicedBlockwise) Load(op SlicedAttention, n *backend.Node) (backend.Binder[SlicedAttention], error) {
	q := n.In[inQ]
	if q.Sized() && op.Columns[inQ].Count > 0 {
		q = operator.Tensor(q.DType, q.Shape[0], q.Shape[1], tensor.Fixed(op.Columns[inQ].Count))
	}
	k.unit = loadUnit(k.choice, n, q, op.Heads)
	return k, nil
}

func (k slicedBlockwise) Bind(op SlicedAttention, n *backend.Node) (backend.Step, error) {
	var layouts [3]layout
	for i, heads := range [...]int{op.Heads, op.KVHeads, op.KVHeads} {
		layouts[i] = layoutOf(n.In[i], heads)
		if op.Columns[i].Count > 0 {
			layouts[i] = columnsOf(n.In[i].Dims(), heads, op.Columns[i])
		}
	}
	return bindAttention(op.Attention, n, k.unit, layouts[inQ], layouts[inK], layouts[inV]), nil
}
