package operator

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(Gather{}, GatherElements{}, GatherND{})

// Gather puts the slices of its input at the given indices along Axis in the
// place of that axis. Here as in all gathers and scatters, a negative index counts from the end.
//
// Inputs: x, indices. Output: y.
type Gather struct {
	Axis int `onnx:"axis"`
}

// Signature implements [Operator].
func (Gather) Signature() Signature { return "x:T indices:int64 -> y:T" }

// Derivative implements [Differentiable].
func (Gather) Derivative([]Info) Derivative { return reads("indices") }

// Infer implements [Operator].
func (op Gather) Infer(in []Info) ([]Info, error) {
	x := in[0]
	axis, err := x.Axis(op.Axis)
	if err != nil {
		return nil, err
	}
	return []Info{Tensor(x.DType, slices.Concat(x.Shape[:axis], in[1].Shape, x.Shape[axis+1:])...)}, nil
}

// InputAxes implements [Separable].
func (op Gather) InputAxes(in []Info, out OutputAxis) []int {
	axis, _ := in[0].Axis(op.Axis)
	switch added := in[1].Rank(); {
	case out.Axis < axis:
		return []int{out.Axis}
	case out.Axis < axis+added:
		return []int{Whole, out.Axis - axis}
	default:
		return []int{out.Axis - added + 1}
	}
}

// InferValues implements [ValueInferrer].
func (op Gather) InferValues(in []Info, out Info) []tensor.Dim {
	if in[0].Values == nil || out.Len() == 0 {
		return nil
	}
	indices, _ := in[1].Ints()
	outer, size, inner := in[0].Around(op.Axis)
	var values []tensor.Dim
	for row := range outer {
		for _, index := range indices {
			if index < -size || index >= size {
				return nil
			}
			values = append(values, in[0].Values[(row*size+(index+size)%size)*inner:][:inner]...)
		}
	}
	return values
}

// GatherElements gives, for each index, the input's element at the same place but for Axis.
//
// Inputs: x, indices. Output: y.
type GatherElements struct {
	Axis int `onnx:"axis"`
}

// Signature implements [Operator].
func (GatherElements) Signature() Signature { return "x:T indices:int64 -> y:T" }

// Infer implements [Operator].
func (op GatherElements) Infer(in []Info) ([]Info, error) {
	return []Info{in[1].As(in[0].DType)}, checkElementIndices(in[0], in[1], op.Axis)
}

// InputAxes implements [Separable].
func (op GatherElements) InputAxes(in []Info, out OutputAxis) []int {
	return out.Except(op.Axis, in...)
}

func checkElementIndices(x, indices Info, axis int) error {
	axis, err := x.Axis(axis)
	if err != nil {
		return err
	}
	fits := indices.Rank() == x.Rank()
	for i := 0; fits && i < x.Rank(); i++ {
		fits = i == axis || !exceeds(indices.Shape[i], x.Shape[i])
	}
	if !fits {
		return fmt.Errorf("the indices are %v, want the axes of %v, and no larger but for axis %d", indices, x, axis)
	}
	return nil
}

// exceeds reports whether a and b are numbers of which a is the larger.
func exceeds(a, b tensor.Dim) bool { return Differ(a, b) && a.Max(b) == a }

// GatherND gives the slice of its input that each row of indices leads to.
// The first BatchAxes axes are shared by both inputs.
//
// Inputs: x, indices. Output: y.
type GatherND struct {
	BatchAxes int `onnx:"batch_dims"`
}

// Signature implements [Operator].
func (GatherND) Signature() Signature { return "x:T indices:int64 -> y:T" }

// Infer implements [Operator].
func (op GatherND) Infer(in []Info) ([]Info, error) {
	shape, err := indexedSlices(in[0], in[1], op.BatchAxes)
	return []Info{{Kind: KindTensor, DType: in[0].DType, Shape: shape}}, err
}

// InputAxes implements [Separable].
func (op GatherND) InputAxes(in []Info, out OutputAxis) []int {
	return onlyIf(op.BatchAxes == 0 && out.Axis < in[1].Rank()-1, []int{Whole, out.Axis})
}

// indexedSlices returns the shape of all that rows of indices lead to in x, or nil if its rank is unknown.
func indexedSlices(x, indices Info, batch int) (tensor.Shape, error) {
	last := indices.Rank() - 1
	if batch < 0 || batch > last || batch > x.Rank() || !MayEqual(x.Shape[:batch], indices.Shape[:batch]) {
		return nil, fmt.Errorf("the indices are %v, want %d batch axes like those of %v, and one more", indices, batch, x)
	}
	depth, known := indices.Shape[last].Int()
	if !known {
		return nil, nil
	}
	if depth > x.Rank()-batch {
		return nil, fmt.Errorf("the indices are %v, want rows of at most %d for %v", indices, x.Rank()-batch, x)
	}
	return Tensor(x.DType, slices.Concat(indices.Shape[:last], x.Shape[batch+depth:])...).Shape, nil
}
