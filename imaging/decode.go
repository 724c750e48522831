package imaging

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"
)

const pngSignature, jpegSignature = "\x89PNG\r\n\x1a\n", "\xff\xd8"

// Decode reads a PNG or JPEG image of at most 2**27 pixels, and turns it upright as its EXIF
// orientation says. Like Pillow, it applies no color profile.
func Decode(r io.Reader) (image.Image, error) {
	file, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	measure, decode, exif := png.DecodeConfig, png.Decode, exifOfPNG
	if bytes.HasPrefix(file, []byte(jpegSignature)) {
		measure, decode, exif = jpeg.DecodeConfig, jpeg.Decode, exifOfJPEG
	} else if !bytes.HasPrefix(file, []byte(pngSignature)) {
		return nil, fmt.Errorf("the file starts with %q, want a PNG or JPEG image", file[:min(len(file), 12)])
	}
	size, err := measure(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	if err := checkSize(size.Width, size.Height); err != nil {
		return nil, err
	}
	m, err := decode(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return upright(m, orientationOf(exif(file))), nil
}
