package operator

import (
	"cmp"
	"fmt"

	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/tensor"
)

// Window says how a convolution or a pool slides over the spatial axes of an
// input [batch, channels, spatial...]. An empty list means steps of 1 and no padding.
type Window struct {
	Kernel    []int  `onnx:"kernel_shape"` // a convolution may leave it to its weight
	Strides   []int  `onnx:"strides"`
	Dilations []int  `onnx:"dilations"`
	Pads      []int  `onnx:"pads"`     // before each axis, then after each
	AutoPad   string `onnx:"auto_pad"` // SAME_UPPER, SAME_LOWER or VALID replaces Pads
}

func (w Window) check(x Info) error {
	if x.Rank() < 3 {
		return fmt.Errorf("the input is %v, want a batch, channels and at least one spatial axis", x)
	}
	return window.Spec(w).Check(x.Rank() - 2)
}

// slide describes the output of a window that has passed check.
func (w Window) slide(x Info, channels tensor.Dim, kernel tensor.Shape, ceil bool, fewest int) (Info, error) {
	shape := append(make(tensor.Shape, 0, x.Rank()), x.Shape[0], channels)
	for i, size := range kernel {
		count, err := window.Spec(w).Positions(i, x.Shape[2+i], size, ceil, fewest)
		if err != nil {
			return Info{}, err
		}
		shape = append(shape, count)
	}
	return Tensor(x.DType, shape...), nil
}

// convOperands returns x and its weight with each other's rank, and checks the window against both.
func (w Window) convOperands(x, weight Info) (Info, Info, error) {
	if !x.Ranked() {
		x = UnknownDims(x.DType, weight.Rank())
	} else if !weight.Ranked() {
		weight = UnknownDims(weight.DType, x.Rank())
	}
	if err := w.check(x); err != nil {
		return x, weight, err
	}
	if weight.Rank() != x.Rank() {
		return x, weight, fmt.Errorf("the weight is %v, want as many axes as the input %v", weight, x)
	}
	for i, size := range weight.Shape[2:] {
		if size.Is(0) {
			return x, weight, fmt.Errorf("the weight is %v, want a kernel that is not empty", weight)
		}
		if len(w.Kernel) > 0 && Differ(size, tensor.Fixed(w.Kernel[i])) {
			return x, weight, fmt.Errorf("the weight is %v, but kernel_shape is %v", weight, w.Kernel)
		}
	}
	return x, weight, nil
}

func checkGroups(weight Info, group int) error {
	if n, known := weight.Shape[0].Int(); group < 1 || known && n%group != 0 {
		return fmt.Errorf("group is %d, want a positive divisor of the first dim of the weight %v", group, weight)
	}
	return nil
}

func checkPerChannel(name string, v Info, channels tensor.Dim) error {
	if v.Ranked() && (v.Rank() != 1 || Differ(v.Shape[0], channels)) {
		return fmt.Errorf("the %s is %v, want one element for each of %v channels", name, v, channels)
	}
	return nil
}

// Conv correlates an input [batch, channels, spatial...] with a weight
// [outputs, channels/Group, kernel...], adds a bias for each output channel and
// a residual of the result's dims, and applies Activation.
//
// Inputs: x, w, bias (optional), residual (optional). Output: y.
type Conv struct {
	Window
	Group      int `onnx:"group"` // 0 means 1
	Activation Activation
}

// Signature implements [Operator].
func (Conv) Signature() Signature { return "x:T w:T bias:T? residual:T? -> y:T; any rank" }

// Derivative implements [Differentiable].
func (op Conv) Derivative([]Info) Derivative { return layerDerivative(op.Activation) }

// Infer implements [Operator].
func (op Conv) Infer(in []Info) ([]Info, error) {
	if !in[0].Ranked() && !in[1].Ranked() {
		return in[:1], nil
	}
	x, w, err := op.convOperands(in[0], in[1])
	if err != nil {
		return nil, err
	}
	group := cmp.Or(op.Group, 1)
	if err := cmp.Or(checkGroups(w, group), checkPerChannel("bias", in[2], w.Shape[0])); err != nil {
		return nil, err
	}
	if Differ(w.Shape[1].Mul(tensor.Fixed(group)), x.Shape[1]) {
		return nil, fmt.Errorf("the weight has %v input channels in each of %d groups, but the input %v has %v", w.Shape[1], group, x, x.Shape[1])
	}
	y, err := op.slide(x, w.Shape[0], w.Shape[2:], false, 1)
	if err != nil {
		return nil, err
	}
	if residual := in[3]; residual.Ranked() && !MayEqual(residual.Shape, y.Shape) {
		return nil, fmt.Errorf("the residual is %v, want the result's %v", residual, y)
	}
	return []Info{y}, nil
}

// InputAxes implements [Separable].
func (Conv) InputAxes(in []Info, out OutputAxis) []int {
	return onlyIf(out.Axis == 0, layerAxes(in, out))
}

// Operations implements [Coster].
func (Conv) Operations(in, out []Info) float64 {
	return 2 * float64(out[0].Len()) * float64(product(in[1].Shape[1:]))
}

// ConvTranspose is the transpose of a [Conv]: each input pixel adds its product
// with a weight [channels, outputs/Group, kernel...] to a window of the output.
// Then it adds a bias for each output channel and applies Activation.
//
// Inputs: x, w, bias (optional). Output: y.
type ConvTranspose struct {
	Window
	Group         int   `onnx:"group"`          // 0 means 1
	OutputPadding []int `onnx:"output_padding"` // added at the end of each spatial axis
	OutputShape   []int `onnx:"output_shape"`   // the spatial dims, from which the padding then follows
	Activation    Activation
}

// Signature implements [Operator].
func (ConvTranspose) Signature() Signature { return "x:T w:T bias:T? -> y:T; any rank" }

// Derivative implements [Differentiable].
func (op ConvTranspose) Derivative([]Info) Derivative { return layerDerivative(op.Activation) }

// Infer implements [Operator].
func (op ConvTranspose) Infer(in []Info) ([]Info, error) {
	if !in[0].Ranked() && !in[1].Ranked() {
		return in[:1], nil
	}
	x, w, err := op.convOperands(in[0], in[1])
	if err != nil {
		return nil, err
	}
	group, axes := cmp.Or(op.Group, 1), x.Rank()-2
	shape := tensor.Shape{x.Shape[0], w.Shape[1].Mul(tensor.Fixed(group))}
	if err := cmp.Or(checkGroups(w, group), checkPerChannel("bias", in[2], shape[1]),
		window.CheckList("output_padding", op.OutputPadding, axes, 0), window.CheckList("output_shape", op.OutputShape, axes, 0)); err != nil {
		return nil, err
	}
	if Differ(w.Shape[0], x.Shape[1]) {
		return nil, fmt.Errorf("the weight has %v input channels, but the input %v has %v", w.Shape[0], x, x.Shape[1])
	}
	for i := range axes {
		shape = append(shape, op.spread(i, x.Shape[2+i], w.Shape[2+i]))
	}
	return []Info{Tensor(x.DType, shape...)}, nil
}

// InputAxes implements [Separable].
func (ConvTranspose) InputAxes(in []Info, out OutputAxis) []int { return out.Batch(in[0]) }

// spread returns the output's size along a spatial axis.
func (op ConvTranspose) spread(axis int, in, kernel tensor.Dim) tensor.Dim {
	spec := window.Spec(op.Window)
	switch {
	case len(op.OutputShape) > 0:
		return tensor.Fixed(op.OutputShape[axis])
	case spec.Same():
		return in.Mul(tensor.Fixed(spec.Axis(axis).Stride))
	case len(op.OutputPadding) > 0:
		return unslide(spec.Axis(axis), in, kernel).Add(tensor.Fixed(op.OutputPadding[axis]))
	}
	return unslide(spec.Axis(axis), in, kernel)
}

// unslide returns the size of the input that a window covers in so many positions.
func unslide(a window.Axis, positions, kernel tensor.Dim) tensor.Dim {
	covered := positions.Mul(tensor.Fixed(a.Stride)).Add(kernel.Mul(tensor.Fixed(a.Dilation)))
	return covered.Add(tensor.Fixed(1 - a.Stride - a.Dilation - a.Before - a.After))
}

// Operations implements [Coster].
func (ConvTranspose) Operations(in, _ []Info) float64 {
	return 2 * float64(in[0].Len()) * float64(product(in[1].Shape[1:]))
}
