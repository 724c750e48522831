package vision

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/jpeg2000"
	"github.com/tenon/tenon/imaging/pixels"
	"github.com/tenon/tenon/operator"
)

// maxPixels keeps a small file from asking for gigabytes.
const maxPixels = 1 << 27

type format struct {
	name       string
	signatures []string
	measure    func(io.Reader) (image.Config, error)
	decode     func(io.Reader) (image.Image, error)
}

// formats is searched in place of package image's registry, which the host program may add to.
var formats = []format{
	{"PNG", []string{"\x89PNG"}, png.DecodeConfig, png.Decode},
	{"JPEG", []string{"\xff\xd8"}, jpeg.DecodeConfig, jpeg.Decode},
	{"BMP", []string{"BM"}, bmp.DecodeConfig, bmp.Decode},
	{"TIFF", []string{"II*\x00", "MM\x00*"}, tiff.DecodeConfig, tiff.Decode},
	{"WebP", []string{"RIFF"}, webp.DecodeConfig, webp.Decode},
	{"PNM", []string{"P1", "P2", "P3", "P4", "P5", "P6"}, measurePNM, decodePNM},
	{"JPEG 2000", []string{jpeg2000.FileSignature, jpeg2000.CodestreamSignature}, jpeg2000.DecodeConfig, jpeg2000.Decode},
}

func formatOf(file []byte) (*format, error) {
	const wanted = "want PNG, JPEG, JPEG 2000, BMP, TIFF, WebP or PNM"
	for i, f := range formats {
		for _, signature := range f.signatures {
			if bytes.HasPrefix(file, []byte(signature)) {
				return &formats[i], nil
			}
		}
	}
	return nil, fmt.Errorf("the image starts with %q, %s", file[:min(len(file), 8)], wanted)
}

func (f *format) read(file []byte) (image.Image, error) {
	size, err := f.measure(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	if float64(max(size.Width, 1))*float64(max(size.Height, 1)) > maxPixels {
		return nil, fmt.Errorf("it is %d by %d, want at most %d pixels", size.Width, size.Height, maxPixels)
	}
	return f.decode(bytes.NewReader(file))
}

func decodeImage(op operator.ImageDecoder, f *backend.Frame) error {
	file := backend.In[uint8](f, 0)
	format, err := formatOf(file)
	if err != nil {
		return err
	}
	picture, err := format.read(file)
	if err != nil {
		return fmt.Errorf("the %s image: %w", format.name, err)
	}
	bounds, channels := picture.Bounds(), 3
	if op.PixelFormat == "Grayscale" {
		channels = 1
	}
	if err := f.Allocate(0, bounds.Dy(), bounds.Dx(), channels); err != nil {
		return err
	}
	out, at, bgr := backend.Out[uint8](f, 0), pixels.Of(picture, format.name == "WebP"), op.PixelFormat == "BGR"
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
