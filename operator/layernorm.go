package operator

import (
	"fmt"

	"github.com/tenon/tenon/internal/lists"
)

// LayerNorm gives x, plus the residual if there is one, a mean of 0 and a
// variance of 1 over the axes from Axis on, and then scales and shifts it.
// The scale and the bias have the dims of those axes, and the residual those of x.
//
// The further outputs are the mean, 1/sqrt(variance+Epsilon), and x plus the residual.
//
// Inputs: x, scale (optional), bias (optional), residual (optional). Outputs: y, mean, inverse_deviation, sum.
type LayerNorm struct {
	Axis    int     `onnx:"axis,default=-1"`
	Epsilon float32 `onnx:"epsilon,default=1e-5"`
}

// The positions of the inputs of [LayerNorm] and [RMSNorm].
const (
	NormInput = iota
	NormScale
	NormBias
	NormResidual
)

// Signature implements [Operator].
func (LayerNorm) Signature() Signature { return normSignature }

// Derivative implements [Differentiable].
func (LayerNorm) Derivative(in []Info) Derivative { return normDerivative(in) }

// Infer implements [Operator].
func (op LayerNorm) Infer(in []Info) ([]Info, error) { return inferLayerNorm(op.Axis, in) }

// InputAxes implements [Separable].
func (op LayerNorm) InputAxes(_ []Info, out OutputAxis) []int {
	return onlyIf(out.before(op.Axis), []int{NormInput: out.Axis, NormScale: Whole, NormBias: Whole, NormResidual: out.Axis})
}

// Operations implements [Coster].
func (LayerNorm) Operations(in, _ []Info) float64 { return 8 * float64(in[0].Len()) }

// RMSNorm is [LayerNorm] that takes the mean to be 0.
//
// Inputs: x, scale (optional), bias (optional), residual (optional). Outputs: y, mean, inverse_deviation, sum.
type RMSNorm LayerNorm

// Signature implements [Operator].
func (RMSNorm) Signature() Signature { return normSignature }

// Derivative implements [Differentiable].
func (RMSNorm) Derivative(in []Info) Derivative { return normDerivative(in) }

// Infer implements [Operator].
func (op RMSNorm) Infer(in []Info) ([]Info, error) { return inferLayerNorm(op.Axis, in) }

// InputAxes implements [Separable].
func (op RMSNorm) InputAxes(in []Info, out OutputAxis) []int { return LayerNorm(op).InputAxes(in, out) }

// Operations implements [Coster].
func (RMSNorm) Operations(in, _ []Info) float64 { return 4 * float64(in[0].Len()) }

const normSignature = "x:T scale:T? bias:T? residual:T? -> y:T mean:T inverse_deviation:T sum:T"

func normDerivative(in []Info) Derivative {
	normed := "x"
	if in[3].Present() {
		normed = "sum"
	}
	both := []string{normed, "scale"}
	return Derivative{Reads: map[string][]string{"x": both, "residual": both, "scale": {normed}, "bias": nil}, From: []string{"sum"}}
}

func inferLayerNorm(axis int, in []Info) ([]Info, error) {
	x, residual := in[0], in[3]
	axis, err := x.Axis(axis)
	if err != nil {
		return nil, err
	}
	for i, name := range []string{"scale", "bias"} {
		if v := in[1+i]; v.Present() && !mayHaveDims(v, x.Shape[axis:]...) {
			return nil, fmt.Errorf("the %s is %v, want dims %v for the input %v", name, v, x.Shape[axis:], x)
		}
	}
	if residual.Present() && !mayHaveDims(residual, x.Shape...) {
		return nil, fmt.Errorf("the residual is %v, want %v like the input", residual, x)
	}
	statistic := reducedAlong(x, true, lists.Range(axis, x.Rank())...)
	return []Info{x, statistic, statistic, x}, nil
}
