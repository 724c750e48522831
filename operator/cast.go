package operator

import (
	"math"

	"github.com/tenon/tenon/tensor"
)

// Cast converts each element to another dtype, as [tensor.Cast] does.
//
// Input: x. Output: y.
type Cast struct {
	pointwise
	To   tensor.DType
	Mode tensor.CastMode
}

// Signature implements [Operator].
func (Cast) Signature() Signature { return "x:T -> y:U; fixed T U" }

// Infer implements [Operator].
func (op Cast) Infer(in []Info) ([]Info, error) {
	_, err := tensor.Caster(in[0].DType, op.To, op.Mode)
	return []Info{in[0].As(op.To)}, err
}

// InferValues implements [ValueInferrer].
func (op Cast) InferValues(in []Info, _ Info) []tensor.Dim {
	if op.To.Holds(in[0].DType) {
		return in[0].Values
	}
	if op.To != tensor.Int32 {
		return nil
	}
	for _, v := range in[0].Values {
		if n, ok := v.Int(); ok && (n < math.MinInt32 || n > math.MaxInt32) {
			return nil
		}
	}
	return in[0].Values
}
