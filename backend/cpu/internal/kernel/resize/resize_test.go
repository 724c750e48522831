package resize_test

import (
	"testing"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestResize(t *testing.T) {
	f32, values := testkit.F32, testkit.Values
	pair, line, square := f32(2).Of(0, 12), f32(4).Of(1, 2, 3, 4), f32(2, 2).Of(0, 4, 8, 12)
	by := func(x tensor.Value, scales ...float32) []tensor.Value {
		return values(x, nil, tensor.Vector(scales...))
	}
	to := func(x tensor.Value, sizes ...int64) []tensor.Value {
		return values(x, nil, nil, tensor.Vector(sizes...))
	}
	linear := func(coordinates string) operator.Resize {
		return operator.Resize{Mode: "linear", Coordinates: coordinates}
	}
	testkit.Run(t, []testkit.Case{
		{Name: "a tie goes down", Op: operator.Resize{}, In: to(line, 2), Want: values(f32(2).Of(1, 3))},
		{Name: "or up", Op: operator.Resize{Rounding: "round_prefer_ceil"}, In: to(line, 2), Want: values(f32(2).Of(2, 4))},
		{Name: "by_scale rounds up when shrinking", Op: operator.Resize{Coordinates: "asymmetric", Rounding: "by_scale"}, In: by(line, 0.6), Want: values(f32(2).Of(1, 3))},
		{Name: "a scale means what float32 makes of it", Op: operator.Resize{Coordinates: "asymmetric", Rounding: "floor"},
			In: by(testkit.I32(10).Of(0, 1, 2, 3, 4, 5, 6, 7, 8, 9), 0.7), Want: values(testkit.I32(7).Of(0, 1, 2, 4, 5, 7, 8))},
		{Name: "nearest on two axes", Op: operator.Resize{}, In: by(testkit.U8(2, 1).Of(1, 2), 2, 2), Want: values(testkit.U8(4, 2).Of(1, 1, 1, 1, 2, 2, 2, 2))},
		{Name: "half_pixel", Op: linear(""), In: by(pair, 2), Want: values(f32(4).Of(0, 3, 9, 12))},
		{Name: "align_corners", Op: linear("align_corners"), In: to(pair, 4), Want: values(f32(4).Of(0, 4, 8, 12))},
		{Name: "asymmetric", Op: linear("asymmetric"), In: by(pair, 2), Want: values(f32(4).Of(0, 6, 12, 12))},
		{Name: "pytorch_half_pixel to one", Op: linear("pytorch_half_pixel"), In: to(line, 1), Want: values(f32(1).Of(1))},
		{Name: "two axes", Op: linear("align_corners"), In: to(square, 3, 3), Want: values(f32(3, 3).Of(0, 2, 4, 4, 6, 8, 8, 10, 12))},
		{Name: "axes that are apart, listed backwards", Op: operator.Resize{Mode: "linear", Coordinates: "align_corners", Axes: []int{-1, 0}},
			In: to(testkit.F64(2, 1, 2).Of(0, 4, 8, 12), 3, 1), Want: values(testkit.F64(1, 1, 3).Of(0, 2, 4))},
		{Name: "antialias widens the filter", Op: operator.Resize{Mode: "linear", Antialias: true}, In: by(f32(4).Of(8, 0, 0, 16), 0.5), Want: values(f32(2).Of(4, 8))},
		{Name: "cubic", Op: operator.Resize{Mode: "cubic", CubicA: -0.5, Coordinates: "asymmetric"}, In: by(f32(2).Of(0, 16), 2), Want: values(f32(4).Of(0, 8, 16, 17))},
		{Name: "a crop extrapolates", Op: operator.Resize{Mode: "linear", Coordinates: "tf_crop_and_resize", Extrapolation: -1},
			In: values(pair, f32(2).Of(0.5, 1.5), nil, testkit.I64(1).Of(3)), Want: values(f32(3).Of(6, 12, -1))},
		{Name: "not_larger keeps the aspect", Op: operator.Resize{Aspect: "not_larger"}, In: to(f32(1, 2).Of(1, 2), 2, 9), Want: values(f32(2, 4).Of(1, 1, 2, 2, 1, 1, 2, 2))},
		{Name: "empty scales are absent", Op: operator.Resize{}, In: values(pair, f32(0).Of(), f32(0).Of(), testkit.I64(1).Of(2)), Want: values(pair)},
		{Name: "scales and sizes", Op: operator.Resize{}, In: values(pair, nil, f32(1).Of(2), testkit.I64(1).Of(2)), Err: "want just one"},
		{Name: "too few scales", Op: operator.Resize{}, In: by(square, 2), Err: "each of 2 axes"},
		{Name: "a negative scale", Op: operator.Resize{}, In: by(pair, -1), Err: "scales is [-1]"},
		{Name: "something from nothing", Op: operator.Resize{}, In: to(f32(0).Of(), 2), Err: "want elements"},
		{Name: "too many samples", Op: operator.Resize{}, In: to(pair, 1<<27), Err: "134217728 samples"},
		{Name: "an unknown mode", Op: operator.Resize{Mode: "area"}, In: by(pair, 2), Err: `mode is "area"`},
	})
}
