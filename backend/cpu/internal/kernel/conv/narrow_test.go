package conv_test

import (
	"fmt"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestWeightsThatFitSixteenBitsGiveTheSameResult(t *testing.T) {
	strided := operator.Window{Strides: []int{2, 2}, Pads: []int{1, 1, 1, 1}}
	simdtest.Levels(t, func(t *testing.T) {
		for i, c := range []struct {
			op   operator.Conv
			x, w []int
		}{
			{operator.Conv{}, []int{1, 260, 5, 5}, []int{130, 260, 1, 1}},
			{operator.Conv{}, []int{1, 256, 1, 1}, []int{128, 256, 1, 1}},
			{operator.Conv{Window: strided}, []int{1, 64, 7, 7}, []int{72, 64, 3, 3}},
			{operator.Conv{Window: strided, Group: 2}, []int{2, 60, 5, 6}, []int{128, 30, 3, 3}},
			{operator.Conv{Window: strided}, []int{1, 3, 15, 15}, []int{96, 3, 11, 11}},
		} {
			dtype := []tensor.DType{tensor.Float16, tensor.BFloat16}[i%2]
			t.Run(fmt.Sprint(c.w, dtype), func(t *testing.T) {
				x := testkit.Random(1, c.x...)
				rounded := testkit.Eval(t, operator.Cast{To: tensor.Float32}, testkit.Eval(t, operator.Cast{To: dtype}, testkit.Random(2, c.w...))[0])
				testkit.SameRewritten(t, func(b *graph.Builder) {
					b.Output(b.Apply(c.op, b.Input("x", testkit.TypeOf(x)), b.Constant(rounded[0].(*tensor.Tensor))))
				}, x)
			})
		}
	})
}
