package liveconv

import (
	"fmt"

	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// LiveConv is a convolution of channels-last images by a weight that need not be constant.
type LiveConv struct{ Conv operator.Conv }

// Signature implements [operator.Operator].
func (op LiveConv) Signature() operator.Signature { return op.Conv.Signature() }

// Infer implements [operator.Operator].
func (op LiveConv) Infer(in []operator.Info) ([]operator.Info, error) {
	return layout.Infer(op.Conv, in[inImage], in[inWeight], in[inBias], layout.InfoFirst(in[inResidual]))
}

// Operations implements [operator.Coster].
func (op LiveConv) Operations(in, out []operator.Info) float64 { return op.Conv.Operations(in, out) }

// ConvImageGradient gives the gradient of a convolution's channels-last input,
// whose dims it takes in ONNX's order. It adds a residual, and then gives 0
// wherever the gate is not above Lo and below Hi, as the gradient of a clamp does.
type ConvImageGradient struct {
	Conv   operator.Conv
	Lo, Hi float32
}

// The inputs of [ConvImageGradient] that a convolution lacks.
const (
	inDims = 2
	inGate = 4
)

// Signature implements [operator.Operator].
func (ConvImageGradient) Signature() operator.Signature {
	return "dy:T w:T dims:int64! residual:T? gate:T? -> dx:T"
}

// Infer implements [operator.Operator].
func (op ConvImageGradient) Infer(in []operator.Info) ([]operator.Info, error) {
	dims := operator.Backward{Inputs: []operator.BackwardInput{{DType: in[0].DType, DimsOnly: true}}}
	x := layout.InfoLast(dims.Forward(in[inDims : inDims+1])[0])
	for _, v := range in[inResidual:] {
		if v.Present() && !operator.MayEqual(v.Shape, x.Shape) {
			return nil, fmt.Errorf("the residual or the gate is %v, want %v", v, x)
		}
	}
	return []operator.Info{x}, checkResult(op.Conv, x, in[inWeight], in[0])
}

// Operations implements [operator.Coster].
func (op ConvImageGradient) Operations(in, _ []operator.Info) float64 {
	return op.Conv.Operations(in, in)
}

// checkResult refuses a gradient that has not the dims of the convolution's result.
func checkResult(op operator.Conv, x, w, dy operator.Info) error {
	_, err := operator.Infer(LiveConv{op}, []operator.Info{x, w, {}, dy})
	return err
}

// ConvWeightGradient gives the gradients of a convolution's weight and bias from channels-last images.
type ConvWeightGradient struct {
	Conv   operator.Conv
	Weight []int // its dims
}

// Signature implements [operator.Operator].
func (ConvWeightGradient) Signature() operator.Signature { return "x:T dy:T -> dw:T dbias:T" }

// Infer implements [operator.Operator].
func (op ConvWeightGradient) Infer(in []operator.Info) ([]operator.Info, error) {
	w := operator.Tensor(in[0].DType, tensor.ShapeOf(op.Weight...)...)
	return []operator.Info{w, operator.Tensor(w.DType, w.Shape[0])}, checkResult(op.Conv, in[0], w, in[1])
}

// Operations implements [operator.Coster].
func (op ConvWeightGradient) Operations(in, out []operator.Info) float64 {
	return op.Conv.Operations([]operator.Info{in[0], out[0]}, in[1:])
}
