package main

import (
	"math"
	"os"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
)

func TestDifferFindsTheWorstWeight(t *testing.T) {
	pair := func(a, b float64) *tensor.Tensor { return tensor.Of([]float64{a, b}, 2) }
	want := tenon.Values{"large": pair(3e3, 4e3), "small": pair(3, 4), "zero": pair(0, 0)}
	for _, c := range []struct {
		name, weight string
		got          tensor.Value
		worst        float64
	}{
		{"a small weight is measured by its own norm", "small", pair(3, 5), 0.2},
		{"zeros are measured by the whole", "zero", pair(0, 0.01), 0.2},
		{"other dims", "large", tensor.Of([]float64{3e3, 4e3}, 1, 2), math.Inf(1)},
		{"a missing gradient", "small", nil, math.Inf(1)},
		{"NaN", "large", pair(math.NaN(), 4e3), math.NaN()},
	} {
		got := tenon.Values{"large": want["large"], "small": want["small"], "zero": want["zero"]}
		got[c.weight] = c.got
		d := differ(got, want)
		if d.name != c.weight || math.Abs(d.worst-c.worst) > 1e-6 || d.worst <= gradientTolerance {
			t.Errorf("%s: got %+v, want %v at %s", c.name, d, c.worst, c.weight)
		}
	}
}

func TestTheMLPTrainsAsInPyTorch(t *testing.T) {
	python := os.Getenv("TENON_TORCH")
	if python == "" {
		t.Skip("TENON_TORCH does not name a Python that has torch, onnx and onnxruntime")
	}
	if err := (settings{python: python, threads: 1, steps: 50}).compare(t.Context(), []string{"mlp"}); err != nil {
		t.Error(err)
	}
}
