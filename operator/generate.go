package operator

import (
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(OneHot{})

// ConstantOfShape gives a tensor of the given dims that is filled with one value.
//
// Input: shape. Output: y.
type ConstantOfShape struct {
	Value *tensor.Tensor `onnx:"value"` // one element; nil is float32 zero
}

// Signature implements [Operator].
func (ConstantOfShape) Signature() Signature { return "shape:int64! -> y:T" }

// Infer implements [Operator].
func (op ConstantOfShape) Infer(in []Info) ([]Info, error) {
	y := Unranked(tensor.Float32)
	if op.Value != nil {
		y.DType = op.Value.DType()
		if op.Value.Len() != 1 {
			return nil, fmt.Errorf("the value is %v, want one element", op.Value)
		}
	}
	var err error
	y.Shape, err = listOf("shape", in[0])
	return []Info{y}, err
}

// InputAxes implements [Separable].
func (ConstantOfShape) InputAxes(_ []Info, _ OutputAxis) []int { return []int{DimsOnly} }

// InferValues implements [ValueInferrer].
func (op ConstantOfShape) InferValues(_ []Info, out Info) []tensor.Dim {
	return slices.Repeat(tensor.ShapeOf(op.Value.Ints()...), out.Len())
}

// Range gives the numbers from start in steps of delta that come before limit.
//
// Inputs: start, limit, delta. Output: y.
type Range struct{}

// Signature implements [Operator].
func (Range) Signature() Signature { return "start:T! limit:T! delta:T! -> y:T; any rank" }

// Infer implements [Operator].
func (op Range) Infer(in []Info) ([]Info, error) {
	dtype := in[0].DType
	for _, v := range in {
		if v.DType != dtype || v.Sized() && v.Len() != 1 || !dtype.IsInteger() && !dtype.IsFloat() {
			return nil, fmt.Errorf("the inputs are %v, want three numbers of one dtype", in)
		}
	}
	if delta, known := in[2].Float(); known && delta == 0 {
		return nil, fmt.Errorf("delta is %v, want another number", delta)
	}
	count, err := op.count(in)
	return []Info{Tensor(dtype, count)}, err
}

func (Range) count(in []Info) (tensor.Dim, error) {
	if in[0].DType.IsFloat() {
		start, startKnown := in[0].Float()
		limit, limitKnown := in[1].Float()
		delta, deltaKnown := in[2].Float()
		if !startKnown || !limitKnown || !deltaKnown {
			return tensor.Unknown(), nil
		}
		span := limit - start
		if in[0].DType != tensor.Float64 {
			span = float64(float32(span))
		}
		count := max(math.Ceil(span/delta), 0)
		if !(count < math.MaxInt/2) {
			return tensor.Unknown(), fmt.Errorf("the range from %v to %v by %v has %v elements, want fewer", start, limit, delta, count)
		}
		return tensor.Fixed(int(count)), nil
	}
	start, limit, delta := soleElement(in[0]), soleElement(in[1]), soleElement(in[2])
	if _, known := delta.Int(); !known {
		return tensor.Unknown(), nil
	}
	// Rounding the negated quotient down rounds the quotient up.
	zero := tensor.Fixed(0)
	count := zero.Sub(start.Sub(limit).Div(delta))
	if overflowed(count, start, limit) {
		return count, fmt.Errorf("the range from %v to %v by %v overflows, want fewer elements", start, limit, delta)
	}
	return count.Max(zero), nil
}

// InferValues implements [ValueInferrer].
func (Range) InferValues(in []Info, out Info) []tensor.Dim {
	values := make([]tensor.Dim, out.Len())
	for i := range values {
		values[i] = soleElement(in[0]).Add(soleElement(in[2]).Mul(tensor.Fixed(i)))
	}
	return values
}

func soleElement(v Info) tensor.Dim {
	if elements := elementsOf(v); len(elements) == 1 {
		return elements[0]
	}
	return tensor.Unknown()
}

// OneHot adds an axis of the given depth at Axis of the output. Along it each
// index picks the place of values[1]; all others have values[0].
//
// Inputs: indices, depth, values. Output: y.
type OneHot struct {
	Axis int `onnx:"axis,default=-1"`
}

// Signature implements [Operator].
func (OneHot) Signature() Signature { return "indices:int64 depth:int64! values:T -> y:T" }

// Infer implements [Operator].
func (op OneHot) Infer(in []Info) ([]Info, error) {
	indices, depth, values := in[0], in[1], in[2]
	axis := []int{op.Axis}
	if err := distinctAxes(axis, indices.Rank()+1); err != nil {
		return nil, err
	}
	if values.Sized() && values.Len() != 2 {
		return nil, fmt.Errorf("the values are %v, want two elements", values)
	}
	shape := slices.Insert(slices.Clone(indices.Shape), axis[0], soleElement(depth))
	return []Info{Tensor(values.DType, shape...)}, oneElement("depth", depth)
}

// InputAxes implements [Separable].
func (op OneHot) InputAxes(_ []Info, out OutputAxis) []int {
	if out.before(op.Axis) {
		return []int{out.Axis}
	}
	return onlyIf(!out.Is(op.Axis), []int{out.Axis - 1})
}
