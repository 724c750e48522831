package train_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/train"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func as(dtype tensor.DType, values []float64, dims ...int) *tensor.Tensor {
	return must(tensor.Cast(tensor.Of(values, dims...), dtype))
}

func rows(dtype tensor.DType, width int) operator.Info {
	return operator.Tensor(dtype, tensor.Symbol("batch"), tensor.Fixed(width))
}

// line is y = x·w + b.
func line(dtype tensor.DType) *graph.Graph {
	b := graph.NewBuilder(new(graph.Graph))
	w, bias := b.Named("w", b.Constant(as(dtype, []float64{0.5, -1, 0.25, 2}, 2, 2))), b.Named("b", b.Constant(as(dtype, []float64{0.125, -0.5}, 2)))
	b.Output(b.Named("y", b.Apply(operator.Add{}, b.Apply(operator.MatMul{}, b.Input("x", rows(dtype, 2)), w), bias)))
	return b.Graph
}

func lineBatch(dtype tensor.DType) tenon.Values {
	return tenon.Values{"x": as(dtype, []float64{1, 2, -3, 0.5}, 2, 2), "target": as(dtype, []float64{0, 1, 2, -1}, 2, 2)}
}

var lineLoss = train.SquaredError("y", "target")

// network has three layers, whose weights depend on the seed, and drops some of the second's results.
func network(seed uint64, width int, dropped float64) *graph.Graph {
	b := &graph.Builder{Graph: new(graph.Graph), Seed: seed}
	layer := func(name string, x *graph.Value, in, out int) *graph.Value {
		b.Name = name
		y := b.Apply(operator.MatMul{}, x, b.Weight(name+".weight", graph.He(in), in, out))
		return b.Apply(operator.Add{}, y, b.Weight(name+".bias", graph.Uniform(0.1), out))
	}
	h := b.Apply(operator.Gelu{}, layer("body.0", b.Input("x", rows(tensor.Float32, 2)), 2, width))
	h = b.Apply(operator.Relu{}, layer("body.1", h, width, width))
	if dropped > 0 {
		h = b.Apply(operator.Dropout{}, h, b.Scalar(tensor.Float64, dropped))
	}
	b.Output(b.Named("logits", layer("head", h, width, 2)))
	return b.Graph
}

func xor() tenon.Values {
	return tenon.Values{"x": tensor.Of([]float32{-1, -1, -1, 1, 1, -1, 1, 1}, 4, 2), "labels": tensor.Vector[int64](0, 1, 1, 0)}
}

func classifier() train.Config {
	return train.Config{Loss: train.CrossEntropy("logits", "labels"), Optimizer: train.AdamW{Rate: 0.02}}
}

func newTrainer(t *testing.T, source train.Source, config train.Config, options ...tenon.Option) *train.Trainer {
	t.Helper()
	trainer, err := train.New(source, config, options...)
	check(t, err)
	t.Cleanup(func() { check(t, trainer.Close()) })
	return trainer
}

func steps(t *testing.T, trainer *train.Trainer, count int, batch tenon.Values) (losses []float64) {
	t.Helper()
	for range count {
		loss, err := trainer.Step(t.Context(), batch)
		check(t, err)
		losses = append(losses, loss)
	}
	return losses
}

// stateOf returns all that a step may change.
func stateOf(t *testing.T, trainer *train.Trainer) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "state")
	check(t, trainer.SaveState(name))
	return string(must(os.ReadFile(name)))
}

func saved(t *testing.T, g *graph.Graph) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "model.onnx")
	check(t, tenon.SaveGraph(name, g, tenon.Metadata{Properties: map[string]string{"licence": "MIT"}}))
	return name
}
