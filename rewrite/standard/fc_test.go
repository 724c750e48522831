package standard_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestProductsAbsorbTheirNeighbours(t *testing.T) {
	var b *graph.Builder
	var x *graph.Value // 2 by 4 by 4
	type value = *graph.Value
	constant := func(dims ...int) value { return b.Constant(testkit.Random(uint64(len(dims)), dims...)) }
	layer := func() value { return b.Apply(operator.MatMul{}, x, constant(4, 4)) }
	add := func(p, q value) value { return b.Apply(operator.Add{}, p, q) }
	mul := func(p, q value) value { return b.Apply(operator.Mul{}, p, q) }
	swapped := func(order ...int) value { return b.Apply(operator.Transpose{Perm: order}, x) }
	for _, c := range []struct {
		name  string
		build func() value
		want  string
	}{
		{"bias, residual and activation", func() value { return b.Apply(operator.Gelu{}, add(x, add(constant(1, 4), layer()))) }, "FC"},
		{"two biases around a factor", func() value { return add(mul(add(layer(), constant(4)), constant(4)), constant()) }, "FC"},
		{"a divisor of a transposed weight", func() value {
			return b.Apply(operator.Div{}, b.Apply(operator.MatMul{TransposeB: true}, x, constant(3, 4)), constant(3))
		}, "FC"},
		{"reshapes around a matrix", func() value {
			flat := b.Apply(operator.Reshape{}, x, b.IntVector(8, 4))
			return add(b.Apply(operator.Reshape{}, b.Apply(operator.MatMul{}, flat, constant(4, 4)), b.IntVector(2, 4, 4)), x)
		}, "FC"},
		{"a residual after the activation stays", func() value { return add(b.Apply(operator.Relu{}, layer()), x) }, "FC Add"},
		{"a constant for each row is no bias", func() value { return add(layer(), constant(4, 1)) }, "FC Add"},
		{"a bias that adds an axis stays", func() value { return add(layer(), constant(1, 1, 1, 4)) }, "FC Add"},
		{"a result with two readers stays", func() value { y := layer(); return b.Apply(operator.MatMul{}, y, b.Apply(operator.Tanh{}, y)) }, "FC Tanh MatMul"},
		{"a huge factor stays", func() value { return mul(layer(), b.Scalar(tensor.Float32, 1e30)) }, "FC Mul"},
		{"transposes and a divisor", func() value {
			return b.Apply(operator.Div{}, b.Apply(operator.MatMul{}, swapped(0, 2, 1), swapped(0, 2, 1)), b.Scalar(tensor.Float32, 8))
		}, "MatMul"},
		{"a transpose of other axes stays", func() value {
			return b.Apply(operator.MatMul{}, swapped(1, 0, 2), b.Apply(operator.Reshape{}, constant(16), b.IntVector(4, 4, 1)))
		}, "Transpose MatMul"},
	} {
		t.Run(c.name, func(t *testing.T) {
			input := testkit.Random(9, 2, 4, 4)
			got := testkit.SameRewritten(t, func(builder *graph.Builder) {
				b, x = builder, builder.Input("x", testkit.TypeOf(input))
				b.Output(c.build())
			}, input)
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %v, want %s", got, c.want)
			}
		})
	}
}
