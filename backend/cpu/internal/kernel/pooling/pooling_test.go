package pooling_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
)

func TestPools(t *testing.T) {
	f32, i64, values, nan := testkit.F32, testkit.I64, testkit.Values, float32(math.NaN())
	line, square := f32(1, 1, 4).Of(1, 2, 3, 4), f32(1, 2, 2, 2).Of(1, 9, 3, 4, -5, -6, -2, -8)
	pairs := func(pads ...int) operator.Window {
		return operator.Window{Kernel: []int{2}, Strides: []int{2}, Pads: pads}
	}
	whole, triples := operator.Window{Kernel: []int{2, 2}}, operator.Window{Kernel: []int{3}, Strides: []int{2}, Pads: []int{1, 0}}
	testkit.Run(t, []testkit.Case{
		{Name: "ceil mode drops a window that starts in the padding", Op: operator.MaxPool{Window: pairs(0, 1), Ceil: true},
			In: values(line), Want: values(f32(1, 1, 2).Of(2, 4))},
		{Name: "ceil mode keeps a window that overhangs", Op: operator.MaxPool{Window: pairs(1, 0), Ceil: true},
			In: values(line), Want: values(f32(1, 1, 3).Of(1, 3, 4))},
		{Name: "indices count through the channels", Op: operator.MaxPool{Window: whole},
			In: values(square), Want: values(f32(1, 2, 1, 1).Of(9, -2), i64(1, 2, 1, 1).Of(1, 6))},
		{Name: "indices by columns", Op: operator.MaxPool{Window: whole, ColumnMajor: true},
			In: values(square), Want: values(nil, i64(1, 2, 1, 1).Of(2, 5))},
		{Name: "the first of equals wins, and so does NaN", Op: operator.MaxPool{Window: pairs()},
			In: values(f32(1, 1, 4).Of(1, 1, 3, nan)), Want: values(f32(1, 1, 2).Of(1, nan), i64(1, 1, 2).Of(0, 3))},
		{Name: "padding never wins", Op: operator.MaxPool{Window: pairs(1, 1)},
			In: values(testkit.I8(1, 1, 2).Of(-128, -7)), Want: values(testkit.I8(1, 1, 2).Of(-128, -7))},
		{Name: "a dilated window", Op: operator.MaxPool{Window: operator.Window{Kernel: []int{2}, Dilations: []int{2}}},
			In: values(f32(1, 1, 4).Of(1, 9, 3, 4)), Want: values(f32(1, 1, 2).Of(3, 9))},
		{Name: "padding is not averaged", Op: operator.AveragePool{Window: triples, Ceil: true}, In: values(line), Want: values(f32(1, 1, 2).Of(1.5, 3))},
		{Name: "counted padding ends where it is stated to", Op: operator.AveragePool{Window: pairs(1, 0), Ceil: true, CountPadding: true},
			In: values(line), Want: values(f32(1, 1, 3).Of(0.5, 2.5, 4))},
		{Name: "a norm takes magnitudes", Op: operator.LpPool{Window: whole, P: 1}, In: values(square), Want: values(f32(1, 2, 1, 1).Of(17, 21))},
		{Name: "global mean", Op: operator.GlobalAveragePool{}, In: values(square), Want: values(f32(1, 2, 1, 1).Of(4.25, -5.25))},
		{Name: "global maximum", Op: operator.GlobalMaxPool{}, In: values(testkit.F64(1, 2, 2).Of(1, 2, -4, -3)), Want: values(testkit.F64(1, 2, 1).Of(2, -3))},
		{Name: "global norm", Op: operator.GlobalLpPool{P: 2}, In: values(f32(1, 1, 2).Of(3, -4)), Want: values(f32(1, 1, 1).Of(5))},
		{Name: "unpool", Op: operator.MaxUnpool{Window: pairs()}, In: values(f32(1, 2, 1).Of(7, 8), i64(1, 2, 1).Of(1, 2)), Want: values(f32(1, 2, 2).Of(0, 7, 8, 0))},
		{Name: "unpool to a larger shape", Op: operator.MaxUnpool{Window: pairs()},
			In: values(f32(1, 2, 1).Of(7, 8), i64(1, 2, 1).Of(1, 2), i64(3).Of(1, 2, 3)), Want: values(f32(1, 2, 3).Of(0, 7, 0, 8, 0, 0))},
		{Name: "unpool with a wrong index", Op: operator.MaxUnpool{Window: pairs()}, In: values(f32(1, 1, 1).Of(7), i64(1, 1, 1).Of(2)), Err: "index 2 is outside"},
		{Name: "a vast window of padding", Op: operator.MaxPool{Window: operator.Window{Kernel: []int{1 << 30}, Pads: []int{1 << 30, 0}}}, In: values(line), Err: "want at most 1048576 taps"},
		{Name: "no kernel", Op: operator.MaxPool{}, In: values(line), Err: "kernel_shape is missing"},
		{Name: "a kernel of another rank", Op: operator.AveragePool{Window: whole}, In: values(line), Err: "kernel_shape is [2 2], want 1 numbers"},
		{Name: "no spatial axis", Op: operator.MaxPool{Window: pairs()}, In: values(f32(1, 2).Of(1, 2)), Err: "at least one spatial axis"},
		{Name: "a norm of order 0", Op: operator.LpPool{Window: whole}, In: values(square), Err: "p is 0"},
	})
}
