package liveconv

import (
	"cmp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/compose"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/internal/window"
	"github.com/tenon/tenon/operator"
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
		step = compose.InTurn(step, matrix.BindCopy(matrix.Out[T](inResidual), matrix.In[T](dy), n.In[dy].Len()))
	}
	return step, err
}

type transposeBackward[T tensor.Float] struct {
	backend.In3[operator.ConvTranspose, T, T, T, T]
}

func (transposeBackward[T]) Bind(op operator.ConvTranspose, n *backend.Node) (backend.Step, error) {
	x, w, y, groups := n.In[inImage].Dims(), n.In[inWeight].Dims(), n.In[n.OutGradient(0)].Dims(), cmp.Or(op.Group, 1)
	g := window.Spec(op.Window).Transposed(x[2:], w[2:], y[2:], op.OutputPadding, len(op.OutputShape) > 0)
	return bindPlanar[T](n, problem{g, x[0], groups, w[1], w[0] / groups}, true)
}

// bindPlanar returns the step for the gradients of p, or of its transpose, on
// images in ONNX's order. It works on copies that have their channels last.
func bindPlanar[T tensor.Float](n *backend.Node, p problem, transposed bool) (backend.Step, error) {
	var steps []backend.Step
	channelsLast := func(input int) matrix.Memory[T] {
		batch, channels, pixels := n.In[input].Around(1)
		last := backend.NewScratch[T](n, n.In[input].Len()).Of
		steps = append(steps, matrix.BindTransposes(last, matrix.In[T](input), batch, channels, pixels))
		return last
	}
	dy := channelsLast(n.OutGradient(0))
	batch, channels, pixels := n.In[n.OutGradient(0)].Around(1)
	steps = append(steps, matrix.BindColumnSums(n, matrix.Wanted[T](n, inBias), dy, batch*pixels, channels))
	if n.Out[inWeight].Present() {
		input, result := channelsLast(inImage), dy
		if transposed {
			input, result = result, input
		}
		steps = append(steps, bindWeightGradient(n, p, input, result, matrix.Out[T](inWeight), nil))
	}
	if !n.Out[inImage].Present() || p.isEmpty() {
		return compose.InTurn(append(steps, matrix.Out[T](inImage).Clear())...), nil
	}
	o, bind := operands[T]{x: dy, w: matrix.In[T](inWeight), y: backend.NewScratch[T](n, n.In[inImage].Len()).Of}, bindTransposed[T]
	if transposed {
		bind = bindForward[T]
	}
	step, err := bind(n, p, o)
	batch, channels, pixels = n.In[inImage].Around(1)
	return compose.InTurn(append(steps, step, matrix.BindTransposes(matrix.Out[T](inImage), o.y, batch, pixels, channels))...), err
}
