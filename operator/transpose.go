package operator

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(Transpose{}, DepthToSpace{}, SpaceToDepth{})

// Transpose makes axis Perm[i] of its input axis i of its output. With no Perm
// it reverses the axes; the canonical form lists them if the rank is known.
//
// Input: x. Output: y.
type Transpose struct {
	Perm []int `onnx:"perm"`
}

// Signature implements [Operator].
func (Transpose) Signature() Signature { return "x:T -> y:T; any rank" }

// Inverse returns the transpose that undoes op.
func (op Transpose) Inverse() Transpose {
	back := slices.Clone(op.Perm)
	for to, from := range op.Perm {
		back[(from+len(back))%len(back)] = to
	}
	return Transpose{Perm: back}
}

// Infer implements [Operator].
func (op Transpose) Infer(in []Info) ([]Info, error) {
	x := in[0]
	if !x.Ranked() && len(op.Perm) > 0 {
		x = UnknownDims(x.DType, len(op.Perm))
	}
	valid := len(op.Perm) == 0 || len(op.Perm) == x.Rank()
	for i, axis := range op.Perm {
		valid = valid && axis >= 0 && axis < x.Rank() && !slices.Contains(op.Perm[:i], axis)
	}
	if !valid {
		return nil, fmt.Errorf("the permutation is %v, want each axis of %v once", op.Perm, x)
	}
	x.Shape = inOrder(x.Shape, op.Perm)
	return []Info{x}, nil
}

// InputAxes implements [Separable].
func (op Transpose) InputAxes(_ []Info, out OutputAxis) []int {
	if len(op.Perm) == 0 {
		return []int{out.Rank() - 1 - out.Axis}
	}
	return []int{(op.Perm[out.Axis] + out.Rank()) % out.Rank()}
}

// InferValues implements [ValueInferrer].
func (op Transpose) InferValues(in []Info, out Info) []tensor.Dim {
	if len(in[0].Values) == 0 {
		return nil
	}
	return appendStrided(nil, in[0].Values, 0, out.Dims(), inOrder(rowMajorStrides(in[0].Dims()), op.Perm))
}

// inOrder returns items in the order of perm, or reversed if it is empty.
func inOrder[T any](items []T, perm []int) []T {
	out := slices.Clone(items)
	slices.Reverse(out)
	for i, from := range perm {
		out[i] = items[from]
	}
	return out
}

// DepthToSpace moves channels of an NCHW image into square blocks of pixels.
//
// Input: x. Output: y.
type DepthToSpace struct {
	Block int `onnx:"blocksize,required"`
	// ChannelsFirst says that a block's pixels are neighbours among the input's
	// channels (ONNX's CRD), rather than the output's channels being so (DCR).
	ChannelsFirst bool `onnx:"mode,oneof=DCR|CRD"`
}

// Signature implements [Operator].
func (DepthToSpace) Signature() Signature { return "x:T -> y:T" }

// Infer implements [Operator].
func (op DepthToSpace) Infer(in []Info) ([]Info, error) {
	x, block := in[0], tensor.Fixed(op.Block)
	if err := checkPixelBlock(x, op.Block); err != nil {
		return nil, err
	}
	area := block.Mul(block)
	channels := x.Shape[1].Div(area)
	if Differ(channels.Mul(area), x.Shape[1]) {
		return nil, fmt.Errorf("the input is %v, want channels that are a multiple of %v", x, area)
	}
	return []Info{Tensor(x.DType, x.Shape[0], channels, x.Shape[2].Mul(block), x.Shape[3].Mul(block))}, nil
}

// InputAxes implements [Separable].
func (DepthToSpace) InputAxes(in []Info, out OutputAxis) []int { return out.Batch(in[0]) }

// SpaceToDepth moves square blocks of an NCHW image's pixels into channels. It undoes [DepthToSpace].
//
// Input: x. Output: y.
type SpaceToDepth struct {
	Block int `onnx:"blocksize,required"`
}

// Signature implements [Operator].
func (SpaceToDepth) Signature() Signature { return "x:T -> y:T" }

// Infer implements [Operator].
func (op SpaceToDepth) Infer(in []Info) ([]Info, error) {
	x, block := in[0], tensor.Fixed(op.Block)
	if err := checkPixelBlock(x, op.Block); err != nil {
		return nil, err
	}
	height, width := x.Shape[2].Div(block), x.Shape[3].Div(block)
	if Differ(height.Mul(block), x.Shape[2]) || Differ(width.Mul(block), x.Shape[3]) {
		return nil, fmt.Errorf("the input is %v, want a height and width that are multiples of %d", x, op.Block)
	}
	return []Info{Tensor(x.DType, x.Shape[0], x.Shape[1].Mul(block).Mul(block), height, width)}, nil
}

// InputAxes implements [Separable].
func (SpaceToDepth) InputAxes(in []Info, out OutputAxis) []int { return out.Batch(in[0]) }

func checkPixelBlock(x Info, block int) error {
	const maxBlock = 1 << 15
	if x.Rank() != 4 || block < 1 || block > maxBlock {
		return fmt.Errorf("the input is %v and the block size %d, want 4 axes and a size from 1 to %d", x, block, maxBlock)
	}
	return nil
}
