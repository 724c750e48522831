package graph_test

import (
	"math"
	"strings"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestInitializers(t *testing.T) {
	const count = 20_000
	for name, c := range map[string]struct {
		draw           graph.Initializer
		mean, variance float64
	}{
		"Filled": {graph.Filled(2), 2, 0}, "Normal": {graph.Normal(0.5), 0, 0.25}, "Uniform": {graph.Uniform(3), 0, 3},
		"He": {graph.He(8), 0, 0.25}, "Glorot": {graph.Glorot(3, 5), 0, 0.25},
	} {
		var mean, variance float64
		for _, x := range graph.NewBuilder(new(graph.Graph)).Weight("w", c.draw, count).Const.Floats() {
			mean, variance = mean+x/count, variance+(x-c.mean)*(x-c.mean)/count
		}
		if math.Abs(mean-c.mean) > 0.05 || math.Abs(variance-c.variance) > 0.05*c.variance {
			t.Errorf("%s has a mean of %g and a variance of %g, want %g and %g", name, mean, variance, c.mean, c.variance)
		}
	}
}

func TestAWeightDependsOnItsNameAndTheSeedAlone(t *testing.T) {
	last := func(seed uint64, names ...string) (w *tensor.Tensor) {
		b := graph.NewBuilder(new(graph.Graph))
		b.Seed = seed
		for _, name := range names {
			w = b.Weight(name, graph.Normal(1), 4).Const
		}
		return w
	}
	if w := last(1, "w"); !w.Equal(last(1, "v", "w")) || w.Equal(last(2, "w")) || w.Equal(last(1, "v")) {
		t.Errorf("got %v, after another %v, with another seed %v and name %v",
			w.Floats(), last(1, "v", "w").Floats(), last(2, "w").Floats(), last(1, "v").Floats())
	}
}

func TestTheGraphKeepsItsBuildersError(t *testing.T) {
	zeros := graph.Filled(0)
	for want, build := range map[string]func(b *graph.Builder) *graph.Value{
		`two values are named "w"`: func(b *graph.Builder) *graph.Value { b.Weight("w", zeros); return b.Weight("w", zeros) },
		`weight "w": `:             func(b *graph.Builder) *graph.Value { return b.Weight("w", zeros, -1) },
		"the initializer is nil":   func(b *graph.Builder) *graph.Value { return b.Weight("w", nil, 1) },
		`"w" would be renamed "y"`: func(b *graph.Builder) *graph.Value { return b.Named("y", b.Weight("w", zeros)) },
		"output 0 is nil":          func(*graph.Builder) *graph.Value { return nil },
		"Softmax of [float32[2]]: ": func(b *graph.Builder) *graph.Value {
			return b.Apply(operator.Softmax{Axis: 3}, b.Weight("w", zeros, 2))
		},
	} {
		b := graph.NewBuilder(new(graph.Graph))
		b.Output(build(b))
		for _, err := range []error{b.Err(), b.Graph.Err(), b.Graph.Clone().Err()} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
	}
}
