package cpu_test

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite/gradient"
	"github.com/tenon/tenon/tensor"
)

func run(t *testing.T, b *graph.Builder, in tenon.Values, options ...tenon.Option) (tenon.Values, error) {
	t.Helper()
	m, err := tenon.OpenGraph(b.Graph, options...)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	return m.Run(t.Context(), in)
}

// Finite differences, which check the rest, say nothing at a kink. These answers are PyTorch's.
func TestGradientsAtKinks(t *testing.T) {
	type floats = []float64
	inf := math.Inf(1)
	for _, c := range []struct {
		name             string
		op               operator.Operator
		x, other, dy, dx floats
	}{
		{"Relu stops even an infinite gradient", operator.Relu{}, floats{-1, 0, 1}, nil, floats{inf, 5, 7}, floats{0, 0, 7}},
		{"LeakyRelu leaks at 0", operator.LeakyRelu{Alpha: 0.5}, floats{0, 1}, nil, floats{4, 4}, floats{2, 4}},
		{"Abs is flat at 0", operator.Abs{}, floats{-2, 0, 3}, nil, floats{1, 1, 1}, floats{-1, 0, 1}},
		{"Max shares a tie", operator.Max{}, floats{1, 2, 3}, floats{2, 2, 2}, floats{4, 4, 4}, floats{0, 2, 4}},
		{"ReduceMax shares a tie", operator.ReduceMax{KeepDims: true}, floats{3, 1, 3}, nil, floats{4}, floats{2, 0, 2}},
		{"ReduceL2 is flat at 0", operator.ReduceL2{KeepDims: true}, floats{0, 0}, nil, floats{1}, floats{0, 0}},
		{"Pow of 0", operator.Pow{}, floats{0, 0, 0}, floats{0, 1, 2}, floats{1, 1, 1}, floats{0, 1, 0}},
		{"Gelu far out", operator.Gelu{}, floats{-1e30, 1e30}, nil, floats{1, 1}, floats{0, 1}},
		{"Elu far out", operator.Elu{Alpha: 1}, floats{-1e30, 1e30}, nil, floats{1, 1}, floats{0, 1}},
	} {
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64} {
			b, fed := graph.NewBuilder(new(graph.Graph)), tenon.Values{}
			feed := func(name string, values floats) *graph.Value {
				if values == nil {
					return nil
				}
				cast, _ := tensor.Cast(tensor.Vector(values...), dtype)
				fed[name] = cast
				return b.Input(name, operator.Constant(cast))
			}
			x := feed("x", c.x)
			dx, err := gradient.Add(b, gradient.Request{
				Outputs: []*graph.Value{b.Apply(c.op, x, feed("other", c.other))}, Gradients: []*graph.Value{feed("dy", c.dy)}, Inputs: []*graph.Value{x},
			})
			if err != nil {
				t.Fatal(c.name, err)
			}
			b.Output(b.Named("dx", dx[0]))
			out, err := run(t, b, fed)
			if err != nil {
				t.Fatal(c.name, err)
			}
			if diff := cmp.Diff(c.dx, out["dx"].(*tensor.Tensor).Floats()); diff != "" {
				t.Errorf("%s in %v (-want +got):\n%s", c.name, dtype, diff)
			}
		}
	}
}

func TestLosses(t *testing.T) {
	logits := tensor.Of([]float32{1000, 1000, 0, 0, 7, float32(math.Inf(-1))}, 3, 2)
	for _, c := range []struct {
		op   operator.Operator
		a, b *tensor.Tensor
		want float64
	}{
		{operator.CrossEntropy{}, logits, tensor.Vector[int64](1, operator.IgnoredLabel, 0), math.Ln2 / 2},
		{operator.SquaredError{}, tensor.Vector[float32](1, 2), tensor.Vector[float32](4, 1), 5},
	} {
		b := graph.NewBuilder(new(graph.Graph))
		b.Output(b.Named("loss", b.Apply(c.op, b.Input("a", operator.Constant(c.a)), b.Constant(c.b))))
		out, err := run(t, b, tenon.Values{"a": c.a})
		if err != nil || !(math.Abs(out["loss"].(*tensor.Tensor).Floats()[0]-c.want) < 1e-6) {
			t.Errorf("%T: got %v and %v, want %v", c.op, out, err, c.want)
		}
	}
}

func TestDropout(t *testing.T) {
	const count, block = 40 << 10, 1 << 10
	b := graph.NewBuilder(new(graph.Graph))
	ones := b.Apply(operator.Expand{}, b.Scalar(tensor.Float32, 3), b.IntVector(count))
	n := b.Add(operator.Dropout{}, ones, b.Input("ratio", operator.Tensor(tensor.Float64)))
	b.Output(b.Named("y", n.Out[0]), b.Named("mask", n.Out[1]))
	out, err := run(t, b, tenon.Values{"ratio": tensor.Scalar(0.25)}, tenon.Seed(1))
	if err != nil {
		t.Fatal(err)
	}
	var kept, withNext, withNextBlock float64
	y, mask := out["y"].(*tensor.Tensor).Floats(), out["mask"].(*tensor.Tensor).Floats()
	for i, m := range mask {
		if y[i] != 4*m {
			t.Fatalf("element %d is %v, and its mask %v", i, y[i], m)
		}
		kept, withNext, withNextBlock = kept+m/count, withNext+m*mask[(i+1)%count]/count, withNextBlock+m*mask[(i+block)%count]/count
	}
	if math.Abs(kept-0.75) > 0.01 || math.Abs(withNext-0.5625) > 0.015 || math.Abs(withNextBlock-0.5625) > 0.015 {
		t.Errorf("it keeps %.3f, and pairs %.3f and %.3f of the time; want 0.75 and its square", kept, withNext, withNextBlock)
	}
	for _, ratio := range []float64{-0.1, 1, math.NaN()} {
		if _, err := run(t, b, tenon.Values{"ratio": tensor.Scalar(ratio)}); err == nil {
			t.Errorf("a ratio of %v was accepted", ratio)
		}
	}
}
