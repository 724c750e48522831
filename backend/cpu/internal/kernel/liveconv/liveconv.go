// Package liveconv computes convolutions whose weights change from run to run,
// as in training, and the gradients of all convolutions.
//
// It works on images that have their channels last, and packs the weight in
// each step. Its rules keep float32 images in that order between steps; the
// backward kernels of ONNX's own operators transpose them on the way in and out.
package liveconv

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel {
	return slices.Concat(
		backend.Backward(convBackward[float32]{}, convBackward[float64]{}),
		backend.Backward(transposeBackward[float32]{}, transposeBackward[float64]{}),
		backend.Forward(liveConv{}),
		backend.Forward(liveTranspose{}),
		backend.Forward(imageGradient{}),
		backend.Forward(weightGradient{}),
	)
}

// dimsFirst returns the dims of a channels-last image in ONNX's order.
func dimsFirst(v operator.Info) []int { return layout.InfoFirst(v).Dims() }

// overwriteResidual lets a pointwise convolution work in place. Winograd's algorithm, which any other may get, could not.
func overwriteResidual(n *backend.Node) {
	if w := n.In[inWeight]; n.In[inResidual].Present() && w.Shape[2:].Size().Is(1) {
		n.InPlace(0, inResidual)
	}
}

type liveConv struct {
	backend.In3[LiveConv, float32, float32, float32, float32]
}

func (liveConv) Bind(op LiveConv, n *backend.Node) (backend.Step, error) {
	overwriteResidual(n)
	return bindForward(n, problemOf(op.Conv, dimsFirst(n.In[inImage]), n.In[inWeight].Dims(), dimsFirst(n.Out[0])), operands[float32]{
		x: matrix.In[float32](inImage), w: matrix.In[float32](inWeight), y: matrix.Out[float32](0),
		bias: matrix.Given[float32](n, inBias), residual: matrix.Given[float32](n, inResidual), activation: simd.Activation(op.Conv.Activation),
	})
}

type imageGradient struct {
	backend.In2[ConvImageGradient, float32, float32, float32]
}

func (imageGradient) Bind(op ConvImageGradient, n *backend.Node) (backend.Step, error) {
	overwriteResidual(n)
	return bindTransposed(n, problemOf(op.Conv, dimsFirst(n.Out[0]), n.In[inWeight].Dims(), dimsFirst(n.In[0])), operands[float32]{
		x: matrix.In[float32](0), w: matrix.In[float32](inWeight), y: matrix.Out[float32](0),
		residual: matrix.Given[float32](n, inResidual), gate: matrix.Given[float32](n, inGate), lo: op.Lo, hi: op.Hi,
	})
}

type weightGradient struct {
	backend.In2[ConvWeightGradient, float32, float32, float32]
}

func (weightGradient) Bind(op ConvWeightGradient, n *backend.Node) (backend.Step, error) {
	p := problemOf(op.Conv, dimsFirst(n.In[0]), op.Weight, dimsFirst(n.In[1]))
	return bindWeightGradient(n, p, matrix.In[float32](0), matrix.In[float32](1), matrix.Out[float32](0), matrix.Wanted[float32](n, 1)), nil
}
