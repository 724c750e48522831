package operator

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(Identity{}, Shape{}, Size{}, Reshape{}, Flatten{}, Squeeze{}, Unsqueeze{})

// sameElements is shared by the operators that give their first input's elements in the same order.
type sameElements struct{}

// InferValues implements [ValueInferrer].
func (sameElements) InferValues(in []Info, _ Info) []tensor.Dim { return in[0].Values }

// Identity gives its input, which may be a container.
//
// Input: x. Output: y.
type Identity struct {
	sameElements
	onContainers
}

// Signature implements [Operator].
func (Identity) Signature() Signature { return "x:T -> y:T" }

// Infer implements [Operator].
func (Identity) Infer(in []Info) ([]Info, error) { return in[:1], nil }

// Shape gives the dims of its input.
//
// Input: x. Output: dims.
type Shape struct{}

// Signature implements [Operator].
func (Shape) Signature() Signature { return "x:T -> dims:int64; any rank" }

// Infer implements [Operator].
func (Shape) Infer(in []Info) ([]Info, error) {
	if !in[0].Ranked() {
		return []Info{UnknownDims(tensor.Int64, 1)}, nil
	}
	return []Info{Tensor(tensor.Int64, tensor.Fixed(in[0].Rank()))}, nil
}

// InferValues implements [ValueInferrer].
func (Shape) InferValues(in []Info, _ Info) []tensor.Dim { return in[0].Shape }

// Size gives the number of its input's elements.
//
// Input: x. Output: count.
type Size struct{}

// Signature implements [Operator].
func (Size) Signature() Signature { return "x:T -> count:int64; any rank" }

// Infer implements [Operator].
func (Size) Infer([]Info) ([]Info, error) { return []Info{Tensor(tensor.Int64)}, nil }

// InferValues implements [ValueInferrer].
func (Size) InferValues(in []Info, _ Info) []tensor.Dim {
	if !in[0].Ranked() {
		return nil
	}
	return []tensor.Dim{in[0].Shape.Size()}
}

// Reshape gives its input's elements other dims. In the target, -1 stands for
// what is left over, and 0 for the input's dim at that place.
//
// Inputs: x, shape. Output: y.
type Reshape struct {
	sameElements
	AllowZero bool `onnx:"allowzero"` // 0 in the target means 0
}

// Signature implements [Operator].
func (Reshape) Signature() Signature { return "x:T shape:int64! -> y:T; any rank" }

// Infer implements [Operator].
func (op Reshape) Infer(in []Info) ([]Info, error) {
	x := in[0]
	target, err := listOf("target shape", in[1])
	if target == nil {
		return []Info{Unranked(x.DType)}, err
	}
	refuse := func(want string) ([]Info, error) {
		return nil, fmt.Errorf("cannot reshape %v to %v, want %s", x, target, want)
	}
	// Copied dims stay out of both products, so that an empty batch still decides a -1.
	have, want, free := tensor.Fixed(1), tensor.Fixed(1), -1
	copies := func(i int) bool { return i < len(target) && target[i].Is(0) && !op.AllowZero }
	for i, d := range x.Shape {
		if !copies(i) {
			have = have.Mul(d)
		}
	}
	if !x.Ranked() {
		have = tensor.Unknown()
	}
	shape := slices.Clone(target)
	for i, d := range target {
		switch n, _ := d.Int(); {
		case n < -1 || n == -1 && free >= 0:
			return refuse("no negative dim but one -1")
		case n == -1:
			free = i
		case !copies(i):
			want = want.Mul(d)
		case !x.Ranked():
			shape[i] = tensor.Unknown()
		case i >= x.Rank():
			return refuse("a 0 only where the input has an axis")
		default:
			shape[i] = x.Shape[i]
		}
	}
	if overflowed(want, target...) {
		return refuse("as many elements")
	}
	if free >= 0 {
		if want.Is(0) {
			return refuse("no 0 beside a -1")
		}
		shape[free] = have.Div(want)
	}
	if Differ(shape.Size(), x.Shape.Size()) && x.Ranked() {
		return refuse("as many elements")
	}
	return []Info{Tensor(x.DType, shape...)}, nil
}

// InputAxes implements [Separable].
func (Reshape) InputAxes(in []Info, out OutputAxis) []int { return reshapedAxes(in[0], out) }

// Flatten makes a matrix of the axes before Axis and those from it on.
//
// Input: x. Output: y.
type Flatten struct {
	sameElements
	Axis int `onnx:"axis,default=1"`
}

// Signature implements [Operator].
func (Flatten) Signature() Signature { return "x:T -> y:T; any rank" }

// Infer implements [Operator].
func (op Flatten) Infer(in []Info) (out []Info, err error) {
	x, axis := in[0], op.Axis
	if !x.Ranked() {
		return []Info{UnknownDims(x.DType, 2)}, nil
	}
	if axis != x.Rank() {
		axis, err = x.Axis(axis)
		if err != nil {
			return nil, err
		}
	}
	return []Info{Tensor(x.DType, x.Shape[:axis].Size(), x.Shape[axis:].Size())}, nil
}

// InputAxes implements [Separable].
func (Flatten) InputAxes(in []Info, out OutputAxis) []int { return reshapedAxes(in[0], out) }

// Squeeze drops the given axes, whose dims must be 1, or without that input, all such axes.
//
// Inputs: x, axes (optional). Output: y.
type Squeeze struct{ sameElements }

// Signature implements [Operator].
func (Squeeze) Signature() Signature { return "x:T axes:int64?! -> y:T" }

// Infer implements [Operator].
func (Squeeze) Infer(in []Info) ([]Info, error) {
	x := in[0]
	list, err := listOf("list of axes", in[1])
	if list == nil && (in[1].Present() || !x.Sized()) {
		return []Info{Unranked(x.DType)}, err
	}
	axes, known := list.Ints()
	if !known && len(list) <= x.Rank() {
		return []Info{UnknownDims(x.DType, x.Rank()-len(list))}, nil
	}
	if !known {
		return nil, fmt.Errorf("cannot drop %d axes of %v", len(list), x)
	}
	for i, axis := range axes { // one may be listed twice
		axes[i], err = x.Axis(axis)
		if err != nil {
			return nil, err
		}
	}
	shape := make(tensor.Shape, 0, x.Rank())
	for i, d := range x.Shape {
		switch dropped := slices.Contains(axes, i) || !in[1].Present() && d.Is(1); {
		case !dropped:
			shape = append(shape, d)
		case Differ(d, tensor.Fixed(1)):
			return nil, fmt.Errorf("axis %d of %v has dim %v, want 1", i, x, d)
		}
	}
	return []Info{Tensor(x.DType, shape...)}, nil
}

// InputAxes implements [Separable].
func (Squeeze) InputAxes(in []Info, out OutputAxis) []int { return reshapedAxes(in[0], out) }

// Unsqueeze adds axes of dim 1, at the given places of the output.
//
// Inputs: x, axes. Output: y.
type Unsqueeze struct{ sameElements }

// Signature implements [Operator].
func (Unsqueeze) Signature() Signature { return "x:T axes:int64! -> y:T" }

// Infer implements [Operator].
func (Unsqueeze) Infer(in []Info) ([]Info, error) {
	x := in[0]
	list, err := listOf("list of axes", in[1])
	if list == nil {
		return []Info{Unranked(x.DType)}, err
	}
	y := UnknownDims(x.DType, x.Rank()+len(list))
	axes, known := list.Ints()
	if !known {
		return []Info{y}, nil
	}
	if err := distinctAxes(axes, y.Rank()); err != nil {
		return nil, err
	}
	rest := x.Shape
	for i := range y.Shape {
		if slices.Contains(axes, i) {
			y.Shape[i] = tensor.Fixed(1)
		} else {
			y.Shape[i], rest = rest[0], rest[1:]
		}
	}
	return []Info{y}, nil
}

// InputAxes implements [Separable].
func (Unsqueeze) InputAxes(in []Info, out OutputAxis) []int { return reshapedAxes(in[0], out) }

// reshapedAxes finds the axis of x that has as many elements before it as the output's has.
func reshapedAxes(x Info, out OutputAxis) []int {
	for axis, d := range x.Shape {
		if !d.Is(1) && x.Shape[:axis].Size().Same(out.Shape[:out.Axis].Size()) {
			return []int{axis, DimsOnly}
		}
	}
	return nil
}
