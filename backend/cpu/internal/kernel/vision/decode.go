package vision

import (
	"bytes"
	"fmt"
	"image"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/jpeg2000"
	"github.com/tenon/tenon/imaging/pixels"
	"github.com/tenon/tenon/operator"
)

// maxPixels keeps a small file from asking for gigabytes.
const maxPixels = 1 << 27

var formats = slices.Concat(pixels.Common, pixels.Formats{
	{Name: "PNM", Signatures: []string{"P1", "P2", "P3", "P4", "P5", "P6"}, Measure: measurePNM, Decode: decodePNM},
	{Name: "JPEG 2000", Signatures: []string{jpeg2000.FileSignature, jpeg2000.CodestreamSignature}, Measure: jpeg2000.DecodeConfig, Decode: jpeg2000.Decode},
})

func readImage(f *pixels.Format, file []byte) (image.Image, error) {
	size, err := f.Measure(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	if float64(max(size.Width, 1))*float64(max(size.Height, 1)) > maxPixels {
		return nil, fmt.Errorf("it is %d by %d, want at most %d pixels", size.Width, size.Height, maxPixels)
	}
	return f.Decode(bytes.NewReader(file))
}

func decodeImage(op operator.ImageDecoder, f *backend.Frame) error {
	file := backend.In[uint8](f, 0)
	format := formats.Of(file)
	if format == nil {
		return fmt.Errorf("the image starts with %q, want PNG, JPEG, JPEG 2000, BMP, TIFF, WebP or PNM", file[:min(len(file), 8)])
	}
	picture, err := readImage(format, file)
	if err != nil {
		return fmt.Errorf("the %s image: %w", format.Name, err)
	}
	bounds, channels := picture.Bounds(), 3
	if op.PixelFormat == "Grayscale" {
		channels = 1
	}
	if err := f.Allocate(0, bounds.Dy(), bounds.Dx(), channels); err != nil {
		return err
	}
	out := backend.Out[uint8](f, 0)
	at := pixels.Of(picture, format.Name == "WebP")
	bgr := op.PixelFormat == "BGR"
	for y := bounds.Min.Y; y < bounds.Max.Y && !f.Cancelled(); y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			switch r, g, b := at(x, y); {
			case channels == 1:
				out[0] = pixels.Luma(r, g, b)
			case bgr:
				out[0], out[1], out[2] = b, g, r
			default:
				out[0], out[1], out[2] = r, g, b
			}
			out = out[channels:]
		}
	}
	return nil
}
