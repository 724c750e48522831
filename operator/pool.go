package operator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(AveragePool{}, GlobalAveragePool{}, GlobalMaxPool{}, MaxUnpool{})

var errNoKernel = errors.New("kernel_shape is missing, want the size of the window")

func (w Window) pool(x Info, ceil bool) ([]Info, error) {
	if err := w.check(x); err != nil {
		return nil, err
	}
	if len(w.Kernel) == 0 {
		return nil, errNoKernel
	}
	if err := w.checkTaps(x); err != nil {
		return nil, err
	}
	y, err := w.slide(x, x.Shape[1], tensor.ShapeOf(w.Kernel...), ceil, 0)
	return []Info{y}, err
}

// checkTaps bounds a pool's time: every tap takes some, even in the padding.
func (w Window) checkTaps(x Info) error {
	const roomy = 1 << 20
	sizes, known := x.Shape[2:].Ints()
	if !known {
		return nil
	}
	taps, pixels := 1.0, 1.0
	for i, size := range sizes {
		taps *= float64(window.Spec(w).Taps(i, size, w.Kernel[i]))
		pixels *= float64(size)
	}
	if taps > max(pixels, roomy) {
		return fmt.Errorf("kernel_shape is %v, want at most %d taps within the padding, or as many as %v has pixels", w.Kernel, roomy, x)
	}
	return nil
}

// MaxPool gives the largest element of each window, and its index in the whole input.
//
// Input: x. Outputs: y, indices.
type MaxPool struct {
	Window
	Ceil        bool `onnx:"ceil_mode"`     // keep a last window that overhangs the padding
	ColumnMajor bool `onnx:"storage_order"` // indices count the first spatial axis fastest
}

// Signature implements [Operator].
func (MaxPool) Signature() Signature { return "x:T -> y:T indices:int64" }

// Derivative implements [Differentiable].
func (MaxPool) Derivative([]Info) Derivative { return reads("x") }

// Infer implements [Operator].
func (op MaxPool) Infer(in []Info) ([]Info, error) {
	out, err := op.pool(in[0], op.Ceil)
	if err != nil {
		return nil, err
	}
	return append(out, out[0].As(tensor.Int64)), nil
}

// InputAxes implements [Separable]. The indices count through the whole batch.
func (MaxPool) InputAxes(in []Info, out OutputAxis) []int {
	return onlyIf(out.Output == 0, out.Batch(in[0]))
}

// AveragePool gives the mean of each window.
//
// Input: x. Output: y.
type AveragePool struct {
	Window
	Ceil         bool `onnx:"ceil_mode"`         // keep a last window that overhangs the padding
	CountPadding bool `onnx:"count_include_pad"` // padding counts as zeros
}

// Signature implements [Operator].
func (AveragePool) Signature() Signature { return "x:T -> y:T" }

// Derivative implements [Differentiable].
func (AveragePool) Derivative([]Info) Derivative { return reads() }

// Infer implements [Operator].
func (op AveragePool) Infer(in []Info) ([]Info, error) { return op.pool(in[0], op.Ceil) }

// InputAxes implements [Separable].
func (AveragePool) InputAxes(in []Info, out OutputAxis) []int { return out.Batch(in[0]) }

// LpPool gives the P-norm of each window.
//
// Input: x. Output: y.
type LpPool struct {
	Window
	Ceil bool `onnx:"ceil_mode"` // keep a last window that overhangs the padding
	P    float32
}

// Signature implements [Operator].
func (LpPool) Signature() Signature { return "x:T -> y:T" }

// Derivative implements [Differentiable].
func (LpPool) Derivative([]Info) Derivative { return reads("x", "y") }

// Infer implements [Operator].
func (op LpPool) Infer(in []Info) ([]Info, error) {
	if err := checkNormOrder(op.P); err != nil {
		return nil, err
	}
	return op.pool(in[0], op.Ceil)
}

// InputAxes implements [Separable].
func (LpPool) InputAxes(in []Info, out OutputAxis) []int { return out.Batch(in[0]) }

func checkNormOrder(p float32) error {
	if p > 0 {
		return nil
	}
	return fmt.Errorf("p is %v, want more than 0", p)
}

// globalPool reduces each spatial axis to 1.
type globalPool struct{}

// Signature implements [Operator].
func (globalPool) Signature() Signature { return "x:T -> y:T" }

// Infer implements [Operator].
func (globalPool) Infer(in []Info) ([]Info, error) {
	x := in[0]
	if x.Rank() < 2 {
		return nil, fmt.Errorf("the input is %v, want a batch and channels", x)
	}
	return []Info{Tensor(x.DType, slices.Concat(x.Shape[:2], slices.Repeat(tensor.ShapeOf(1), x.Rank()-2))...)}, nil
}

// InputAxes implements [Separable].
func (globalPool) InputAxes(in []Info, out OutputAxis) []int { return out.Batch(in[0]) }

// Operations implements [Coster].
func (globalPool) Operations(in, _ []Info) float64 { return float64(in[0].Len()) }

// GlobalAveragePool gives the mean of each channel of each image.
//
// Input: x. Output: y.
type GlobalAveragePool struct{ globalPool }

// Derivative implements [Differentiable].
func (GlobalAveragePool) Derivative([]Info) Derivative { return reads() }

// GlobalMaxPool gives the largest element of each channel of each image.
//
// Input: x. Output: y.
type GlobalMaxPool struct{ globalPool }

// Derivative implements [Differentiable].
func (GlobalMaxPool) Derivative([]Info) Derivative { return reads("x", "y") }

// GlobalLpPool gives the P-norm of each channel of each image.
//
// Input: x. Output: y.
type GlobalLpPool struct {
	globalPool
	P float32
}

// Derivative implements [Differentiable].
func (GlobalLpPool) Derivative([]Info) Derivative { return reads("x", "y") }

// Infer implements [Operator].
func (op GlobalLpPool) Infer(in []Info) ([]Info, error) {
	if err := checkNormOrder(op.P); err != nil {
		return nil, err
	}
	return op.globalPool.Infer(in)
}

// MaxUnpool puts each element where its index from [MaxPool] says, among zeros.
// The indices count in the dims that the window implies; a shape, if given, then
// adds zeros at the end of each axis.
//
// Inputs: x, indices, shape (optional). Output: y.
type MaxUnpool struct{ Window }

// Signature implements [Operator].
func (MaxUnpool) Signature() Signature { return "x:T indices:int64 shape:int64?! -> y:T" }

// Infer implements [Operator].
func (op MaxUnpool) Infer(in []Info) ([]Info, error) {
	x, indices, stated := in[0], in[1], in[2]
	if err := op.check(x); err != nil {
		return nil, err
	}
	if len(op.Kernel) == 0 {
		return nil, errNoKernel
	}
	if !MayEqual(x.Shape, indices.Shape) {
		return nil, fmt.Errorf("the indices are %v, want the dims of the input %v", indices, x)
	}
	shape := slices.Clone(x.Shape)
	for i, size := range op.Kernel {
		shape[2+i] = unslide(window.Spec(op.Window).Axis(i), x.Shape[2+i], tensor.Fixed(size))
	}
	if !stated.Present() {
		return []Info{Tensor(x.DType, shape...)}, nil
	}
	dims, known := stated.Ints()
	if !known {
		return []Info{UnknownDims(x.DType, x.Rank())}, nil
	}
	if !slices.EqualFunc(shape, dims, func(least tensor.Dim, dim int) bool { n, _ := least.Int(); return n >= 0 && dim >= n }) {
		return nil, fmt.Errorf("the output's shape is %v, want at least %v", dims, shape)
	}
	return []Info{Tensor(x.DType, tensor.ShapeOf(dims...)...)}, nil
}
