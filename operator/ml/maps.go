package ml

import (
	"fmt"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func checkKeys(keys *tensor.Tensor) error {
	if keys == nil || keys.Rank() != 1 || keys.DType() != tensor.Int64 && keys.DType() != tensor.String {
		return fmt.Errorf("the keys are %v, want a vector of int64 or strings", keys)
	}
	return nil
}

// ZipMap makes a sequence with a map for each row of x, [N keys] or [keys], from Keys to the row's elements.
//
// Input: x. Output: maps.
type ZipMap struct{ Keys *tensor.Tensor }

// Signature implements [operator.Operator].
func (ZipMap) Signature() operator.Signature { return "x:float32 -> maps:S" }

// Infer implements [operator.Operator].
func (op ZipMap) Infer(in []operator.Info) ([]operator.Info, error) {
	if err := checkKeys(op.Keys); err != nil {
		return nil, err
	}
	x := in[0]
	if rank := x.Rank(); rank == 0 || rank > 2 || rank > 0 && operator.Differ(x.Shape[rank-1], tensor.Fixed(op.Keys.Len())) {
		return nil, fmt.Errorf("the input is %v, want rows of %d elements, one for each key", x, op.Keys.Len())
	}
	return []operator.Info{operator.SequenceOf(operator.MapOf(op.Keys.DType(), operator.Tensor(tensor.Float32)))}, nil
}

// MapEntries gives the keys and the values of a map, as two vectors in the order of the keys.
//
// Input: x. Outputs: keys, values.
type MapEntries struct{}

// Signature implements [operator.Operator].
func (MapEntries) Signature() operator.Signature { return "x:M -> keys:K values:V; fixed K V" }

// ReadsContainers implements [operator.ContainerReader].
func (MapEntries) ReadsContainers() {}

// Infer implements [operator.Operator].
func (MapEntries) Infer(in []operator.Info) ([]operator.Info, error) {
	m := in[0]
	if m.Kind != operator.KindMap || m.Elem.Kind != operator.KindTensor || m.DType != tensor.Int64 && m.DType != tensor.String {
		return nil, fmt.Errorf("the input is %v, want a map from int64 or strings to scalars", m)
	}
	return []operator.Info{operator.UnknownDims(m.DType, 1), operator.UnknownDims(m.Elem.DType, 1)}, nil
}
