package operator

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(AffineGrid{}, DeformConv{}, Col2Im{})

// maxSampledAxes bounds the pixels that one interpolation reads, which multiply with each axis.
const maxSampledAxes = 6

// SampleMode says how [GridSample] reads between pixels.
type SampleMode uint8

// The modes of [GridSample].
const (
	SampleLinear SampleMode = iota
	SampleNearest
	SampleCubic
)

// GridSample reads an image [batch, channels, spatial...] at the points of a
// grid [batch, outputs..., axes], whose coordinates run from -1 to 1, last axis first.
//
// Inputs: x, grid. Output: y.
type GridSample struct {
	Mode         SampleMode
	Outside      PadMode `onnx:"padding_mode,oneof=zeros|reflection|border"` // what lies beyond the image
	AlignCorners bool    `onnx:"align_corners"`                              // -1 and 1 are the centres of the outermost pixels, rather than their edges
}

// Signature implements [Operator].
func (GridSample) Signature() Signature { return "x:T grid:T -> y:T" }

// Infer implements [Operator].
func (op GridSample) Infer(in []Info) ([]Info, error) {
	x, grid, axes := in[0], in[1], in[0].Rank()-2
	if op.Mode > SampleCubic || op.Outside > PadEdge {
		return nil, fmt.Errorf("the modes are %d and %d, want a SampleMode and a PadMode other than PadWrap", op.Mode, op.Outside)
	}
	if err := checkSampledImage(x); err != nil {
		return nil, err
	}
	if grid.Rank() != x.Rank() || Differ(grid.Shape[0], x.Shape[0]) || Differ(grid.Shape[axes+1], tensor.Fixed(axes)) {
		return nil, fmt.Errorf("the grid is %v, want the batch and rank of %v, and %d coordinates", grid, x, axes)
	}
	return []Info{Tensor(x.DType, slices.Concat(x.Shape[:2], grid.Shape[1:axes+1])...)}, nil
}

func checkSampledImage(x Info) error {
	if axes := x.Rank() - 2; axes < 1 || axes > maxSampledAxes || x.Shape[2:].Size().Is(0) {
		return fmt.Errorf("the input is %v, want a batch, channels and 1 to %d spatial axes that are not empty", x, maxSampledAxes)
	}
	return nil
}

// AffineGrid gives the grid for [GridSample] that applies a batch of affine
// matrices to an image whose dims are size.
//
// Inputs: theta, size. Output: grid.
type AffineGrid struct {
	AlignCorners bool `onnx:"align_corners"`
}

// Signature implements [Operator].
func (AffineGrid) Signature() Signature { return "theta:T size:int64! -> grid:T" }

// Infer implements [Operator].
func (AffineGrid) Infer(in []Info) ([]Info, error) {
	theta, size := in[0], elementsOf(in[1])
	if size == nil {
		return []Info{Unranked(theta.DType)}, nil
	}
	axes := tensor.Fixed(len(size) - 2)
	if len(size) < 3 || !MayEqual(theta.Shape, tensor.Shape{size[0], axes, axes.Add(tensor.Fixed(1))}) {
		return nil, fmt.Errorf("theta is %v and the size %v, want an affine matrix for each image of the batch", theta, size)
	}
	return []Info{Tensor(theta.DType, slices.Concat(theta.Shape[:1], size[2:], tensor.Shape{axes})...)}, nil
}

// RoiAlign divides regions [x1, y1, x2, y2] of NCHW images into bins, and pools interpolated samples of each.
//
// Inputs: x, regions, images. Output: y.
type RoiAlign struct {
	Height    int     `onnx:"output_height,default=1"`
	Width     int     `onnx:"output_width,default=1"`
	Samples   int     `onnx:"sampling_ratio"`          // along each side of a bin; 0 takes about one for each pixel
	Scale     float32 `onnx:"spatial_scale,default=1"` // from the regions' units to pixels
	Max       bool    // take the largest weighted pixel rather than the mean
	HalfPixel bool    // pixels' centres lie at halves; otherwise a region spans at least one pixel
}

// Signature implements [Operator].
func (RoiAlign) Signature() Signature { return "x:T regions:T images:int64 -> y:T" }

// Infer implements [Operator].
func (op RoiAlign) Infer(in []Info) ([]Info, error) {
	const maxSamples = 1024
	out, err := pooledRegions(in[0], in[1], 4, op.Height, op.Width)
	switch {
	case err != nil:
		return nil, err
	case op.Samples < 0 || op.Samples > maxSamples:
		return nil, fmt.Errorf("the sampling ratio is %d, want 0 to %d", op.Samples, maxSamples)
	case !MayEqual(in[2].Shape, in[1].Shape[:1]):
		return nil, fmt.Errorf("the batch indices are %v, want one for each region of %v", in[2], in[1])
	}
	return out, nil
}

// MaxRoiPool divides regions [image, x1, y1, x2, y2] of NCHW images into bins of whole pixels, and gives the largest of each.
//
// Inputs: x, regions. Output: y.
type MaxRoiPool struct {
	Height, Width int
	Scale         float32 // from the regions' units to pixels
}

// Signature implements [Operator].
func (MaxRoiPool) Signature() Signature { return "x:T regions:T -> y:T" }

// Infer implements [Operator].
func (op MaxRoiPool) Infer(in []Info) ([]Info, error) {
	return pooledRegions(in[0], in[1], 5, op.Height, op.Width)
}

// CropAndResize samples boxes [y1, x1, y2, x2] of NCHW images on a grid of a size [height, width], as TensorFlow does.
// A coordinate runs from 0 at the first pixel to 1 at the last, and a box's corners are its outermost samples.
//
// Inputs: x, boxes, images, size. Output: y.
type CropAndResize struct {
	Nearest       bool    // take the nearest pixel rather than blend four
	Extrapolation float32 // the value of a sample outside the image
}

// Signature implements [Operator].
func (CropAndResize) Signature() Signature { return "x:T boxes:T images:int64 size:int64! -> y:T" }

// Infer implements [Operator].
func (CropAndResize) Infer(in []Info) ([]Info, error) {
	size, known := in[3].Ints()
	if !known {
		size = []int{1, 1}
	}
	if len(size) != 2 {
		return nil, fmt.Errorf("the size is %v, want a height and a width", size)
	}
	out, err := pooledRegions(in[0], in[1], 4, size[0], size[1])
	switch {
	case err != nil:
		return nil, err
	case !MayEqual(in[2].Shape, in[1].Shape[:1]):
		return nil, fmt.Errorf("the batch indices are %v, want one for each box of %v", in[2], in[1])
	case !known:
		out[0].Shape[2], out[0].Shape[3] = tensor.Unknown(), tensor.Unknown()
	}
	return out, nil
}

func pooledRegions(x, regions Info, columns, height, width int) ([]Info, error) {
	switch {
	case x.Rank() != 4 || checkSampledImage(x) != nil:
		return nil, fmt.Errorf("the input is %v, want NCHW images that are not empty", x)
	case regions.Rank() != 2 || Differ(regions.Shape[1], tensor.Fixed(columns)):
		return nil, fmt.Errorf("the regions are %v, want rows of %d", regions, columns)
	case height < 1 || width < 1:
		return nil, fmt.Errorf("the bins are %d by %d, want at least one", height, width)
	}
	return []Info{Tensor(x.DType, regions.Shape[0], x.Shape[1], tensor.Fixed(height), tensor.Fixed(width))}, nil
}

// DeformConv is a [Conv] each of whose taps is moved by an offset and scaled by
// a mask at each output pixel. The channels of an offset group share both.
//
// Inputs: x, w, offset, bias (optional), mask (optional). Output: y.
type DeformConv struct {
	Window
	Group       int `onnx:"group"`        // 0 means 1
	OffsetGroup int `onnx:"offset_group"` // 0 means 1
}

// Signature implements [Operator].
func (DeformConv) Signature() Signature { return "x:T w:T offset:T bias:T? mask:T? -> y:T" }

// Infer implements [Operator].
func (op DeformConv) Infer(in []Info) ([]Info, error) {
	x, w, offset, mask := in[0], in[1], in[2], in[4]
	out, err := Conv{Window: op.Window, Group: op.Group}.Infer([]Info{x, w, in[3], {}})
	err = cmp.Or(err, checkSampledImage(x))
	if err != nil {
		return nil, err
	}
	groups := cmp.Or(op.OffsetGroup, 1)
	if channels, known := x.Shape[1].Int(); groups < 1 || known && (channels < 1 || channels%groups != 0) {
		return nil, fmt.Errorf("offset_group is %d, want a positive divisor of the channels of %v", groups, x)
	}
	want := slices.Clone(out[0].Shape)
	want[1] = w.Shape[2:].Size().Mul(tensor.Fixed(groups))
	if mask.Present() && !MayEqual(mask.Shape, want) {
		return nil, fmt.Errorf("the mask is %v, want dims %v", mask, want)
	}
	want[1] = want[1].Mul(tensor.Fixed(x.Rank() - 2))
	if !MayEqual(offset.Shape, want) {
		return nil, fmt.Errorf("the offset is %v, want dims %v", offset, want)
	}
	return out, nil
}

// Operations implements [Coster].
func (DeformConv) Operations(in, out []Info) float64 { return Conv{}.Operations(in, out) }

// Col2Im adds up blocks [batch, channels*block..., positions] at the places
// that a window of the block's dims takes on an image of the given spatial dims.
//
// Inputs: x, image, block. Output: y.
type Col2Im struct{ Window }

// Signature implements [Operator].
func (Col2Im) Signature() Signature { return "x:T image:int64! block:int64! -> y:T" }

// Infer implements [Operator].
func (op Col2Im) Infer(in []Info) ([]Info, error) {
	x, image, block := in[0], elementsOf(in[1]), elementsOf(in[2])
	if image == nil || block == nil {
		return []Info{Unranked(x.DType)}, nil
	}
	if x.Rank() != 3 || len(block) != len(image) {
		return nil, fmt.Errorf("the input is %v, the image %v and the block %v, want 3 axes and two lists of one length", x, image, block)
	}
	sizes, _ := block.Ints()
	y := Tensor(x.DType, slices.Concat(tensor.Shape{x.Shape[0], x.Shape[1].Div(block.Size())}, image)...)
	if err := cmp.Or(op.check(y), window.CheckList("block_shape", sizes, len(image), 1)); err != nil {
		return nil, err
	}
	slid, err := op.slide(y, y.Shape[1], block, false, 1)
	if err != nil {
		return nil, err
	}
	positions := slid.Shape[2:].Size()
	if Differ(y.Shape[1].Mul(block.Size()), x.Shape[1]) || Differ(positions, x.Shape[2]) ||
		overflowed(block.Size(), block...) || overflowed(positions, slid.Shape[2:]...) {
		return nil, fmt.Errorf("the input is %v, want whole blocks of %v at %v positions", x, block, positions)
	}
	return []Info{y}, nil
}
