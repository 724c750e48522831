package operator

import (
	"fmt"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(Add{}, Sub{}, Mul{}, Div{}, Min{}, Max{}, Pow{}, Neg{}, Abs{}, Sign{}, Clip{})

// Add gives a+b. Like every operator of two inputs it broadcasts them, and integers wrap.
//
// Inputs: a, b. Output: y.
type Add struct {
	binary
	commutative
}

// Derivative implements [Differentiable].
func (Add) Derivative([]Info) Derivative { return readsOfPair(nil, nil) }

// InferValues implements [ValueInferrer].
func (Add) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, tensor.Dim.Add)
}

// Sub gives a-b.
//
// Inputs: a, b. Output: y.
type Sub struct{ binary }

// Derivative implements [Differentiable].
func (Sub) Derivative([]Info) Derivative { return readsOfPair(nil, nil) }

// InferValues implements [ValueInferrer].
func (Sub) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, tensor.Dim.Sub)
}

// Mul gives a*b.
//
// Inputs: a, b. Output: y.
type Mul struct {
	binary
	commutative
}

// Derivative implements [Differentiable].
func (Mul) Derivative([]Info) Derivative { return readsOfPair([]string{"b"}, []string{"a"}) }

// InferValues implements [ValueInferrer].
func (Mul) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, tensor.Dim.Mul)
}

// Div gives a/b. Integers round towards zero, and dividing one by zero is an error.
//
// Inputs: a, b. Output: y.
type Div struct{ binary }

// Derivative implements [Differentiable].
func (Div) Derivative([]Info) Derivative { return readsOfPair([]string{"b"}, []string{"a", "b"}) }

// InferValues implements [ValueInferrer].
func (Div) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, truncatedQuotient)
}

func truncatedQuotient(a, b tensor.Dim) tensor.Dim {
	size := func(d tensor.Dim) (tensor.Dim, int) {
		if d.NonNegative() {
			return d, 1
		}
		if negated := tensor.Fixed(0).Sub(d); negated.NonNegative() {
			return negated, -1
		}
		return tensor.Unknown(), 1
	}
	dividend, aSign := size(a)
	divisor, bSign := size(b)
	quotient := dividend.Div(divisor).Mul(tensor.Fixed(aSign * bSign))
	if exact := a.Div(b); quotient.IsUnknown() && exact.Mul(b).Same(a) {
		return exact
	}
	return quotient
}

// Mod gives the remainder of a/b, which has the sign of b. An integer b of zero is an error.
//
// Inputs: a, b. Output: y.
type Mod struct {
	binary
	Truncate bool `onnx:"fmod"` // the remainder has the sign of a, as with C's fmod
}

// InferValues implements [ValueInferrer].
func (op Mod) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, func(a, b tensor.Dim) tensor.Dim {
		if op.Truncate {
			return a.Sub(truncatedQuotient(a, b).Mul(b))
		}
		return a.Sub(a.Div(b).Mul(b))
	})
}

// Min gives the smaller of a and b, or NaN if either is.
//
// Inputs: a, b. Output: y.
type Min struct {
	binary
	commutative
}

// Derivative implements [Differentiable].
func (Min) Derivative([]Info) Derivative { return readsOfPair([]string{"a", "b"}, []string{"a", "b"}) }

// InferValues implements [ValueInferrer].
func (Min) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, tensor.Dim.Min)
}

// Max gives the larger of a and b, or NaN if either is.
//
// Inputs: a, b. Output: y.
type Max struct {
	binary
	commutative
}

// Derivative implements [Differentiable].
func (Max) Derivative([]Info) Derivative { return readsOfPair([]string{"a", "b"}, []string{"a", "b"}) }

// InferValues implements [ValueInferrer].
func (Max) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, tensor.Dim.Max)
}

// Pow raises a to the power b, whose dtype may be another. Powers of integers
// to integers are exact but wrap, and lose their fraction if b is negative.
//
// Inputs: a, b. Output: y.
type Pow struct{ pointwise }

// Signature implements [Operator].
func (Pow) Signature() Signature { return "a:T b:U -> y:T" }

// Derivative implements [Differentiable].
func (Pow) Derivative(in []Info) Derivative {
	if in[0].DType != in[1].DType {
		return Derivative{}
	}
	return readsOfPair([]string{"a", "b"}, []string{"a", "b"})
}

// Infer implements [Operator].
func (Pow) Infer(in []Info) ([]Info, error) { return broadcastAs(in[0].DType, in) }

// Neg gives -x.
//
// Input: x. Output: y.
type Neg struct{ unary }

// Derivative implements [Differentiable].
func (Neg) Derivative([]Info) Derivative { return reads() }

// InferValues implements [ValueInferrer].
func (Neg) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, func(x, _ tensor.Dim) tensor.Dim { return tensor.Fixed(0).Sub(x) })
}

// Abs gives the absolute value.
//
// Input: x. Output: y.
type Abs struct{ slopeByX }

// InferValues implements [ValueInferrer].
func (Abs) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, func(x, _ tensor.Dim) tensor.Dim {
		if x.NonNegative() {
			return x
		}
		return x.Max(tensor.Fixed(0).Sub(x))
	})
}

// Sign gives -1, 0 or 1, and keeps NaN.
//
// Input: x. Output: y.
type Sign struct{ unary }

// Clip gives min(max(x, low), high), where each bound has one element or is absent.
// See [Clamp] for bounds that are constant.
//
// Inputs: x, low (optional), high (optional). Output: y.
type Clip struct{}

// Signature implements [Operator].
func (Clip) Signature() Signature { return "x:T low:T? high:T? -> y:T" }

// Infer implements [Operator].
func (Clip) Infer(in []Info) ([]Info, error) {
	for _, bound := range in[1:] {
		if bound.Present() && Differ(bound.Shape.Size(), tensor.Fixed(1)) {
			return nil, fmt.Errorf("a bound is %v, want one element", bound)
		}
	}
	return in[:1], wantOneDType(in)
}

// InputAxes implements [Separable].
func (Clip) InputAxes(in []Info, out OutputAxis) []int { return out.Broadcast(in...) }
