package rounding_test

import (
	"slices"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite/rounding"
	"github.com/tenon/tenon/tensor"
)

func TestCoarse(t *testing.T) {
	for _, c := range []struct {
		name    string
		weights []float64
		want    bool
	}{
		{"an edge filter", []float64{1, 0, -1}, true},
		{"large whole numbers", []float64{19595, 38470, 7471}, true},
		{"a binomial blur", []float64{0.0625, 0.25, 0.375}, true},
		{"a tenth", []float64{1, 0.1}, false},
		{"powers of two that lie far apart", []float64{1, 0x1p-20}, false},
		{"zeros", []float64{0, 0}, false},
	} {
		if got := rounding.Coarse(len(c.weights), func(i int) float64 { return c.weights[i] }); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestShows(t *testing.T) {
	learned, whole := testkit.Random(1, 2, 2), testkit.F32(2, 2).Of(1, 0.3, 2, 0.7)
	type step struct {
		op      operator.Operator
		operand *tensor.Tensor
	}
	floor, root := step{op: operator.Floor{}}, step{op: operator.Sqrt{}}
	for _, c := range []struct {
		name  string
		steps []step
		want  bool
	}{
		{"an output", nil, false},
		{"a cast to floats", []step{{op: operator.Cast{To: tensor.Float16}}}, false},
		{"a cast to integers", []step{{op: operator.Cast{To: tensor.Uint8}}}, true},
		{"a comparison after a move", []step{{op: operator.Transpose{}}, {operator.Less{}, whole}}, true},
		{"a Floor far on", append(slices.Repeat([]step{{operator.Add{}, whole}}, 200), floor), true},
		{"an output far on", slices.Repeat([]step{{operator.Add{}, whole}}, 200), false},
		{"more readers than are followed", slices.Repeat([]step{{op: operator.Neg{}}}, 2000), true},
		{"its dims", []step{{op: operator.Shape{}}}, false},
		{"a root", []step{root}, true},
		{"a root beyond an epsilon", []step{{operator.Add{}, tensor.Scalar[float32](1e-5)}, root}, false},
		{"a Floor after a curve", []step{{op: operator.Tanh{}}, floor}, false},
		{"a Floor after learned weights", []step{{operator.MatMul{}, learned}, floor}, false},
		{"a Floor after a column of whole weights", []step{{operator.MatMul{}, whole}, floor}, true},
	} {
		b := graph.NewBuilder(new(graph.Graph))
		x := b.Input("x", testkit.TypeOf(learned))
		y := x
		for _, s := range c.steps {
			var operand *graph.Value
			if s.operand != nil {
				operand = b.Constant(s.operand)
			}
			y = b.Apply(s.op, y, operand)
		}
		if got := rounding.Shows(b.Graph, x); got != c.want || b.Err() != nil {
			t.Errorf("%s: got %v and the error %v, want %v", c.name, got, b.Err(), c.want)
		}
	}
}

func TestShowsThroughAnyOutputOfANode(t *testing.T) {
	b := graph.NewBuilder(new(graph.Graph))
	x := b.Input("x", testkit.TypeOf(testkit.Random(1, 2, 2)))
	b.Output(b.Apply(operator.Floor{}, b.Add(operator.Split{Parts: 2}, x).Out[1]))
	if !rounding.Shows(b.Graph, x) || b.Err() != nil {
		t.Errorf("a Floor of the second part does not show; the error is %v", b.Err())
	}
}

func TestAResidualStreamDoesNotShow(t *testing.T) {
	weight := testkit.Random(1, 2, 2)
	b := graph.NewBuilder(new(graph.Graph))
	x := b.Input("x", testkit.TypeOf(weight))
	y := x
	for range 2000 {
		y = b.Apply(operator.Add{}, y, b.Apply(operator.MatMul{}, y, b.Constant(weight)))
	}
	if rounding.Shows(b.Graph, x) || b.Err() != nil {
		t.Errorf("it shows, or the error is %v", b.Err())
	}
}

// In float16, 0.1 times 10 rounds to 1; before it is rounded it is 0.99976.
func TestAWidenedFloatIsRoundedBeforeAFloor(t *testing.T) {
	tenth, err := tensor.Cast(tensor.Vector[float32](0.1), tensor.Float16)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := testkit.Compile(testkit.Config(t, true), func(b *graph.Builder) {
		b.Output(b.Apply(operator.Floor{}, b.Apply(operator.Mul{}, b.Input("", testkit.TypeOf(tenth)), b.Scalar(tensor.Float16, 10))))
	})
	if err != nil {
		t.Fatal(err)
	}
	out, err := testkit.RunPlan(t, plan, tenth)
	if err != nil || out[0].(*tensor.Tensor).Floats()[0] != 1 {
		t.Errorf("got %v and the error %v, want 1", out, err)
	}
}
