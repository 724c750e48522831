package random_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestLiteralDraws(t *testing.T) {
	never := float32(math.Inf(-1))
	testkit.Run(t, []testkit.Case{
		{Name: "seed 0 gives NumPy's numbers", Op: operator.RandomUniform{DType: tensor.Float64, High: 1, Seed: operator.Seed{Fixed: true}},
			In: testkit.Values(testkit.I64(1).Of(2)), Want: testkit.Values(testkit.F64(2).Of(0.5488135039273248, 0.7151893663724195)), Tolerance: 1e-16},
		{Name: "integers", Op: operator.RandomNormal{DType: tensor.Int32}, In: testkit.Values(testkit.I64(1).Of(2)), Err: "want a float"},
		{Name: "one possible class", Op: operator.Multinomial{Samples: 2},
			In: testkit.Values(testkit.F32(2, 3).Of(never, 5, never, never, never, -900)), Want: testkit.Values(testkit.I64(2, 2).Of(1, 1, 2, 2))},
		{Name: "no possible class", Op: operator.Multinomial{Samples: 1}, In: testkit.Values(testkit.F32(1, 1).Of(never)), Err: "only -Inf"},
	})
}

func TestDrawsHaveTheirMoments(t *testing.T) {
	const count = 40000
	for _, seed := range []operator.Seed{{}, {Fixed: true, Value: 1.5}} {
		for _, c := range []struct {
			op             operator.Operator
			in             *tensor.Tensor
			mean, variance float64
		}{
			{operator.RandomUniform{DType: tensor.Float16, Low: -1, High: 5, Seed: seed}, tensor.Vector[int64](count), 2, 3},
			{operator.RandomNormal{DType: tensor.Float32, Mean: 3, Scale: 2, Seed: seed}, tensor.Vector[int64](count), 3, 4},
			{operator.Multinomial{Samples: count, Seed: seed}, testkit.F64(1, 2).Of(0, math.Log(3)), 0.75, 0.1875},
		} {
			var mean, variance float64
			for _, v := range testkit.Eval(t, c.op, c.in)[0].(*tensor.Tensor).Floats() {
				mean, variance = mean+v/count, variance+(v-c.mean)*(v-c.mean)/count
			}
			if math.Abs(mean/c.mean-1) > 0.04 || math.Abs(variance/c.variance-1) > 0.06 {
				t.Errorf("%+v: the mean is %v and the variance %v, want %v and %v", c.op, mean, variance, c.mean, c.variance)
			}
		}
	}
}

func TestEqualNodesDrawDifferentNumbers(t *testing.T) {
	plan, err := testkit.Compile(testkit.Config(t, true), func(b *graph.Builder) {
		op, shape := operator.RandomNormal{DType: tensor.Float32, Scale: 1}, b.IntVector(8)
		b.Output(b.Apply(op, shape), b.Apply(op, shape))
	})
	if err != nil {
		t.Fatal(err)
	}
	out, err := testkit.RunPlan(t, plan)
	if err != nil || testkit.Diff(out[0], out[1], 1e-3) == "" {
		t.Errorf("got two equal draws or the error %v, want different numbers", err)
	}
}
