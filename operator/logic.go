package operator

import "github.com/tenon/tenon/tensor"

var _ = inONNX(Equal{}, Less{}, LessOrEqual{}, Greater{}, GreaterOrEqual{}, And{}, Or{}, Xor{}, Not{}, Where{}, IsNaN{}, IsInf{})

// comparison is embedded by operators that broadcast two inputs of one dtype, and give bools.
type comparison struct{ pointwise }

// Signature implements [Operator].
func (comparison) Signature() Signature { return "a:T b:T -> y:bool" }

// Infer implements [Operator].
func (comparison) Infer(in []Info) ([]Info, error) {
	if err := wantOneDType(in); err != nil {
		return nil, err
	}
	return broadcastAs(tensor.Bool, in)
}

// provenAtMost returns 1 if a <= b is certain, 0 if a > b is, and otherwise Unknown.
func provenAtMost(a, b tensor.Dim) tensor.Dim {
	switch {
	case b.Sub(a).NonNegative():
		return tensor.Fixed(1)
	case a.Sub(b).Sub(tensor.Fixed(1)).NonNegative():
		return tensor.Fixed(0)
	}
	return tensor.Unknown()
}

func negatedTruth(x tensor.Dim) tensor.Dim { return tensor.Fixed(1).Sub(x) }

func bothTrue(a, b tensor.Dim) tensor.Dim {
	if a.Is(0) || b.Is(0) {
		return tensor.Fixed(0)
	}
	return a.Mul(b)
}

// Equal gives a == b.
//
// Inputs: a, b. Output: y.
type Equal struct {
	comparison
	commutative
}

// InferValues implements [ValueInferrer].
func (Equal) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, func(a, b tensor.Dim) tensor.Dim { return bothTrue(provenAtMost(a, b), provenAtMost(b, a)) })
}

// Less gives a < b.
//
// Inputs: a, b. Output: y.
type Less struct{ comparison }

// InferValues implements [ValueInferrer].
func (Less) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, func(a, b tensor.Dim) tensor.Dim { return negatedTruth(provenAtMost(b, a)) })
}

// LessOrEqual gives a <= b.
//
// Inputs: a, b. Output: y.
type LessOrEqual struct{ comparison }

// InferValues implements [ValueInferrer].
func (LessOrEqual) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, provenAtMost)
}

// Greater gives a > b.
//
// Inputs: a, b. Output: y.
type Greater struct{ comparison }

// InferValues implements [ValueInferrer].
func (Greater) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, func(a, b tensor.Dim) tensor.Dim { return negatedTruth(provenAtMost(a, b)) })
}

// GreaterOrEqual gives a >= b.
//
// Inputs: a, b. Output: y.
type GreaterOrEqual struct{ comparison }

// InferValues implements [ValueInferrer].
func (GreaterOrEqual) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, func(a, b tensor.Dim) tensor.Dim { return provenAtMost(b, a) })
}

// connective is embedded by operators that broadcast two tensors of bools.
type connective struct {
	binary
	commutative
}

// Signature implements [Operator].
func (connective) Signature() Signature { return "a:bool b:bool -> y:bool" }

// And gives a && b.
//
// Inputs: a, b. Output: y.
type And struct{ connective }

// InferValues implements [ValueInferrer].
func (And) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, bothTrue)
}

// Or gives a || b.
//
// Inputs: a, b. Output: y.
type Or struct{ connective }

// InferValues implements [ValueInferrer].
func (Or) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, func(a, b tensor.Dim) tensor.Dim {
		return negatedTruth(bothTrue(negatedTruth(a), negatedTruth(b)))
	})
}

// Xor gives a != b, of bools.
//
// Inputs: a, b. Output: y.
type Xor struct{ connective }

// Not gives !x.
//
// Input: x. Output: y.
type Not struct{ unary }

// Signature implements [Operator].
func (Not) Signature() Signature { return "x:bool -> y:bool" }

// InferValues implements [ValueInferrer].
func (Not) InferValues(in []Info, out Info) []tensor.Dim {
	return zipValues(in, out, func(x, _ tensor.Dim) tensor.Dim { return negatedTruth(x) })
}

// Where gives a where the condition holds and b elsewhere, broadcasting all three.
//
// Inputs: condition, a, b. Output: y.
type Where struct{ pointwise }

// Signature implements [Operator].
func (Where) Signature() Signature { return "condition:bool a:T b:T -> y:T" }

// Infer implements [Operator].
func (Where) Infer(in []Info) ([]Info, error) {
	if err := wantOneDType(in[1:]); err != nil {
		return nil, err
	}
	return broadcastAs(in[1].DType, in)
}

// InferValues implements [ValueInferrer].
func (Where) InferValues(in []Info, out Info) []tensor.Dim {
	if in[1].Values == nil && in[2].Values == nil {
		return nil
	}
	values := make([]tensor.Dim, out.Len())
	for i := range values {
		switch condition, a, b := valueAt(in[0], out, i), valueAt(in[1], out, i), valueAt(in[2], out, i); {
		case condition.Is(1) || a.Same(b):
			values[i] = a
		case condition.Is(0):
			values[i] = b
		default:
			values[i] = tensor.Unknown()
		}
	}
	return values
}

// predicate is embedded by operators that give a bool for each element of one input.
type predicate struct{ pointwise }

// Signature implements [Operator].
func (predicate) Signature() Signature { return "x:T -> y:bool" }

// Infer implements [Operator].
func (predicate) Infer(in []Info) ([]Info, error) { return []Info{in[0].As(tensor.Bool)}, nil }

// IsNaN reports which elements are NaN.
//
// Input: x. Output: y.
type IsNaN struct{ predicate }

// IsInf reports which elements are one of the chosen infinities.
//
// Input: x. Output: y.
type IsInf struct {
	predicate
	Negative bool `onnx:"detect_negative,default=true"`
	Positive bool `onnx:"detect_positive,default=true"`
}
