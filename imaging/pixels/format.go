package pixels

import (
	"bytes"
	"image"
	"image/gif"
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

// formats is searched in place of package image's registry, which the host program may add to.
var formats = []Format{
	{"PNG", []string{"\x89PNG\r\n\x1a\n"}, png.DecodeConfig, png.Decode},
	{"JPEG", []string{"\xff\xd8"}, jpeg.DecodeConfig, jpeg.Decode},
	{"WebP", []string{"RIFF"}, webp.DecodeConfig, webp.Decode},
	{"BMP", []string{"BM"}, bmp.DecodeConfig, bmp.Decode},
	{"TIFF", []string{"II*\x00", "MM\x00*"}, tiff.DecodeConfig, tiff.Decode},
	{"GIF", []string{"GIF8"}, gif.DecodeConfig, gif.Decode},
}

// FormatOf returns the format that a file starts like, or nil.
func FormatOf(file []byte) *Format {
	for i, f := range formats {
		for _, signature := range f.Signatures {
			if bytes.HasPrefix(file, []byte(signature)) {
				return &formats[i]
			}
		}
	}
	return nil
}
