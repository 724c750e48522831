package elementwise_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestWhatBecomesAChain(t *testing.T) {
	for _, c := range []struct {
		name  string
		build func(b *graph.Builder, x, row *graph.Value)
		want  []string
	}{
		{"scale, shift and activation", func(b *graph.Builder, x, row *graph.Value) {
			b.Output(b.Apply(operator.Tanh{}, b.Apply(operator.Add{}, row, b.Apply(operator.Mul{}, x, row))))
		}, []string{"Chain"}},
		{"a diamond", func(b *graph.Builder, x, _ *graph.Value) {
			top := b.Apply(operator.Exp{}, x)
			b.Output(b.Apply(operator.Sub{}, b.Apply(operator.Sin{}, top), b.Apply(operator.Cos{}, top)))
		}, []string{"Chain"}},
		{"a smaller operand is computed once", func(b *graph.Builder, x, row *graph.Value) {
			b.Output(b.Apply(operator.Mul{}, x, b.Apply(operator.Exp{}, row)))
		}, []string{"Exp", "Mul"}},
		{"an output stays", func(b *graph.Builder, x, _ *graph.Value) {
			inner := b.Apply(operator.Exp{}, x)
			b.Output(inner, b.Apply(operator.Neg{}, inner))
		}, []string{"Exp", "Neg"}},
		{"a cube is products", func(b *graph.Builder, x, _ *graph.Value) {
			b.Output(b.Apply(operator.Pow{}, x, b.Scalar(tensor.Int64, 3)))
		}, []string{"Chain"}},
		{"squares are summed at once", func(b *graph.Builder, x, _ *graph.Value) {
			b.Output(b.Apply(operator.ReduceSum{}, b.Apply(operator.Pow{}, x, b.Scalar(tensor.Float32, 2)), b.IntVector(0)))
		}, []string{"ReduceSumSquare"}},
		{"a quarter is a product", func(b *graph.Builder, x, _ *graph.Value) {
			b.Output(b.Apply(operator.Div{}, x, b.Scalar(tensor.Float32, 4)), b.Apply(operator.Div{}, x, b.Scalar(tensor.Float32, 3)))
		}, []string{"Mul", "Div"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			x, row := testkit.Random(1, 300, 17), testkit.Random(2, 17)
			got := testkit.SameRewritten(t, func(b *graph.Builder) {
				c.build(b, b.Input("0", testkit.TypeOf(x)), b.Input("1", testkit.TypeOf(row)))
			}, x, row)
			if !slices.Equal(got, c.want) {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func TestRandomChainsEqualTheirLinks(t *testing.T) {
	unary := []operator.Operator{operator.Tanh{}, operator.Neg{}, operator.Relu{}, operator.Sin{}}
	binary := []operator.Operator{operator.Add{}, operator.Add{}, operator.Mul{}, operator.Mul{}, operator.Sub{}, operator.Max{}}
	for seed := range uint64(testkit.Draws(200)) {
		width := []int{1, 7, 500, 2049}[seed%4]
		var in []tensor.Value
		for i, dims := range [][]int{{2, 3, width}, {1}, {width}, {3, 1}, {2, 1, width}, {2, 3, width}, {1}, {2, 1, 1}, {width}, {1}} {
			in = append(in, testkit.Random(seed+uint64(i), dims...))
		}
		testkit.SameRewritten(t, func(b *graph.Builder) {
			random := rand.New(rand.NewPCG(seed, 0))
			var made []*graph.Value
			for i, v := range in {
				made = append(made, b.Input(string(rune('0'+i)), testkit.TypeOf(v)))
			}
			last := made[0]
			for range 2 + random.IntN(24) {
				pair := []*graph.Value{last, made[random.IntN(len(made))]}
				random.Shuffle(2, func(i, j int) { pair[i], pair[j] = pair[j], pair[i] })
				if random.IntN(4) == 0 {
					last = b.Apply(unary[random.IntN(len(unary))], last)
				} else {
					last = b.Apply(binary[random.IntN(len(binary))], pair...)
				}
				made = append(made, last)
			}
			b.Output(last)
		}, in...)
	}
}
