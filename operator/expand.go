package operator

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(Expand{}, Tile{}, Pad{})

// Expand broadcasts its input against a shape.
//
// Inputs: x, shape. Output: y.
type Expand struct{}

// Signature implements [Operator].
func (Expand) Signature() Signature { return "x:T shape:int64! -> y:T" }

// Derivative implements [Differentiable].
func (Expand) Derivative([]Info) Derivative { return reads() }

// Infer implements [Operator].
func (Expand) Infer(in []Info) ([]Info, error) {
	target, err := listOf("target shape", in[1])
	if target == nil {
		return []Info{Unranked(in[0].DType)}, err
	}
	shape, err := Broadcast(in[0].Shape, target)
	return []Info{Tensor(in[0].DType, shape...)}, err
}

// InputAxes implements [Separable].
func (Expand) InputAxes(in []Info, out OutputAxis) []int {
	return joined(out.Broadcast(in[0]), []int{DimsOnly})
}

// InferValues implements [ValueInferrer].
func (Expand) InferValues(in []Info, out Info) []tensor.Dim {
	if in[0].Values == nil || out.Len() == 0 {
		return nil
	}
	dims, strides := in[0].Dims(), make([]int, out.Rank())
	for i, stride := range rowMajorStrides(dims) {
		if dims[i] != 1 {
			strides[out.Rank()-len(dims)+i] = stride
		}
	}
	return appendStrided(nil, in[0].Values, 0, out.Dims(), strides)
}

// Tile repeats its input along each axis.
//
// Inputs: x, repeats. Output: y.
type Tile struct{}

// Signature implements [Operator].
func (Tile) Signature() Signature { return "x:T repeats:int64! -> y:T" }

// Derivative implements [Differentiable].
func (Tile) Derivative([]Info) Derivative { return reads() }

// Infer implements [Operator].
func (Tile) Infer(in []Info) ([]Info, error) {
	x, repeats := in[0], elementsOf(in[1])
	y := UnknownDims(x.DType, x.Rank())
	if repeats != nil && len(repeats) != x.Rank() {
		return nil, fmt.Errorf("the repeats are %v, want one for each axis of %v", repeats, x)
	}
	for i, count := range repeats {
		y.Shape[i] = x.Shape[i].Mul(count)
		if n, _ := count.Int(); n < 0 || overflowed(y.Shape[i], x.Shape[i], count) {
			return nil, fmt.Errorf("the repeats of %v are %v, want none that is negative or overflows", x, repeats)
		}
	}
	return []Info{y}, nil
}

// InputAxes implements [Separable]. Along an axis that grows, each part has whole copies of x.
func (Tile) InputAxes(in []Info, out OutputAxis) []int {
	if out.Along(in[0]) == nil {
		return []int{Whole, DimsOnly}
	}
	return []int{out.Axis, DimsOnly}
}

// PadMode says what a [Pad] adds.
type PadMode uint8

// The modes of [Pad].
const (
	PadConstant PadMode = iota // a value, which is zero unless given
	PadReflect                 // the elements mirrored about the first and last
	PadEdge                    // the first and last elements
	PadWrap                    // the elements from the other end
)

// Pad adds elements at both ends of the given axes, or of all. The pads list
// every start and then every end. Negative pads crop, which is done first.
//
// Inputs: x, pads, value (optional), axes (optional). Output: y.
type Pad struct {
	Mode PadMode `onnx:"mode,oneof=constant|reflect|edge|wrap"`
}

// The positions of the inputs of [Pad].
const (
	PadInput = iota
	PadAmounts
	PadValue
	PadAxes
)

// Signature implements [Operator].
func (Pad) Signature() Signature { return "x:T pads:int64! value:T? axes:int64?! -> y:T" }

// Infer implements [Operator].
func (op Pad) Infer(in []Info) ([]Info, error) {
	x, pads, value := in[0], elementsOf(in[1]), in[2]
	if op.Mode > PadWrap {
		return nil, fmt.Errorf("the mode is %d, want a PadMode", op.Mode)
	}
	if value.Present() && (value.DType != x.DType || value.Len() > 1) {
		return nil, fmt.Errorf("the value is %v, want one %v", value, x.DType)
	}
	axes, err := axesOrFirst(in[3], x.Rank(), x.Rank())
	if axes == nil || pads == nil || err != nil {
		return []Info{UnknownDims(x.DType, x.Rank())}, err
	}
	if len(pads) != 2*len(axes) {
		return nil, fmt.Errorf("the pads are %v, want two for each of %d axes", pads, len(axes))
	}
	shape, zero := slices.Clone(x.Shape), tensor.Fixed(0)
	for i, axis := range axes {
		size, before, after := x.Shape[axis], pads[i], pads[len(axes)+i]
		shape[axis] = size.Add(before).Add(after)
		cropped := size.Add(before.Min(zero)).Add(after.Min(zero))
		if overflowed(shape[axis].Add(cropped), size, before, after) {
			return nil, fmt.Errorf("the pads of %v are %v, want none that overflows", x, pads)
		}
		if kept, known := cropped.Int(); known && kept < 1 && op.Mode != PadConstant && Differ(shape[axis], zero) {
			return nil, fmt.Errorf("the pads %v leave nothing of axis %d of %v, want an element to repeat", pads, axis, x)
		}
	}
	return []Info{Tensor(x.DType, shape...)}, nil
}

// InputAxes implements [Separable].
func (Pad) InputAxes(in []Info, out OutputAxis) []int {
	pads, padsKnown := in[PadAmounts].Ints()
	axes, axesKnown := listedAxes(in[PadAxes], out.Rank())
	i := slices.IndexFunc(axes, out.Is)
	return onlyIf(padsKnown && axesKnown && len(pads) == 2*len(axes) && (i < 0 || pads[i] == 0 && pads[i+len(axes)] == 0), out.Along(in[0]))
}
