// Package imaging turns images into a model's input.
//
// A model expects the pixels that it was trained on, and most were trained on Pillow's.
// [Tensor] gives the same bytes as Pillow's convert and resize before it scales them.
//
//	photo, err := imaging.Decode(file)
//	input, err := imaging.Tensor(imaging.Options{Width: 224, Height: 224}, photo)
package imaging

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"

	"github.com/tenon/tenon/tensor"
)

// maxPixels keeps a small file, or a mistaken option, from asking for gigabytes.
const maxPixels = 1 << 27

// Layout is the order of a tensor's axes.
type Layout int

// The layouts.
const (
	NCHW Layout = iota // image, channel, row, column: PyTorch's
	NHWC               // image, row, column, channel: TensorFlow's
)

// Channels says what a pixel holds.
type Channels int

// The sets of channels.
const (
	RGB  Channels = iota
	BGR           // OpenCV's order
	Gray          // one channel, the luma of ITU-R BT.601
)

// Options says how images become a tensor. The zero value keeps their size, and gives RGB from 0 to 1 in NCHW.
type Options struct {
	// Width and Height are those of the result. If both are 0, they are the first image's.
	Width, Height int
	// Shorter, unless 0, keeps an image's proportions: its shorter side is resized to this length,
	// and the result is cut from its center, as by torchvision's Resize and CenterCrop.
	Shorter int
	Filter  Filter
	// Background shows through transparent pixels. If it is nil, alpha is dropped, as by Pillow's convert.
	Background color.Color

	Layout   Layout
	Channels Channels

	// A pixel's channel p, from 0 to 255, becomes (p*Scale - Mean) / Std. A Scale of 0 is 1/255.
	// Mean and Std have one element for each channel, in the result's order, or one for all, or none.
	Scale     float64
	Mean, Std []float64
}

// Tensor returns the images as one batch of float32. An image of 16 bits a channel gives its upper 8.
func Tensor(options Options, images ...image.Image) (*tensor.Tensor, error) {
	if len(images) == 0 || slices.ContainsFunc(images, func(m image.Image) bool { return m == nil || m.Bounds().Empty() }) {
		return nil, errors.New("got no image, or one without pixels")
	}
	if options.Width == 0 && options.Height == 0 {
		options.Width, options.Height = images[0].Bounds().Dx(), images[0].Bounds().Dy()
	}
	if err := options.check(); err != nil {
		return nil, err
	}
	channels, area := options.channels(), options.Width*options.Height
	dims, channelStride, pixelStride := []int{len(images), channels, options.Height, options.Width}, area, 1
	if options.Layout == NHWC {
		dims, channelStride, pixelStride = []int{len(images), options.Height, options.Width, channels}, 1, channels
	}
	elements, levels := make([]float32, len(images)*channels*area), options.levels()
	for n, m := range images {
		fitted, err := options.fit(rasterOf(m, options))
		if err != nil {
			return nil, err
		}
		out := elements[n*channels*area:]
		for i := range area {
			for c, p := range fitted.pix[i*channels:][:channels] {
				out[c*channelStride+i*pixelStride] = levels[c][p]
			}
		}
	}
	return tensor.Of(elements, dims...), nil
}

func (o Options) channels() int {
	if o.Channels == Gray {
		return 1
	}
	return 3
}

func (o Options) check() error {
	fits := func(list []float64) bool { return len(list) <= 1 || len(list) == o.channels() }
	switch {
	case o.Layout < NCHW || o.Layout > NHWC || o.Channels < RGB || o.Channels > Gray || o.Filter < Bilinear || o.Filter > Nearest:
		return fmt.Errorf("got layout %d, channels %d and filter %d, want constants of package imaging", o.Layout, o.Channels, o.Filter)
	case o.Shorter < 0 || o.Shorter > maxPixels:
		return fmt.Errorf("the shorter side is to be %d, want 0 to %d", o.Shorter, maxPixels)
	case !fits(o.Mean) || !fits(o.Std):
		return fmt.Errorf("got the mean %v and the std %v, want one number or one for each of %d channels", o.Mean, o.Std, o.channels())
	case slices.Contains(o.Std, 0):
		return fmt.Errorf("got the std %v, want no 0", o.Std)
	}
	return checkSize(o.Width, o.Height)
}

func checkSize(width, height int) error {
	if width < 1 || height < 1 || width > maxPixels/height {
		return fmt.Errorf("got a size of %d by %d, want 1 to %d pixels", width, height, maxPixels)
	}
	return nil
}

// levels returns what each byte of each channel becomes.
func (o Options) levels() (levels [3][256]float32) {
	pick := func(list []float64, c int, fallback float64) float64 {
		if len(list) == 0 {
			return fallback
		}
		return list[c%len(list)]
	}
	for c := range o.channels() {
		for p := range 256 {
			levels[c][p] = float32((float64(p)*cmp.Or(o.Scale, 1.0/255) - pick(o.Mean, c, 0)) / pick(o.Std, c, 1))
		}
	}
	return levels
}

func (o Options) fit(r raster) (raster, error) {
	size := image.Pt(o.Width, o.Height)
	if o.Shorter == 0 {
		return r.resize(size, image.Rectangle{Max: size}, o.Filter), nil
	}
	shorter := int64(min(r.width, r.height))
	whole := image.Pt(int(int64(o.Shorter)*int64(r.width)/shorter), int(int64(o.Shorter)*int64(r.height)/shorter))
	if whole.X < size.X || whole.Y < size.Y {
		return raster{}, fmt.Errorf("with a shorter side of %d the image is %d by %d, want at least %d by %d", o.Shorter, whole.X, whole.Y, size.X, size.Y)
	}
	if err := checkSize(whole.X, whole.Y); err != nil {
		return raster{}, err
	}
	margin := func(spare int) int { return int(math.RoundToEven(float64(spare) / 2)) }
	return r.resize(whole, image.Rectangle{Max: size}.Add(image.Pt(margin(whole.X-size.X), margin(whole.Y-size.Y))), o.Filter), nil
}
