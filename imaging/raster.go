package imaging

import (
	"image"
	"image/color"

	"github.com/tenon/tenon/imaging/pixels"
)

// raster holds rows of pixels of one byte a channel.
type raster struct {
	width, height, channels int
	pix                     []uint8
}

func rasterOf(m image.Image, options Options) raster {
	bounds, at := m.Bounds(), pixels.Of(m, false)
	if options.Background != nil {
		at = over(m, at, color.NRGBAModel.Convert(options.Background).(color.NRGBA))
	}
	pix := make([]uint8, 0, bounds.Dx()*bounds.Dy()*options.channels())
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			switch r, g, b := at(x, y); options.Channels {
			case RGB:
				pix = append(pix, r, g, b)
			case BGR:
				pix = append(pix, b, g, r)
			case Gray:
				pix = append(pix, pixels.Luma(r, g, b))
			}
		}
	}
	return raster{bounds.Dx(), bounds.Dy(), options.channels(), pix}
}

// over blends the colors of m with a background.
func over(m image.Image, at pixels.At, background color.NRGBA) pixels.At {
	alphaAt := alphaOf(m)
	return func(x, y int) (r, g, b uint8) {
		alpha := int(alphaAt(x, y))
		blend := func(front, back uint8) uint8 { return uint8((int(front)*alpha + int(back)*(255-alpha) + 127) / 255) }
		r, g, b = at(x, y)
		return blend(r, background.R), blend(g, background.G), blend(b, background.B)
	}
}

func alphaOf(m image.Image) func(x, y int) uint8 {
	if o, ok := m.(interface{ Opaque() bool }); ok && o.Opaque() {
		return func(int, int) uint8 { return 255 }
	}
	return func(x, y int) uint8 {
		_, _, _, alpha := m.At(x, y).RGBA()
		return uint8(alpha >> 8)
	}
}
