// Package pixels reads decoded images as 8-bit RGB, as libjpeg and libwebp would give them.
package pixels

import (
	"image"
	"image/color"
)

// At gives the color at a place. Alpha is dropped, not blended.
type At func(x, y int) (r, g, b uint8)

// Of returns the reader of a picture. WebP's luma and chroma have a narrower range than JPEG's.
func Of(picture image.Image, isWebP bool) At {
	switch p := picture.(type) {
	case *image.NYCbCrA:
		return webpPixels(&p.YCbCr)
	case *image.YCbCr:
		if isWebP {
			return webpPixels(p)
		}
		return jpegPixels(p)
	case *image.NRGBA:
		return func(x, y int) (r, g, b uint8) {
			c := p.NRGBAAt(x, y)
			return c.R, c.G, c.B
		}
	case *image.NRGBA64:
		return func(x, y int) (r, g, b uint8) {
			c := p.NRGBA64At(x, y)
			return uint8(c.R >> 8), uint8(c.G >> 8), uint8(c.B >> 8)
		}
	case *image.RGBA:
		if p.Opaque() {
			return func(x, y int) (r, g, b uint8) {
				c := p.RGBAAt(x, y)
				return c.R, c.G, c.B
			}
		}
	}
	return func(x, y int) (r, g, b uint8) {
		c := color.NRGBAModel.Convert(picture.At(x, y)).(color.NRGBA)
		return c.R, c.G, c.B
	}
}

// Luma returns the brightness of a color by ITU-R BT.601.
func Luma(r, g, b uint8) uint8 {
	return uint8((19595*int(r) + 38470*int(g) + 7471*int(b) + 1<<15) >> 16)
}
