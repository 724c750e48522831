package command

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"image/color"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/cli/internal/literal"
	"github.com/tenon/tenon/imaging"
	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// imageFlags say how an image becomes an input. What they leave open comes from the input's type.
type imageFlags struct {
	options imaging.Options
	layout  *imaging.Layout
	bgr     bool
	applied bool
}

func (f *imageFlags) register(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.options
	flags.Func("size", "resize an image to `WxH` (default the input's dims, or else the image's)", func(text string) error {
		width, height, both := strings.Cut(strings.ToLower(text), "x")
		if !both {
			height = width
		}
		o.Width, _ = strconv.Atoi(width)
		o.Height, _ = strconv.Atoi(height)
		if o.Width < 1 || o.Height < 1 {
			return errors.New("want a size such as 640x480")
		}
		return nil
	})
	flags.IntVar(&o.Shorter, "shorter", 0, "resize an image's shorter side to `N` pixels, and cut out the center")
	choice(cmd, "filter", "resize an image by this `FILTER` (default bilinear)", func(filter imaging.Filter) { o.Filter = filter },
		map[string]imaging.Filter{"bilinear": imaging.Bilinear, "bicubic": imaging.Bicubic, "lanczos": imaging.Lanczos, "nearest": imaging.Nearest})
	choice(cmd, "layout", "the `ORDER` of an image's axes (default by the input's dims)", func(layout imaging.Layout) { f.layout = &layout },
		map[string]imaging.Layout{"nchw": imaging.NCHW, "nhwc": imaging.NHWC})
	choice(cmd, "background", "the `COLOR` behind an image's transparent pixels (default: drop alpha)", func(c color.Color) { o.Background = c },
		map[string]color.Color{"white": color.White, "black": color.Black})
	flags.BoolVar(&f.bgr, "bgr", false, "give an image's channels as blue, green, red")
	flags.Func("scale", "multiply pixels by `X` (default 1/255, or 1 for an integer input)", func(text string) error {
		top, bottom, _ := strings.Cut(text, "/")
		x, _ := strconv.ParseFloat(top, 64)
		y, _ := strconv.ParseFloat(cmp.Or(bottom, "1"), 64)
		o.Scale = x / y
		if x == 0 || y == 0 {
			return errors.New("want a number other than 0, such as 1 or 1/127.5")
		}
		return nil
	})
	flags.Float64SliceVar(&o.Mean, "mean", nil, "subtract `M,M,M` from scaled pixels")
	flags.Float64SliceVar(&o.Std, "std", nil, "then divide them by `S,S,S`")
}

func (f *imageFlags) refuseIdle(cmd *cobra.Command) error {
	if f.applied {
		return nil
	}
	return refuseIdle(cmd, "an image that becomes pixels", "size", "shorter", "filter", "layout", "background", "bgr", "scale", "mean", "std")
}

// choice adds a flag that takes one of some words.
func choice[T any](cmd *cobra.Command, name, usage string, set func(T), values map[string]T) {
	words := slices.Sorted(maps.Keys(values))
	list := strings.Join(words, " or ")
	cmd.Flags().Func(name, strings.Replace(usage, " (default", ": "+list+" (default", 1), func(word string) error {
		value, ok := values[strings.ToLower(word)]
		if !ok {
			return fmt.Errorf("want %s", list)
		}
		set(value)
		return nil
	})
	complete(cmd, name, words...)
}

// byName gives [choice] values whose words are the way that they print.
func byName[T any](values ...T) map[string]T {
	named := map[string]T{}
	for _, value := range values {
		named[fmt.Sprint(value)] = value
	}
	return named
}

func (f *imageFlags) read(file []byte, want operator.Info, notes io.Writer) (*tensor.Tensor, error) {
	if want.DType == tensor.Uint8 && want.Ranked() && want.Rank() == 1 {
		return tensor.Vector(file...), nil // the model decodes it
	}
	f.applied = true
	options, axes, err := f.optionsFor(want)
	if err != nil {
		return nil, err
	}
	picture, err := imaging.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	if o, ok := picture.(interface{ Opaque() bool }); ok && !o.Opaque() && options.Background == nil {
		fmt.Fprintln(notes, "tenon: the image's transparency is dropped; --background white blends it instead")
	}
	options.Width, options.Height = cmp.Or(options.Width, picture.Bounds().Dx()), cmp.Or(options.Height, picture.Bounds().Dy())
	t, err := imaging.Tensor(options, picture)
	if err != nil {
		return nil, err
	}
	dims := make([]int, len(axes))
	for i, axis := range axes {
		dims[i] = t.Dims()[strings.IndexRune([]string{imaging.NCHW: "nchw", imaging.NHWC: "nhwc"}[options.Layout], axis)]
	}
	if axes == "" {
		dims = literal.Shape(slices.Concat(tensor.ShapeOf(1), want.Shape[1:]), t.Len())
		if dims == nil {
			return nil, fmt.Errorf("the image gives %v, want %v; see --size", t, want)
		}
	}
	if !want.DType.IsInteger() {
		return tensor.Cast(t.Reshape(dims...), want.DType)
	}
	whole := codec.NewList(want.DType, t.Len())
	for _, x := range t.Floats() {
		if _, err := literal.Add(whole, strconv.FormatFloat(x, 'f', -1, 32)); err != nil {
			return nil, fmt.Errorf("a pixel, after --scale, --mean and --std: %w", err)
		}
	}
	return whole.Take(dims...)
}

// optionsFor also names the input's axes, such as "chw", or gives "" for pixels in one row.
func (f *imageFlags) optionsFor(want operator.Info) (o imaging.Options, axes string, err error) {
	o, shape := f.options, want.Shape
	if want.Kind != operator.KindTensor || !want.DType.IsFloat() && !want.DType.IsInteger() {
		return o, "", fmt.Errorf("got an image, want %v", want)
	} else if !want.Ranked() {
		shape = operator.UnknownDims(want.DType, 4).Shape
	}
	if want.DType.IsInteger() {
		o.Scale = cmp.Or(o.Scale, 1)
	}
	if f.bgr {
		o.Channels = imaging.BGR
	}
	size := func(axes string, axis rune) (n int) { // 0 if it is open
		if at := strings.IndexRune(axes, axis); at >= 0 {
			n, _ = shape[at].Int()
			return n
		}
		return 1
	}
	// Of the readings that fit, one whose channels are fixed beats one that only allows them.
	best := -1
	for _, candidate := range []string{"nchw", "nhwc", "chw", "hwc", "nhw", "hw"} {
		layout := imaging.NCHW
		if strings.HasSuffix(candidate, "c") {
			layout = imaging.NHWC
		}
		if len(candidate) != len(shape) || f.layout != nil && *f.layout != layout {
			continue
		}
		score, fits := map[int]int{3: 3, 1: 2, 0: 1}[size(candidate, 'c')]
		if candidate == "nhw" && size(candidate, 'h') > 1 || candidate == "hw" {
			score, fits = 2, size(candidate, 'n') <= 1 && (len(shape) == 3 || size(candidate, 'h') > 1)
		} else if candidate == "nhw" {
			fits = false
		}
		if fits && score > best {
			best, axes, o.Layout = score, candidate, layout
		}
	}
	switch {
	case axes == "" && len(shape) == 2:
		if !shape[1].Is(3 * o.Width * o.Height) {
			o.Channels = imaging.Gray
		}
		if f.layout != nil {
			o.Layout = *f.layout
		}
		return o, "", nil
	case axes == "":
		return o, "", fmt.Errorf("got an image, but %v has no axis of 1 or 3 channels where the layout puts it", want)
	case size(axes, 'c') == 1:
		o.Channels = imaging.Gray
	}
	o.Width, o.Height = cmp.Or(o.Width, size(axes, 'w')), cmp.Or(o.Height, size(axes, 'h'))
	return o, axes, nil
}
