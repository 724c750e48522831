package ml

import (
	"errors"
	"fmt"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Lookup gives the index of the last of Keys that equals each element, or the
// number of keys if none does. NaN equals NaN.
//
// Input: x. Output: index.
type Lookup struct {
	Keys   *tensor.Tensor // of a dtype that the input's holds
	Strict bool           // an element that is no key is an error
}

// Signature implements [operator.Operator].
func (Lookup) Signature() operator.Signature { return "x:T -> index:int64" }

// IsPointwise implements [operator.Pointwise].
func (Lookup) IsPointwise() {}

// Infer implements [operator.Operator].
func (op Lookup) Infer(in []operator.Info) ([]operator.Info, error) {
	if op.Keys == nil {
		return nil, errors.New("there are no keys, want a tensor of them")
	}
	if keys := op.Keys.DType(); keys != in[0].DType && !in[0].DType.Holds(keys) {
		return nil, fmt.Errorf("the input is %v, want %v like the keys", in[0], keys)
	}
	return []operator.Info{in[0].As(tensor.Int64)}, nil
}
