package codec

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Conform gives a NumPy array the wanted dtype, since NumPy makes float64 or int64 unless it is told
// otherwise. A float is rounded, and any other loss is an error. Other dtypes are left for the run to refuse.
func Conform(t *tensor.Tensor, want operator.Info) (tensor.Value, error) {
	if want.Kind == operator.KindOptional && want.Elem != nil {
		value, err := Conform(t, *want.Elem)
		return tensor.Optional{Value: value}, err
	}
	if want.Kind != operator.KindTensor || !converts(t.DType(), want.DType) {
		return t, nil
	}
	cast, err := tensor.Cast(t, want.DType)
	if err != nil {
		return nil, err
	}
	before, after := t.Floats(), cast.Floats()
	for i, x := range before {
		if want.DType.IsFloat() && math.IsInf(after[i], 0) && !math.IsInf(x, 0) {
			return nil, fmt.Errorf("element %d is %v, which is too large for %v", i, x, want.DType)
		}
		if !want.DType.IsFloat() && (after[i] != x || t.DType().IsFloat() && math.Abs(x) > 1<<53) {
			return nil, fmt.Errorf("element %d is %v, want a whole number that fits %v", i, x, want.DType)
		}
	}
	return cast, nil
}

func converts(from, to tensor.DType) bool {
	isWhole := func(dtype tensor.DType) bool { return dtype.IsInteger() || dtype == tensor.Bool }
	switch {
	case from == to || !from.IsFloat() && !isWhole(from):
		return false
	case from == tensor.Uint8 && to.IsFloat():
		return false // these are pixels, whose scale only the model's card knows
	}
	return isWhole(to) || to.IsFloat() && to.Bits() >= 16 // narrower floats saturate, which would hide a loss
}
