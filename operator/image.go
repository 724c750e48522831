package operator

import (
	"fmt"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(ImageDecoder{})

// ImageDecoder turns the bytes of an image file into pixels, [height width channels].
//
// Input: file. Output: image.
type ImageDecoder struct {
	PixelFormat string `onnx:"pixel_format,default=RGB"` // RGB, BGR or Grayscale
}

// Signature implements [Operator].
func (ImageDecoder) Signature() Signature { return "file:uint8 -> image:uint8" }

// Infer implements [Operator].
func (op ImageDecoder) Infer([]Info) ([]Info, error) {
	channels, ok := map[string]int{"RGB": 3, "BGR": 3, "Grayscale": 1}[op.PixelFormat]
	if !ok {
		return nil, fmt.Errorf("the pixel format is %q, want RGB, BGR or Grayscale", op.PixelFormat)
	}
	return []Info{Tensor(tensor.Uint8, tensor.Unknown(), tensor.Unknown(), tensor.Fixed(channels))}, nil
}
