package operator

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

// Resize resamples its input to the given sizes, or by the given scales. An
// empty tensor stands for an absent one, and an empty string for the first value listed.
//
// Inputs: x, roi (optional), scales (optional), sizes (optional). Output: y.
type Resize struct {
	// Mode is nearest, linear or cubic. Only floats are interpolated.
	Mode string `onnx:"mode"`
	// Coordinates maps output places to input places: half_pixel,
	// half_pixel_symmetric, pytorch_half_pixel, align_corners, asymmetric,
	// tf_half_pixel_for_nn, or tf_crop_and_resize, which alone reads roi.
	Coordinates string `onnx:"coordinate_transformation_mode"`
	// Rounding picks the nearest: round_prefer_floor, round_prefer_ceil, floor,
	// ceil, or by_scale, which is floor when enlarging and ceil when shrinking.
	Rounding string `onnx:"nearest_mode"`
	// Aspect says how sizes are met: stretch, not_larger or not_smaller.
	Aspect string `onnx:"keep_aspect_ratio_policy"`
	// Axes are those that roi, scales and sizes list; none means all.
	Axes []int `onnx:"axes"`

	Antialias      bool    `onnx:"antialias"`
	CubicA         float32 `onnx:"cubic_coeff_a,default=-0.75"`
	ExcludeOutside bool    `onnx:"exclude_outside"`
	Extrapolation  float32 `onnx:"extrapolation_value"`
}

// Signature implements [Operator].
func (Resize) Signature() Signature { return "x:T roi:R?! scales:float32?! sizes:int64?! -> y:T" }

func (op Resize) checkModes(x Info) error {
	among := func(name, value string, choices ...string) error {
		if value != "" && !slices.Contains(choices, value) {
			return fmt.Errorf("%s is %q, want one of %q", name, value, choices)
		}
		return nil
	}
	if (op.Mode == "linear" || op.Mode == "cubic") && !x.DType.IsFloat() {
		return fmt.Errorf("the input is %v, want floats for mode %q", x, op.Mode)
	}
	return cmp.Or(
		among("mode", op.Mode, "nearest", "linear", "cubic"),
		among("coordinate_transformation_mode", op.Coordinates, "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
			"align_corners", "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"),
		among("nearest_mode", op.Rounding, "round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "by_scale"),
		among("keep_aspect_ratio_policy", op.Aspect, "stretch", "not_larger", "not_smaller"))
}

func (op Resize) resizedAxes(x Info) ([]int, error) {
	if len(op.Axes) == 0 {
		return lists.Range(0, x.Rank()), nil
	}
	var axes []int
	for _, listed := range op.Axes {
		axis, err := x.Axis(listed)
		if err != nil {
			return nil, err
		}
		if slices.Contains(axes, axis) {
			return nil, fmt.Errorf("axes is %v, want no axis twice", op.Axes)
		}
		axes = append(axes, axis)
	}
	return axes, nil
}

// Infer implements [Operator].
func (op Resize) Infer(in []Info) ([]Info, error) {
	x, roi, scales, sizes := in[0], in[1], in[2], in[3]
	axes, err := op.resizedAxes(x)
	err = cmp.Or(err, op.checkModes(x))
	if err != nil {
		return nil, err
	}
	lists := func(v Info, count int) bool { return v.Present() && (!v.Sized() || v.Len() == count) }
	if op.Coordinates == "tf_crop_and_resize" && !lists(roi, 2*len(axes)) {
		return nil, fmt.Errorf("roi is %v, want a start and an end for each of %d axes", roi, len(axes))
	}
	byScale, bySize := lists(scales, len(axes)), lists(sizes, len(axes))
	if !byScale && !bySize || scales.Len() > 0 && sizes.Len() > 0 {
		return nil, fmt.Errorf("scales is %v and sizes is %v, want just one, with an element for each of %d axes", scales, sizes, len(axes))
	}
	shape := slices.Clone(x.Shape)
	for _, axis := range axes {
		shape[axis] = tensor.Unknown()
	}
	switch {
	case byScale && scales.Const != nil:
		err = scaleDims(shape, x.Shape, axes, scales.Const.Floats())
	case bySize && sizes.Values != nil:
		op.sizeDims(shape, x.Shape, axes, sizes.Values)
	case bySize && sizes.Const != nil:
		op.sizeDims(shape, x.Shape, axes, tensor.ShapeOf(sizes.Const.Ints()...))
	}
	y := Tensor(x.DType, shape...)
	if x.Sized() && x.Len() == 0 && y.Len() > 0 {
		return nil, fmt.Errorf("the input is %v, want elements from which to make %v", x, y)
	}
	return []Info{y}, err
}

// InputAxes implements [Separable].
func (op Resize) InputAxes(in []Info, out OutputAxis) []int {
	shifts := op.Coordinates == "tf_crop_and_resize" || op.Coordinates == "tf_half_pixel_for_nn"
	return onlyIf(!shifts, joined(out.Batch(in[0]), []int{Whole, DimsOnly, DimsOnly}))
}

func scaleDims(out, in tensor.Shape, axes []int, scales []float64) error {
	for i, axis := range axes {
		scale := scales[i]
		if math.IsNaN(scale) || scale <= 0 || scale > math.MaxInt32 {
			return fmt.Errorf("scales is %v, want numbers above 0 and up to %d", scales, math.MaxInt32)
		}
		if n, known := in[axis].Int(); scale == math.Floor(scale) {
			out[axis] = in[axis].Mul(tensor.Fixed(int(scale)))
		} else if known {
			// In float32, 10 times 0.7 is 7, as its author meant.
			out[axis] = tensor.Fixed(int(float32(n) * float32(scale)))
		}
	}
	return nil
}

func (op Resize) sizeDims(out, in tensor.Shape, axes []int, sizes tensor.Shape) {
	if op.Aspect == "" || op.Aspect == "stretch" {
		for i, axis := range axes {
			out[axis] = sizes[i]
		}
		return
	}
	var scale float64
	for i, axis := range axes {
		from, fromKnown := in[axis].Int()
		to, toKnown := sizes[i].Int()
		if !fromKnown || !toKnown {
			return
		}
		if ratio := float64(to) / float64(max(from, 1)); i == 0 || (ratio < scale) == (op.Aspect == "not_larger") {
			scale = ratio
		}
	}
	for _, axis := range axes {
		from, _ := in[axis].Int()
		out[axis] = tensor.Fixed(int(math.Round(scale * float64(from))))
	}
}
