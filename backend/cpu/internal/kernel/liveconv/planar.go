package liveconv

import (
	"cmp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/tensor"
)

// The inputs of a convolution.
const (
	inImage = iota
	inWeight
	inBias
	inResidual
)

type convBackward[T tensor.Float] struct {
	backend.In3[operator.Conv, T, T, T, T]
}

func (convBackward[T]) Bind(op operator.Conv, n *backend.Node) (backend.Step, error) {
	dy := n.OutGradient(0)
	p := problemOf(op, n.In[inImage].Dims(), n.In[inWeight].Dims(), n.In[dy].Dims())
	step, err := bindPlanar[T](n, p, false)
	if n.Out[inResidual].Present() {
		step = backend.Sequential(step, matrix.BindCopy(matrix.Out[T](inResidual), matrix.In[T](dy), n.In[dy].Len()))
	}
	return step, err
}

type transposeBackward[T tensor.Float] struct {
	backend.In3[operator.ConvTranspose, T, T, T, T]
}

func (transposeBackward[T]) Bind(op operator.ConvTranspose, n *backend.Node) (backend.Step, error) {
	return bindPlanar[T](n, transposeOf(op, n, n.In[n.OutGradient(0)].Dims()), true)
}

// transposeOf returns the convolution whose transpose op is.
func transposeOf(op operator.ConvTranspose, n *backend.Node, y []int) problem {
	x, w, groups := n.In[inImage].Dims(), n.In[inWeight].Dims(), cmp.Or(op.Group, 1)
	g := window.Spec(op.Window).Transposed(x[2:], w[2:], y[2:], op.OutputPadding, len(op.OutputShape) > 0)
	return problem{g, x[0], groups, w[1], w[0] / groups}
}

// liveTranspose computes a ConvTranspose as the gradient of a convolution.
type liveTranspose struct {
	backend.In3[operator.ConvTranspose, float32, float32, float32, float32]
}

func (liveTranspose) Bind(op operator.ConvTranspose, n *backend.Node) (backend.Step, error) {
	p := transposeOf(op, n, n.Out[0].Dims())
	if n.In[inWeight].Const != nil || p.isEmpty() || p.inputs < shallow/2 && !p.isDepthwise() {
		return nil, backend.Decline("the weight is a constant, or has few outputs")
	}
	o := operands[float32]{w: matrix.In[float32](inWeight), bias: matrix.Given[float32](n, inBias), activation: simd.Activation(op.Activation)}
	var enter, leave backend.Step
	o.x, enter = lastOfInput[float32](n, inImage)
	o.y, leave = lastOfOutput[float32](n, 0)
	step, err := bindTransposed(n, p, o)
	return backend.Sequential(enter, step, leave), err
}

// lastOfInput returns memory for an input with its channels last, and the step that fills it.
func lastOfInput[T tensor.Float](n *backend.Node, i int) (matrix.Memory[T], backend.Step) {
	batch, channels, pixels := n.In[i].Around(1)
	last := backend.NewScratch[T](n, n.In[i].Len()).Of
	return last, matrix.BindTransposes(last, matrix.In[T](i), batch, channels, pixels)
}

// lastOfOutput returns memory for an output with its channels last, and the step that makes the output from it.
func lastOfOutput[T tensor.Float](n *backend.Node, i int) (matrix.Memory[T], backend.Step) {
	batch, channels, pixels := n.Out[i].Around(1)
	last := backend.NewScratch[T](n, n.Out[i].Len()).Of
	return last, matrix.BindTransposes(matrix.Out[T](i), last, batch, pixels, channels)
}

// bindPlanar returns the step for the gradients of p, or of its transpose, on
// images in ONNX's order. It works on copies that have their channels last.
func bindPlanar[T tensor.Float](n *backend.Node, p problem, transposed bool) (backend.Step, error) {
	dy, enter := lastOfInput[T](n, n.OutGradient(0))
	batch, channels, pixels := n.In[n.OutGradient(0)].Around(1)
	steps := []backend.Step{enter, matrix.BindColumnSums(n, matrix.Wanted[T](n, inBias), dy, batch*pixels, channels)}
	if n.Out[inWeight].Present() {
		input, enter := lastOfInput[T](n, inImage)
		result := dy
		if transposed {
			input, result = result, input
		}
		steps = append(steps, enter, bindWeightGradient(n, p, input, result, matrix.Out[T](inWeight), nil))
	}
	if !n.Out[inImage].Present() || p.isEmpty() {
		return backend.Sequential(append(steps, matrix.Out[T](inImage).Clear())...), nil
	}
	bind := bindTransposed[T]
	if transposed {
		bind = bindForward[T]
	}
	dx, leave := lastOfOutput[T](n, inImage)
	step, err := bind(n, p, operands[T]{x: dy, w: matrix.In[T](inWeight), y: dx})
	return backend.Sequential(append(steps, step, leave)...), err
}
