package conv

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// DenseConv is a convolution by constant weights of images that have up to three
// spatial axes and their channels last.
type DenseConv struct {
	Conv   operator.Conv
	Planar bool // the input alone has its channels first
	Direct bool // a later node could show the rounding of Winograd's algorithm
}

// The inputs of [DenseConv] after the image.
const (
	denseWeight = 1 + iota
	denseBias
	denseResidual
	denseGate // a factor for each channel of each image; only a pointwise convolution has it
)

// Signature implements [operator.Operator].
func (DenseConv) Signature() operator.Signature {
	return "x:T w:T bias:T? residual:T? gate:T? -> y:T"
}

// Infer implements [operator.Operator].
func (op DenseConv) Infer(in []operator.Info) ([]operator.Info, error) {
	x := onnxOrder(in[0], op.Planar)
	out, err := operator.Infer(op.Conv, []operator.Info{x, in[denseWeight], in[denseBias], layout.InfoFirst(in[denseResidual])})
	if err != nil {
		return nil, err
	}
	if gate := in[denseGate]; gate.Present() && operator.Differ(gate.Shape.Size(), x.Shape[:2].Size()) {
		return nil, fmt.Errorf("the gate is %v, want a factor for each channel of each image in %v", gate, x)
	}
	return []operator.Info{layout.InfoLast(out[0])}, nil
}

// Operations implements [operator.Coster].
func (op DenseConv) Operations(in, out []operator.Info) float64 { return op.Conv.Operations(in, out) }

func onnxOrder(x operator.Info, planar bool) operator.Info {
	if planar {
		return x
	}
	return layout.InfoFirst(x)
}

// WindowBlock slides a window over each channel of channels-last images. With a
// convolution before it, or a pointwise one after it, it computes a few rows at a
// time, so that the wide images in between stay in the cache. Its second output
// is the mean of each channel of the window's result.
type WindowBlock struct {
	Expand  DenseConv
	Window  operator.Operator // a Conv whose groups are single channels or very small, a MaxPool or an AveragePool
	Project operator.Conv
}

// The inputs of [WindowBlock] after the image. A bias follows each weight.
const (
	expandWeight  = 1
	windowWeight  = 3
	projectWeight = 5
	blockResidual = 7 // of the projection, which it needs
	blockInputs   = 8
)

// Signature implements [operator.Operator].
func (WindowBlock) Signature() operator.Signature {
	return "x:T expand_w:T? expand_bias:T? w:T? bias:T? project_w:T? project_bias:T? residual:T? -> y:T mean:T"
}

// stages describes, in ONNX's order, the input and the result of each of the three stages.
func (op WindowBlock) stages(in []operator.Info) (images [4]operator.Info, err error) {
	images[0] = onnxOrder(in[0], op.Expand.Planar)
	for i, stage := range []operator.Operator{op.Expand.Conv, op.Window, op.Project} {
		args := []operator.Info{images[i]}
		if weight := expandWeight + 2*i; in[weight].Present() {
			args = append(args, in[weight], in[weight+1], operator.Info{})
			if weight == projectWeight {
				args[3] = layout.InfoFirst(in[blockResidual])
			}
		} else if weight != windowWeight {
			images[i+1] = images[i]
			continue
		}
		out, err := operator.Infer(stage, args)
		if err != nil {
			return images, err
		}
		images[i+1] = out[0]
	}
	return images, nil
}

// Infer implements [operator.Operator].
func (op WindowBlock) Infer(in []operator.Info) ([]operator.Info, error) {
	images, err := op.stages(in)
	if err != nil {
		return nil, err
	}
	mean, err := operator.Infer(operator.GlobalAveragePool{}, images[2:3])
	if err != nil {
		return nil, err
	}
	return []operator.Info{layout.InfoLast(images[3]), layout.InfoLast(mean[0])}, nil
}

// Operations implements [operator.Coster].
func (op WindowBlock) Operations(in, _ []operator.Info) (sum float64) {
	images, _ := op.stages(in)
	for i := range 3 {
		if w := in[expandWeight+2*i]; w.Present() {
			sum += operator.Conv{}.Operations([]operator.Info{images[i], w}, images[i+1:])
		}
	}
	return max(sum, float64(images[1].Len()))
}

// Interleave ends a transposed convolution. Each pixel of its channels-last input
// holds a cell of Strides pixels of the output. It lays the cells side by side,
// and cuts Before and After pixels from the ends of each axis.
type Interleave struct{ Strides, Before, After []int }

// Signature implements [operator.Operator].
func (Interleave) Signature() operator.Signature { return "x:T -> y:T" }

// Infer implements [operator.Operator].
func (op Interleave) Infer(in []operator.Info) ([]operator.Info, error) {
	shape := slices.Clone(in[0].Shape)
	channels := &shape[len(shape)-1]
	for i, stride := range op.Strides {
		shape[1+i] = shape[1+i].Mul(tensor.Fixed(stride)).Sub(tensor.Fixed(op.Before[i] + op.After[i]))
		*channels = channels.Div(tensor.Fixed(stride))
	}
	return []operator.Info{operator.Tensor(in[0].DType, shape...)}, nil
}
