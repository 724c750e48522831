// Package activation has the functions that follow a model's last layer.
package activation

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// Func changes a vector in place.
type Func func([]float32)

var classes = map[string]Func{
	"Identity": Identity,
	"Sigmoid":  Sigmoid,
	"Tanh":     each(math.Tanh),
	"ReLU":     each(func(x float64) float64 { return max(x, 0) }),
	"GELU":     each(func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }),
	"SiLU":     each(func(x float64) float64 { return x * sigmoid(x) }),
}

// Named returns the function of a class in PyTorch, such as torch.nn.modules.activation.Tanh.
func Named(class string) (Func, error) {
	f := classes[class[strings.LastIndex(class, ".")+1:]]
	if f == nil || !strings.HasPrefix(class, "torch.nn.") {
		return nil, fmt.Errorf("the activation is %q, want one of torch.nn's %v", class, slices.Sorted(maps.Keys(classes)))
	}
	return f, nil
}

// Identity changes nothing.
func Identity([]float32) {}

// Sigmoid makes a probability of each element by itself.
func Sigmoid(v []float32) { each(sigmoid)(v) }

// Softmax makes probabilities that sum to 1.
func Softmax(v []float32) {
	peak := float64(slices.Max(v))
	sum := 0.0
	for _, x := range v {
		sum += math.Exp(float64(x) - peak)
	}
	each(func(x float64) float64 { return math.Exp(x-peak) / sum })(v)
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func each(f func(float64) float64) Func {
	return func(v []float32) {
		for i, x := range v {
			v[i] = float32(f(float64(x)))
		}
	}
}
