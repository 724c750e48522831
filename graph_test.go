package tenon_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestOpenGraph(t *testing.T) {
	b := graph.NewBuilder(new(graph.Graph))
	x := b.Input("", operator.Tensor(tensor.Float32, tensor.Fixed(2)))
	scaled := b.Named("scaled", b.Apply(operator.Mul{}, x, b.Weight("w", graph.Filled(3), 2)))
	b.Output(b.Apply(operator.Neg{}, scaled))
	pair := tensor.Vector[float32](1, 2)
	// Each model is opened from the graph that the one before has had.
	for _, c := range []struct {
		option tenon.Option
		in     tenon.Values
		output string
		want   []float64
		err    string
	}{
		{option: tenon.Override("w"), in: tenon.Values{"input": pair, "w": pair}, output: "output", want: []float64{-1, -4}},
		{option: tenon.Outputs("scaled"), in: tenon.Values{"input": pair}, output: "scaled", want: []float64{3, 6}},
		{option: tenon.Strict(), in: tenon.Values{"input": pair}, output: "output", want: []float64{-3, -6}},
		{option: tenon.Outputs("hidden"), err: `is named "hidden"`},
		{option: tenon.LooseDims(), in: tenon.Values{"input": pair}, output: "output", want: []float64{-3, -6}},
	} {
		model, err := tenon.OpenGraph(b.Graph, c.option)
		if err != nil || c.err != "" {
			if err == nil || c.err == "" || !strings.Contains(err.Error(), c.err) {
				t.Errorf("got the error %v, want %q", err, c.err)
			}
			continue
		}
		defer model.Close()
		out, err := model.Run(t.Context(), c.in)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(c.want, out[c.output].(*tensor.Tensor).Floats()); diff != "" {
			t.Errorf("on %v, -want +got:\n%s", c.in, diff)
		}
	}
	if _, err := tenon.OpenGraph(nil); err == nil {
		t.Error("a nil graph opened")
	}
}

func TestSlipsOfThePenAreNamed(t *testing.T) {
	build := func(op operator.Operator) *graph.Graph {
		b := graph.NewBuilder(new(graph.Graph))
		b.Output(b.Apply(op, b.Input("x", operator.Tensor(tensor.Float32, tensor.Unknown(), tensor.Fixed(2)))))
		return b.Graph
	}
	model, err := tenon.OpenGraph(build(operator.Relu{}))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	_, pointer := tenon.OpenGraph(build(&operator.Relu{}))
	_, option := tenon.OpenGraph(build(operator.Relu{}), tenon.Strict(), nil)
	_, dims := model.Run(t.Context(), tenon.Values{"x": tensor.New(tensor.Float32, 1, 3)})
	_, dtype := model.Run(t.Context(), tenon.Values{"x": tensor.New(tensor.Int64, 1, 2)})
	for want, err := range map[string]error{
		"the operator is a *operator.Relu, want a value": pointer, "option 2 is nil": option,
		"got float32[1 3], want float32[? 2]": dims, "got int64[1 2], want float32[? 2]": dtype,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
