package imaging

import (
	"bytes"
	"fmt"
	"image"
	"image/draw"
	"image/gif"
	"io"
	"slices"

	"github.com/tenon/tenon/imaging/pixels"
)

var formats = slices.Concat(pixels.Common, pixels.Formats{{Name: "GIF", Signatures: []string{"GIF8"}, Measure: gif.DecodeConfig, Decode: gif.Decode}})

// IsImage reports whether a file starts like one that [Decode] reads.
func IsImage(file []byte) bool { return formats.Of(file) != nil }

// Decode reads a PNG, JPEG, WebP, BMP, TIFF or GIF image of at most 2**27 pixels, and turns it upright as its
// EXIF orientation says. Like Pillow, it applies no color profile, and takes the first page of a TIFF or GIF.
func Decode(r io.Reader) (image.Image, error) {
	file, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	format := formats.Of(file)
	if format == nil {
		return nil, fmt.Errorf("the file starts with %q, want a PNG, JPEG, WebP, BMP, TIFF or GIF image", file[:min(len(file), 12)])
	}
	size, err := format.Measure(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	if err := checkSize(size.Width, size.Height); err != nil {
		return nil, err
	}
	m, err := format.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	var exif []byte
	switch format.Name {
	case "PNG":
		exif = exifOfPNG(file)
	case "JPEG":
		exif = exifOfJPEG(file)
	case "WebP":
		exif = exifOfWebP(file)
		m = redraw(m, pixels.Of(m, true), turn{}) // package image would take its colors for those of a JPEG
	case "TIFF":
		exif = file // EXIF is laid out as a TIFF file
	case "GIF":
		canvas := image.NewNRGBA(image.Rect(0, 0, size.Width, size.Height)) // which a frame need not fill
		draw.Draw(canvas, m.Bounds(), m, m.Bounds().Min, draw.Src)
		m = canvas
	}
	return upright(m, orientationOf(exif)), nil
}
