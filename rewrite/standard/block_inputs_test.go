package standard_test

import (
	"slices"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

func TestTheKernelRoundsBlocksOfItsInput(t *testing.T) {
	for _, c := range []struct {
		name         string
		size         int
		floor, steps float64
		joins        bool
	}{
		{"as the kernel rounds", 32, 1e-30, 127, true},
		{"blocks of another size", 16, 1e-30, 127, false},
		{"coarser steps", 32, 1e-30, 7, false},
		{"a least scale that matters", 32, 100, 127, false},
	} {
		b := graph.NewBuilder(new(graph.Graph))
		x := b.Input("x", operator.Tensor(tensor.Float32, tensor.Symbol("n"), tensor.Fixed(64)))
		blocks := b.Apply(operator.Reshape{}, x, b.IntVector(-1, c.size))
		peak := b.Apply(operator.ReduceMax{}, b.Apply(operator.Abs{}, blocks), b.IntVector(1))
		scale := b.Apply(operator.Div{}, b.Apply(operator.Clip{}, peak, b.Scalar(tensor.Float32, c.floor)), b.Scalar(tensor.Float32, c.steps))
		rounded := b.Apply(quant.DequantizeLinear{}, b.Apply(quant.QuantizeLinear{To: tensor.Int8}, blocks, scale), scale)
		codes := tensor.Of(slices.Repeat([]tensor.I4{-8, 3, 7, 0, -1}, 64), 64, 5)
		w := b.Apply(quant.DequantizeLinear{Granularity: quant.Granularity{BlockSize: 32}}, b.Constant(codes), b.Constant(testkit.Random(1, 2, 5)))
		b.Output(b.Named("y", b.Apply(operator.MatMul{}, b.Apply(operator.Reshape{}, rounded, b.Apply(operator.Shape{}, x)), w)))

		run := func(options ...tenon.Option) tensor.Value {
			model, err := tenon.OpenGraph(b.Graph, options...)
			if err != nil {
				t.Fatal(err)
			}
			defer model.Close()
			out, err := model.Run(t.Context(), tenon.Values{"x": testkit.Random(2, 3, 64)})
			if err != nil {
				t.Fatal(err)
			}
			return out["y"]
		}
		var steps []string
		got := run(tenon.Observe(func(e tenon.Event) { steps = append(steps, e.Operator) }))
		if err := valuediff.Compare(got, run(tenon.NoRewrites()), valuediff.Within(0, 1e-4)); err != nil {
			t.Errorf("%s: %v", c.name, err)
		}
		if joined := slices.Equal(steps, []string{"BlockLayer"}); joined != c.joins {
			t.Errorf("%s: the steps are %v", c.name, steps)
		}
	}
}
