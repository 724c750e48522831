package pixels

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"io"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"
)

// Format is a kind of image file.
type Format struct {
	Name       string
	Signatures []string
	Measure    func(io.Reader) (image.Config, error)
	Decode     func(io.Reader) (image.Image, error)
}

// Formats is searched in place of package image's registry, which the host program may add to.
type Formats []Format

// Common is the formats that every reader of images here takes. A program that links a decoder pays for it, so the rest are left to each.
var Common = Formats{
	{"PNG", []string{"\x89PNG\r\n\x1a\n"}, png.DecodeConfig, png.Decode},
	{"JPEG", []string{"\xff\xd8"}, jpeg.DecodeConfig, jpeg.Decode},
	{"WebP", []string{"RIFF"}, webp.DecodeConfig, webp.Decode},
	{"BMP", []string{"BM"}, bmp.DecodeConfig, bmp.Decode},
	{"TIFF", []string{"II*\x00", "MM\x00*"}, tiff.DecodeConfig, tiff.Decode},
}

// Of returns the format that a file starts like, or nil.
func (formats Formats) Of(file []byte) *Format {
	for i, f := range formats {
		for _, signature := range f.Signatures {
			if bytes.HasPrefix(file, []byte(signature)) {
				return &formats[i]
			}
		}
	}
	return nil
}
