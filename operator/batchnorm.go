package operator

import (
	"fmt"

	"github.com/tenon/tenon/tensor"
)

// BatchNorm gives (x-mean)/sqrt(variance+Epsilon)*scale + bias, with one of each
// for each channel, which is axis 1. In Training it uses the batch's own mean and
// variance, and gives the running ones moved towards those.
//
// Inputs: x, scale, bias, mean, variance. Outputs: y, running_mean, running_variance.
type BatchNorm struct {
	Epsilon  float32 `onnx:"epsilon,default=1e-5"`
	Momentum float32 `onnx:"momentum,default=0.9"`
	Training bool    `onnx:"training_mode"`
}

// The positions of the inputs of [BatchNorm].
const (
	BatchNormInput = iota
	BatchNormScale
	BatchNormBias
	BatchNormMean
	BatchNormVariance
)

// Signature implements [Operator].
func (BatchNorm) Signature() Signature {
	return "x:T scale:S bias:S mean:U variance:U -> y:T running_mean:U running_variance:U"
}

// Derivative implements [Differentiable].
func (op BatchNorm) Derivative([]Info) Derivative {
	ofX, others := []string{"scale", "variance"}, []string{"x", "scale", "mean", "variance"}
	if op.Training {
		ofX, others = others[:2], others[:2]
	}
	return Derivative{Reads: map[string][]string{"x": ofX, "scale": others, "bias": others, "mean": others, "variance": others}}
}

// Infer implements [Operator].
func (BatchNorm) Infer(in []Info) ([]Info, error) {
	x, channels := in[0], tensor.Fixed(1)
	if x.Rank() < 1 {
		return nil, fmt.Errorf("the input is %v, want a batch", x)
	}
	if x.Rank() > 1 {
		channels = x.Shape[1]
	}
	for i, name := range []string{"scale", "bias", "mean", "variance"} {
		if err := checkPerChannel(name, in[1+i], channels); err != nil {
			return nil, err
		}
	}
	return []Info{x, in[3], in[4]}, nil
}

// InputAxes implements [Separable].
func (op BatchNorm) InputAxes(in []Info, out OutputAxis) []int {
	return onlyIf(!op.Training && out.Output == 0, out.Batch(in[0]))
}
