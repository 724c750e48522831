package sampling_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var f32, i64, values = testkit.F32, testkit.I64, testkit.Values

func TestSampling(t *testing.T) {
	line, square := f32(1, 1, 3).Of(10, 20, 40), f32(1, 1, 2, 2).Of(1, 2, 3, 4)
	points, nan := f32(1, 3, 1).Of(0.5, -1.5, 2), float32(math.NaN())
	align := operator.RoiAlign{Height: 1, Width: 2, Scale: 1, HalfPixel: true}
	testkit.Run(t, []testkit.Case{
		{Name: "zeros outside", Op: operator.GridSample{AlignCorners: true}, In: values(line, points), Want: values(f32(1, 1, 3).Of(30, 5, 0))},
		{Name: "edges outside", Op: operator.GridSample{AlignCorners: true, Outside: operator.PadEdge}, In: values(line, points), Want: values(f32(1, 1, 3).Of(30, 10, 40))},
		{Name: "reflections outside", Op: operator.GridSample{AlignCorners: true, Outside: operator.PadReflect}, In: values(line, points), Want: values(f32(1, 1, 3).Of(30, 15, 20))},
		{Name: "ties go to the even pixel", Op: operator.GridSample{AlignCorners: true, Mode: operator.SampleNearest}, In: values(line, points), Want: values(f32(1, 1, 3).Of(40, 10, 0))},
		{Name: "cubic", Op: operator.GridSample{AlignCorners: true, Mode: operator.SampleCubic}, In: values(line, f32(1, 1, 1).Of(0.5)), Want: values(f32(1, 1, 1).Of(34.6875))},
		{Name: "a cubic overshoots beyond the edge", Op: operator.GridSample{AlignCorners: true, Mode: operator.SampleCubic, Outside: operator.PadEdge}, In: values(line, points), Want: values(f32(1, 1, 3).Of(30.9375, 9.0625, 40))},
		{Name: "x comes before y", Op: operator.GridSample{}, In: values(square, f32(1, 1, 1, 2).Of(0.5, -0.5)), Want: values(f32(1, 1, 1, 1).Of(2))},
		{Name: "wild points read nothing", Op: operator.GridSample{}, In: values(line, f32(1, 2, 1).Of(nan, 1e30)), Want: values(f32(1, 1, 2).Of(0, 0))},
		{Name: "a grid of too few coordinates", Op: operator.GridSample{}, In: values(square, f32(1, 1, 1, 1).Of(0)), Err: "2 coordinates"},
		{Name: "an affine shear", Op: operator.AffineGrid{AlignCorners: true}, In: values(f32(1, 2, 3).Of(1, 2, 10, 0, 1, 0), i64(4).Of(1, 1, 2, 2)), Want: values(f32(1, 2, 2, 2).Of(7, -1, 9, -1, 11, 1, 13, 1))},
		{Name: "bins average their samples", Op: align, In: values(square, f32(1, 4).Of(0, 0, 2, 2), i64(1).Of(0)), Want: values(f32(1, 1, 1, 2).Of(2, 3))},
		{Name: "a vast region", Op: align, In: values(square, f32(1, 4).Of(-1e7, -1e7, 1e7, 1e7), i64(1).Of(0)), Want: values(f32(1, 1, 1, 2).Of(0, 0))},
		{Name: "a region of no image", Op: align, In: values(square, f32(1, 4).Of(0, 0, 2, 2), i64(1).Of(1)), Err: "image 1"},
		{Name: "a region that is no number", Op: align, In: values(square, f32(1, 4).Of(0, 0, nan, 2), i64(1).Of(0)), Err: "want it within"},
		{Name: "a bin outside is 0", Op: operator.MaxRoiPool{Height: 1, Width: 3, Scale: 0.5}, In: values(square, f32(1, 5).Of(0, 0, 0, 4, 2)), Want: values(f32(1, 1, 1, 3).Of(3, 4, 0))},
		{Name: "a masked tap between pixels", Op: operator.DeformConv{}, In: values(line, f32(1, 1, 3).Of(1, 1, 1), f32(1, 3, 1).Of(0.5, 0, 0.5), f32(1).Of(100), f32(1, 3, 1).Of(1, 0, 2)), Want: values(f32(1, 1, 1).Of(155))},
		{Name: "too few offsets", Op: operator.DeformConv{}, In: values(line, f32(1, 1, 3).Of(1, 1, 1), f32(1, 1, 1).Of(0)), Err: "the offset is"},
		{Name: "overlapping blocks add up", Op: operator.Col2Im{}, In: values(f32(1, 2, 2).Of(1, 2, 10, 20), i64(2).Of(1, 3), i64(2).Of(1, 2)), Want: values(f32(1, 1, 1, 3).Of(1, 12, 20))},
		{Name: "too few blocks", Op: operator.Col2Im{}, In: values(f32(1, 2, 2).Of(1, 2, 10, 20), i64(2).Of(1, 4), i64(2).Of(1, 2)), Err: "at 3 positions"},
	})
}

func TestDeformConvThatShiftsEveryTapIsAConv(t *testing.T) {
	x, w, bias := testkit.Random(1, 2, 6, 21, 13), testkit.Random(2, 4, 3, 3, 2), testkit.Random(3, 4)
	window := operator.Window{Strides: []int{2, 1}, Pads: []int{1, 1, 1, 1}}
	offsets := tensor.Of(slices.Repeat([]float32{1}, 2*36*11*14), 2, 36, 11, 14)
	got := testkit.Eval(t, operator.DeformConv{Window: window, Group: 2, OffsetGroup: 3}, x, w, offsets, bias)[0]
	window.Pads = []int{0, 0, 2, 2}
	if diff := testkit.Diff(got, testkit.Eval(t, operator.Conv{Window: window, Group: 2}, x, w, bias)[0], 1e-5); diff != "" {
		t.Error(diff)
	}
}
