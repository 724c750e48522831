package operator

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(Concat{})

// Concat joins its inputs along Axis. An input with no elements may differ from the others in any dim.
//
// Inputs: parts (repeated). Output: y.
type Concat struct {
	Axis int `onnx:"axis,required"`
}

// Signature implements [Operator].
func (Concat) Signature() Signature { return "parts:T... -> y:T; any rank" }

// Infer implements [Operator].
func (op Concat) Infer(in []Info) ([]Info, error) {
	at := slices.IndexFunc(in, func(v Info) bool { return v.Ranked() && !hasZeroDim(v) })
	if at < 0 {
		at = max(slices.IndexFunc(in, Info.Ranked), 0)
	}
	model := in[at]
	if !model.Ranked() {
		return in[:1], nil
	}
	axis, err := model.Axis(op.Axis)
	if err != nil {
		return nil, err
	}
	shape := slices.Clone(model.Shape)
	shape[axis] = tensor.Fixed(0)
	for _, part := range in {
		fits := part.Rank() == model.Rank()
		for i := 0; fits && i < len(shape); i++ {
			fits = i == axis || !Differ(part.Shape[i], shape[i])
		}
		switch {
		case part.DType != model.DType || part.Ranked() && !fits && !hasZeroDim(part):
			return nil, fmt.Errorf("cannot join %v and %v, want one dtype and the same dims but for axis %d", model, part, axis)
		case !part.Ranked():
			shape[axis] = tensor.Unknown()
		case fits:
			for i, d := range part.Shape {
				if _, fixed := d.Int(); i == axis {
					shape[i] = shape[i].Add(d)
				} else if fixed && !hasZeroDim(part) {
					shape[i] = d
				}
			}
		}
	}
	return []Info{Tensor(model.DType, shape...)}, nil
}

// InputAxes implements [Separable].
func (op Concat) InputAxes(in []Info, out OutputAxis) []int { return out.Except(op.Axis, in...) }

func hasZeroDim(v Info) bool { return slices.Contains(v.Shape, tensor.Fixed(0)) }

// InferValues implements [ValueInferrer].
func (op Concat) InferValues(in []Info, out Info) []tensor.Dim {
	if out.Len() == 0 || !slices.ContainsFunc(in, func(v Info) bool { return v.Values != nil }) {
		return nil
	}
	outer, _, _ := out.Around(op.Axis)
	values := make([]tensor.Dim, 0, out.Len())
	for row := range outer {
		for _, part := range in {
			elements := elementsOf(part)
			width := len(elements) / outer
			values = append(values, elements[row*width:][:width]...)
		}
	}
	return values
}

// Split cuts its input along Axis into Parts outputs. Without sizes they are
// equal, except that the last may be smaller.
//
// Inputs: x, sizes (optional). Outputs: parts (repeated).
type Split struct {
	Axis  int `onnx:"axis"`
	Parts int
}

// Signature implements [Operator].
func (Split) Signature() Signature { return "x:T sizes:int64?! -> parts:T..." }

// Infer implements [Operator].
func (op Split) Infer(in []Info) ([]Info, error) {
	x := in[0]
	if op.Parts < 1 {
		return nil, fmt.Errorf("it has %d outputs, want 1 or more", op.Parts)
	}
	out := slices.Repeat([]Info{x}, op.Parts)
	if !x.Ranked() {
		return out, nil
	}
	axis, err := x.Axis(op.Axis)
	if err != nil {
		return nil, err
	}
	sizes := op.sizes(x.Shape[axis], in[1])
	if len(sizes) != op.Parts {
		return nil, fmt.Errorf("it has %d sizes, want one for each of its %d outputs", len(sizes), op.Parts)
	}
	total := tensor.Fixed(0)
	for i, size := range sizes {
		total = total.Add(size)
		out[i].Shape = slices.Clone(x.Shape)
		out[i].Shape[axis] = size
	}
	if Differ(total, x.Shape[axis]) || overflowed(total, sizes...) {
		return nil, fmt.Errorf("the sizes are %v, want them to add up to axis %d of %v", sizes, axis, x)
	}
	return out, nil
}

// InputAxes implements [Separable].
func (op Split) InputAxes(in []Info, out OutputAxis) []int { return out.Except(op.Axis, in[0]) }

func (op Split) sizes(whole tensor.Dim, given Info) tensor.Shape {
	if !given.Present() {
		others := tensor.Fixed(op.Parts - 1)
		size := whole.Add(others).Div(tensor.Fixed(op.Parts))
		return append(slices.Repeat(tensor.Shape{size}, op.Parts-1), whole.Sub(size.Mul(others)))
	}
	if sizes := elementsOf(given); sizes != nil {
		return sizes
	}
	return UnknownDims(given.DType, op.Parts).Shape
}
