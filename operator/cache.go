package operator

import (
	"fmt"

	"github.com/tenon/tenon/tensor"
)

// WriteCache lengthens a cache of [batch, heads, sequence, size] with zeros to
// at least a length, and writes fresh keys or values into it, from a position
// for each item of the batch. They are laid out as [Attention]'s inputs are.
//
// Inputs: past, fresh, positions, length. Output: present.
type WriteCache struct {
	// Heads is the number of heads, which fresh rows of rank 4 do not need.
	Heads int
	// Appends lays out the past and the present as [sequence, batch, heads, size], so that a caller may let them share memory.
	Appends bool
}

// Signature implements [Operator].
func (WriteCache) Signature() Signature {
	return "past:T fresh:T positions:int64 length:int64! -> present:T"
}

// Infer implements [Operator].
func (op WriteCache) Infer(in []Info) ([]Info, error) {
	past, positions, length := in[0], in[2], in[3]
	d, err := splitHeads("the update", in[1], op.Heads)
	if err != nil {
		return nil, err
	}
	axis, shape := 2, tensor.Shape{d.batch, d.heads, tensor.Unknown(), d.size}
	if op.Appends {
		axis, shape = 0, tensor.Shape{tensor.Unknown(), d.batch, d.heads, d.size}
	}
	switch {
	case !past.DType.IsFloat() || past.Rank() != 4 || !mayHaveDims(past, shape...):
		return nil, fmt.Errorf("the past is %v, want floats of %v", past, shape)
	case in[1].DType != past.DType:
		return nil, fmt.Errorf("the past is %v and the update is %v, want one dtype", past, in[1])
	case !mayHaveDims(positions, d.batch) || !mayHaveDims(length, tensor.Fixed(1)):
		return nil, fmt.Errorf("the positions are %v and the length is %v, want [%v] and [1]", positions, length, d.batch)
	}
	if least, known := length.Ints(); known {
		shape[axis] = past.Shape[axis].Max(tensor.Fixed(least[0]))
	} else if length.Values != nil {
		shape[axis] = past.Shape[axis].Max(length.Values[0])
	}
	return []Info{Tensor(past.DType, shape...)}, nil
}
