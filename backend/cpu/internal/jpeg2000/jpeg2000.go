// Package jpeg2000 decodes the images of ITU-T T.800, from a JP2 file or a bare
// codestream, to 8 bits a sample. Comments name the standard's sections.
//
// It reads gray, RGB and sYCC images, and drops their alpha. It refuses palettes, regions of
// interest, changes of progression, packed packet headers, blocks of several codeword
// segments, and the extensions of later parts.
package jpeg2000

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"io"
)

// The starts of the two kinds of file.
const (
	FileSignature       = "\x00\x00\x00\x0cjP  "
	CodestreamSignature = "\xff\x4f\xff\x51"
)

// The enumerated color spaces of I.5.3.3.
const (
	spaceRGB  = 16
	spaceGray = 17
	spaceYCC  = 18
)

func lacks(feature string) error {
	return fmt.Errorf("it uses %s: %w", feature, errors.ErrUnsupported)
}

// cursor reads big-endian fields. Past the end it gives zeros, and keeps the error.
type cursor struct {
	data []byte
	err  error
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.data) {
		c.data, c.err = nil, io.ErrUnexpectedEOF
		return nil
	}
	part := c.data[:n:n]
	c.data = c.data[n:]
	return part
}

func (c *cursor) number(size int) (n int) {
	for _, b := range c.take(size) {
		n = n<<8 | int(b)
	}
	return n
}

// container is what the boxes of a JP2 file say.
type container struct {
	codestream []byte
	space      int    // 0 if the file names none
	colors     [3]int // the components that hold the colors
}

func open(r io.Reader) (*container, *codestream, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, nil, err
	}
	file := &container{colors: [3]int{0, 1, 2}}
	if bytes.HasPrefix(data, []byte(CodestreamSignature)) {
		file.codestream = data
	} else if err := file.readBoxes(&cursor{data: data}); err != nil {
		return nil, nil, err
	}
	stream, err := openCodestream(file.codestream)
	return file, stream, err
}

func (f *container) readBoxes(c *cursor) error {
	for {
		rest := len(c.data)
		length, kind := c.number(4), string(c.take(4))
		switch length {
		case 0:
			length = rest
		case 1:
			length = c.number(8)
		}
		if kind == "jp2h" { // It holds boxes, which are read as if they followed it.
			continue
		}
		box := cursor{data: c.take(length - (rest - len(c.data)))}
		switch {
		case c.err != nil:
			return c.err
		case kind == "jp2c":
			f.codestream = box.data
			return nil
		case kind == "pclr":
			return lacks("a palette")
		case kind == "colr" && f.space == 0 && box.number(3)>>16 == 1:
			f.space = box.number(4)
			if f.space != spaceRGB && f.space != spaceGray && f.space != spaceYCC {
				return lacks(fmt.Sprint("color space ", f.space))
			}
		case kind == "cdef":
			for range box.number(2) {
				channel, role, place := box.number(2), box.number(2), box.number(2)
				if role == 0 && place >= 1 && place <= len(f.colors) {
					f.colors[place-1] = channel
				}
			}
		}
	}
}

// DecodeConfig returns the size of an image without decoding it.
func DecodeConfig(r io.Reader) (image.Config, error) {
	_, stream, err := open(r)
	if err != nil {
		return image.Config{}, err
	}
	return image.Config{ColorModel: color.NRGBAModel, Width: stream.area.Dx(), Height: stream.area.Dy()}, nil
}

// Decode returns an image, which is opaque.
func Decode(r io.Reader) (image.Image, error) {
	file, stream, err := open(r)
	if err != nil {
		return nil, err
	}
	if len(stream.components) < 3 || file.space == spaceGray {
		file.colors[1], file.colors[2], file.space = file.colors[0], file.colors[0], spaceGray
	}
	var colors [3]*component
	for i, index := range file.colors {
		if index >= len(stream.components) {
			return nil, fmt.Errorf("a color is in component %d, want one below %d", index, len(stream.components))
		}
		colors[i] = stream.components[index]
	}
	if err := stream.decode(); err != nil {
		return nil, err
	}
	picture := image.NewNRGBA(image.Rectangle{Max: stream.area.Size()})
	pixel := picture.Pix
	for y := stream.area.Min.Y; y < stream.area.Max.Y; y++ {
		for x := stream.area.Min.X; x < stream.area.Max.X; x++ {
			r, g, b := colors[0].at(x, y), colors[1].at(x, y), colors[2].at(x, y)
			if file.space == spaceYCC {
				r, g, b = color.YCbCrToRGB(r, g, b)
			}
			pixel[0], pixel[1], pixel[2], pixel[3] = r, g, b, 0xff
			pixel = pixel[4:]
		}
	}
	return picture, nil
}
