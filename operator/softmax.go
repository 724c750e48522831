package operator

var _ = inONNX(Softmax{}, LogSoftmax{}, Hardmax{})

// Softmax scales the exponentials of its input so that they sum to 1 along Axis.
//
// Input: x. Output: y.
type Softmax struct {
	Axis int `onnx:"axis,default=-1"`
}

// Signature implements [Operator].
func (Softmax) Signature() Signature { return "x:T -> y:T" }

// Derivative implements [Differentiable].
func (Softmax) Derivative([]Info) Derivative { return reads("y") }

// Infer implements [Operator].
func (op Softmax) Infer(in []Info) ([]Info, error) {
	_, err := in[0].Axis(op.Axis)
	return in[:1], err
}

// InputAxes implements [Separable].
func (op Softmax) InputAxes(in []Info, out OutputAxis) []int { return out.Except(op.Axis, in[0]) }

// LogSoftmax gives the logarithm of [Softmax].
//
// Input: x. Output: y.
type LogSoftmax Softmax

// Signature implements [Operator].
func (LogSoftmax) Signature() Signature { return "x:T -> y:T" }

// Derivative implements [Differentiable].
func (LogSoftmax) Derivative([]Info) Derivative { return reads("y") }

// Infer implements [Operator].
func (op LogSoftmax) Infer(in []Info) ([]Info, error) { return Softmax(op).Infer(in) }

// InputAxes implements [Separable].
func (op LogSoftmax) InputAxes(in []Info, out OutputAxis) []int { return out.Except(op.Axis, in[0]) }

// Hardmax gives 1 for the first largest element along Axis, and 0 for the others.
//
// Input: x. Output: y.
type Hardmax Softmax

// Signature implements [Operator].
func (Hardmax) Signature() Signature { return "x:T -> y:T" }

// Infer implements [Operator].
func (op Hardmax) Infer(in []Info) ([]Info, error) { return Softmax(op).Infer(in) }

// InputAxes implements [Separable].
func (op Hardmax) InputAxes(in []Info, out OutputAxis) []int { return out.Except(op.Axis, in[0]) }
