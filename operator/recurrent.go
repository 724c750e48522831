package operator

import (
	"fmt"

	"github.com/tenon/tenon/tensor"
)

// Direction is the order in which a recurrent layer reads its sequence.
type Direction uint8

// The directions. Bidirectional is two layers side by side, the forward one first.
const (
	Forward Direction = iota
	Reverse
	Bidirectional
)

// Count returns the number of layers that run: 2 for [Bidirectional], otherwise 1.
func (d Direction) Count() int {
	if d == Bidirectional {
		return 2
	}
	return 1
}

// GateKind names a function that a recurrent layer applies to its gates.
type GateKind uint8

// The kinds of [GateFunction].
const (
	GateSigmoid GateKind = iota
	GateTanh
	GateRelu
	GateAffine          // Alpha*x + Beta
	GateLeakyRelu       // x, times Alpha if it is negative
	GateThresholdedRelu // x if it is above Alpha, otherwise 0
	GateScaledTanh      // Alpha*tanh(Beta*x)
	GateHardSigmoid     // Alpha*x + Beta, clamped to 0..1
	GateElu             // x, or Alpha*(e**x - 1) if it is negative
	GateSoftsign
	GateSoftplus
)

// GateFunction is an activation of a recurrent layer.
type GateFunction struct {
	Kind        GateKind
	Alpha, Beta float32
}

// GateSpec is a [GateKind] as ONNX has it.
type GateSpec struct {
	Name     string
	Defaults []float32 // for those of Alpha and Beta that it takes
}

// Gates has the spec of each kind.
var Gates = [...]GateSpec{
	GateSigmoid: {"Sigmoid", nil}, GateTanh: {"Tanh", nil}, GateRelu: {"Relu", nil},
	GateAffine: {"Affine", []float32{1, 0}}, GateLeakyRelu: {"LeakyRelu", []float32{0.01}},
	GateThresholdedRelu: {"ThresholdedRelu", []float32{1}}, GateScaledTanh: {"ScaledTanh", []float32{1, 1}},
	GateHardSigmoid: {"HardSigmoid", []float32{0.2, 0.5}}, GateElu: {"Elu", []float32{1}},
	GateSoftsign: {"Softsign", nil}, GateSoftplus: {"Softplus", nil},
}

// Recurrence holds what [RNN], [GRU] and [LSTM] have in common. With G gates,
// D directions and H hidden units, their inputs and outputs are:
//
//	x        [steps batch features]
//	w, r     [D G*H features], [D G*H H]
//	bias     [D 2*G*H], that of w and then that of r
//	lengths  [batch]; past its length, a row keeps its state and gives zeros
//	h, lastH [D batch H]
//	y        [steps D batch H]
type Recurrence struct {
	Direction Direction
	// Functions lists ONNX's f, g and h, as far as the layer has them, for each direction.
	// If it is empty they are the usual sigmoid and tanh.
	Functions []GateFunction
	Clip      float32 // if positive, the bound on the magnitude of each gate's input
}

// The positions of the inputs of [LSTM], of which [RNN] and [GRU] lack the last two.
const (
	RecurrentInput = iota
	RecurrentWeight
	RecurrentStateWeight
	RecurrentBias
	RecurrentLengths
	RecurrentHidden
	RecurrentCell
	RecurrentPeepholes
)

// Operations implements [Coster].
func (Recurrence) Operations(in, _ []Info) float64 {
	x := in[0].Dims()
	return 2 * float64(x[0]*x[1]) * float64(in[1].Len()+in[2].Len())
}

// infer describes y and the last states, and checks each input that is present.
func (op Recurrence) infer(in []Info, gates, functions, states int) ([]Info, error) {
	if op.Direction > Bidirectional {
		return nil, fmt.Errorf("the direction is %d, want Forward, Reverse or Bidirectional", op.Direction)
	}
	if want := functions * op.Direction.Count(); len(op.Functions) != 0 && len(op.Functions) != want {
		return nil, fmt.Errorf("got %d activations, want %d", len(op.Functions), want)
	}
	for _, f := range op.Functions {
		if f.Kind > GateSoftplus {
			return nil, fmt.Errorf("an activation has kind %d, want at most %d", f.Kind, GateSoftplus)
		}
	}
	dim := func(v Info, axis int) tensor.Dim {
		if v.Rank() != 3 {
			return tensor.Unknown()
		}
		return v.Shape[axis]
	}
	steps, batch, features, hidden := dim(in[0], 0), dim(in[0], 1), dim(in[0], 2), dim(in[2], 2)
	directions := tensor.Fixed(op.Direction.Count())
	times := func(n int) tensor.Dim { return hidden.Mul(tensor.Fixed(n)) }
	state := tensor.Shape{directions, batch, hidden}
	wanted := []struct {
		name  string
		shape tensor.Shape
	}{
		{"x", tensor.Shape{steps, batch, features}},
		{"w", tensor.Shape{directions, times(gates), features}},
		{"r", tensor.Shape{directions, times(gates), hidden}},
		{"bias", tensor.Shape{directions, times(2 * gates)}},
		{"lengths", tensor.Shape{batch}},
		{"h", state},
		{"c", state},
		{"peepholes", tensor.Shape{directions, times(3)}},
	}
	for i, v := range in {
		if v.Ranked() && !MayEqual(v.Shape, wanted[i].shape) {
			return nil, fmt.Errorf("input %q is %v, want dims %v", wanted[i].name, v, wanted[i].shape)
		}
	}
	last := Tensor(in[0].DType, state...)
	return []Info{Tensor(in[0].DType, steps, directions, batch, hidden), last, last}[:1+states], nil
}

// derivative serves a layer that has its usual functions, and no clip.
func (op Recurrence) derivative(usual ...GateKind) Derivative {
	for i, f := range op.Functions {
		if f.Kind != usual[i%len(usual)] {
			return Derivative{}
		}
	}
	if op.Clip > 0 {
		return Derivative{}
	}
	all := []string{"x", "w", "r", "bias", "lengths", "h", "c", "y"}
	return Derivative{Reads: map[string][]string{"x": all, "w": all, "r": all, "bias": all, "h": all, "c": all}, From: []string{"lastH", "lastC"}}
}

// RNN is a simple recurrent layer: h = f(x·w + h·r + bias).
//
// Inputs: x, w, r, bias (optional), lengths (optional), h (optional). Outputs: y, lastH.
type RNN struct{ Recurrence }

// Signature implements [Operator]. Any rank is taken, since the outputs' ranks are always the same.
func (RNN) Signature() Signature {
	return "x:T w:T r:T bias:T? lengths:int32? h:T? -> y:T lastH:T; any rank"
}

// Derivative implements [Differentiable].
func (op RNN) Derivative([]Info) Derivative { return op.derivative(GateTanh) }

// Infer implements [Operator].
func (op RNN) Infer(in []Info) ([]Info, error) { return op.infer(in, 1, 1, 1) }

// GRU is a layer of gated recurrent units. Its gates are update, reset and hidden, in that order.
//
// Inputs: x, w, r, bias (optional), lengths (optional), h (optional). Outputs: y, lastH.
type GRU struct {
	Recurrence
	LinearBeforeReset bool // the reset gate scales the product of h and r, not h
}

// Signature implements [Operator].
func (GRU) Signature() Signature { return RNN{}.Signature() }

// Derivative implements [Differentiable].
func (op GRU) Derivative([]Info) Derivative { return op.derivative(GateSigmoid, GateTanh) }

// Infer implements [Operator].
func (op GRU) Infer(in []Info) ([]Info, error) { return op.infer(in, 3, 2, 1) }

// LSTM is a long short-term memory layer. Its gates are input, output, forget and
// cell, in that order. The state c has the dims of h, and peepholes are [D 3*H].
//
// Inputs: x, w, r, bias (optional), lengths (optional), h (optional), c (optional), peepholes (optional).
// Outputs: y, lastH, lastC.
type LSTM struct {
	Recurrence
	CoupleForget bool // the forget gate is 1 minus the input gate
	// Quantize rounds x, and h at each step, to 256 levels before they are
	// multiplied, as DynamicQuantizeLinear does.
	Quantize bool
}

// Signature implements [Operator]. Any rank is taken, since the outputs' ranks are always the same.
func (LSTM) Signature() Signature {
	return "x:T w:T r:T bias:T? lengths:int32? h:T? c:T? peepholes:T? -> y:T lastH:T lastC:T; any rank"
}

// Derivative implements [Differentiable].
func (op LSTM) Derivative(in []Info) Derivative {
	if op.CoupleForget || op.Quantize || in[7].Present() {
		return Derivative{}
	}
	return op.derivative(GateSigmoid, GateTanh, GateTanh)
}

// Infer implements [Operator].
func (op LSTM) Infer(in []Info) ([]Info, error) { return op.infer(in, 4, 3, 2) }

// InputAxes implements [Separable]. Quantize takes the range of the whole batch.
func (op LSTM) InputAxes(in []Info, out OutputAxis) []int {
	return onlyIf(!op.Quantize, op.Recurrence.InputAxes(in, out))
}

// InputAxes implements [Separable]. The batch is each output's last axis but one.
func (Recurrence) InputAxes(_ []Info, out OutputAxis) []int {
	return onlyIf(out.Is(-2), []int{
		RecurrentInput: 1, RecurrentWeight: Whole, RecurrentStateWeight: Whole, RecurrentBias: Whole,
		RecurrentLengths: 0, RecurrentHidden: 1, RecurrentCell: 1,
	})
}
