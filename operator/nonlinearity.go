package operator

import (
	"fmt"
	"math"
)

var _ = inONNX(Relu{}, LeakyRelu{}, HardSigmoid{}, Sigmoid{}, Tanh{}, Gelu{}, Elu{}, Softplus{}, PRelu{})
var _ = inONNXSince(24, Swish{})

// Relu gives max(x, 0).
//
// Input: x. Output: y.
type Relu struct{ slopeByY }

// Activation implements [Activator].
func (Relu) Activation() Activation { return Activation{Kind: ActClamp, Beta: float32(math.Inf(1))} }

// Clamp gives min(max(x, Min), Max), of floats. A bound may be infinite.
//
// Input: x. Output: y.
type Clamp struct {
	slopeByY
	Min, Max float32
}

// Activation implements [Activator].
func (op Clamp) Activation() Activation { return Activation{ActClamp, op.Min, op.Max} }

// LeakyRelu gives x, times Alpha if it is negative.
//
// Input: x. Output: y.
type LeakyRelu struct {
	unary
	Alpha float32 `onnx:"alpha,default=0.01"`
}

// Derivative implements [Differentiable].
func (op LeakyRelu) Derivative([]Info) Derivative {
	if op.Alpha >= 0 {
		return reads("y") // it has the sign of x
	}
	return reads("x")
}

// Activation implements [Activator].
func (op LeakyRelu) Activation() Activation { return Activation{Kind: ActLeakyRelu, Alpha: op.Alpha} }

// HardSigmoid gives Alpha*x + Beta, clamped to 0..1.
//
// Input: x. Output: y.
type HardSigmoid struct {
	slopeByY
	Alpha float32 `onnx:"alpha,default=0.2"`
	Beta  float32 `onnx:"beta,default=0.5"`
}

// Activation implements [Activator].
func (op HardSigmoid) Activation() Activation { return Activation{ActHardSigmoid, op.Alpha, op.Beta} }

// HardSwish gives x times its [HardSigmoid]. ONNX's has an Alpha of 1/6 and a Beta of 1/2.
//
// Input: x. Output: y.
type HardSwish struct {
	slopeByX
	Alpha, Beta float32
}

// Activation implements [Activator].
func (op HardSwish) Activation() Activation { return Activation{ActHardSwish, op.Alpha, op.Beta} }

// Sigmoid gives 1/(1+e**-x).
//
// Input: x. Output: y.
type Sigmoid struct{ slopeByY }

// Activation implements [Activator].
func (Sigmoid) Activation() Activation { return Activation{Kind: ActSigmoid} }

// Swish gives x * sigmoid(Alpha*x). With an Alpha of 1 it is SiLU.
//
// Input: x. Output: y.
type Swish struct {
	slopeByX
	Alpha float32 `onnx:"alpha,default=1"`
}

// Activation implements [Activator].
func (op Swish) Activation() Activation { return Activation{Kind: ActSwish, Alpha: op.Alpha} }

// Tanh gives the hyperbolic tangent.
//
// Input: x. Output: y.
type Tanh struct{ slopeByY }

// Activation implements [Activator].
func (Tanh) Activation() Activation { return Activation{Kind: ActTanh} }

// Gelu gives x * (1+erf(x/√2))/2.
//
// Input: x. Output: y.
type Gelu struct {
	slopeByX
	Tanh bool `onnx:"approximate,oneof=none|tanh"` // approximates erf by tanh
}

// Activation implements [Activator].
func (op Gelu) Activation() Activation {
	if op.Tanh {
		return Activation{Kind: ActGeluTanh}
	}
	return Activation{Kind: ActGelu}
}

// Elu gives x if it is positive, and otherwise Alpha*(e**x - 1).
//
// Input: x. Output: y.
type Elu struct {
	slopeByX
	Alpha float32 `onnx:"alpha,default=1"`
}

// Softplus gives log(1 + e**x).
//
// Input: x. Output: y.
type Softplus struct{ slopeByX }

// PRelu gives x, times the slope if it is negative. The slope broadcasts to x.
//
// Inputs: x, slope. Output: y.
type PRelu struct{ binary }

// Signature implements [Operator].
func (PRelu) Signature() Signature { return "x:T slope:T -> y:T" }

// Derivative implements [Differentiable].
func (PRelu) Derivative([]Info) Derivative {
	return Derivative{Reads: map[string][]string{"x": {"x", "slope"}, "slope": {"x"}}}
}

// Infer implements [Operator].
func (op PRelu) Infer(in []Info) ([]Info, error) {
	out, err := op.binary.Infer(in)
	if err != nil {
		return nil, err
	}
	fits := out[0].Rank() == in[0].Rank()
	for i, d := range in[0].Shape {
		fits = fits && !Differ(d, out[0].Shape[i])
	}
	if !fits {
		return nil, fmt.Errorf("the slope is %v, want one that broadcasts to %v", in[1], in[0])
	}
	return in[:1], nil
}
