// Package operator says what each operator means: its attributes, and the
// dtypes and dims of its outputs. It does no arithmetic on data; backends do.
//
// An operator is a struct whose fields are its attributes. Struct tags carry
// ONNX's names and defaults, and two methods do the rest:
//
//	type Softmax struct {
//		Axis int `onnx:"axis,default=-1"`
//	}
//
//	func (Softmax) Signature() operator.Signature { return "x:T -> y:T" }
//
//	func (op Softmax) Infer(in []operator.Info) ([]operator.Info, error) {
//		_, err := in[0].Axis(op.Axis)
//		return in[:1], err
//	}
//
// Each operator has one form, close to that of ONNX's newest opset. Further
// facts are told by optional interfaces, such as [Coster], [Separable] and [Differentiable].
package operator

import (
	"reflect"

	"github.com/tenon/tenon/tensor"
)

// Operator is a computation with its attributes.
type Operator interface {
	// Signature lists the parameters. Except for [Backward], it does not depend on the attributes.
	Signature() Signature

	// Infer describes every output that the operator can give, and refuses
	// inputs that a kernel could not compute on. It has an entry for each
	// parameter, absent optional ones too, and must not change them.
	//
	// It runs at load, on symbols, and again on numbers before a kernel is
	// bound. A dim still unknown then depends on data, and the kernel sets it.
	// Call it through the function [Infer].
	Infer(in []Info) ([]Info, error)
}

// ValueInferrer is an operator that can follow the elements of small integer or
// bool tensors, so that arithmetic on shapes is understood at load.
type ValueInferrer interface {
	// InferValues returns the elements of the first output, or nil. It is called
	// only if that output is such a tensor, of known dims and at most [MaxValues] elements.
	InferValues(in []Info, out Info) []tensor.Dim
}

// Coster is an operator that does more than one operation for each output element.
type Coster interface {
	// Operations counts multiplications and additions, given dims that are numbers.
	Operations(in, out []Info) float64
}

// Random is an operator whose result may differ from run to run. If it does,
// the operator is never folded or merged.
type Random interface{ IsRandom() bool }

// Commutative is an operator whose two inputs may change places.
type Commutative interface{ Commutes() }

// Pointwise is an operator with one output, each element of which depends only
// on the inputs' elements at the same place, after broadcasting. Transposes
// move through it.
type Pointwise interface{ IsPointwise() }

// LateFolder is an operator that is folded only after fusion, because fusions look for it.
type LateFolder interface{ FoldsLate() }

// Name returns the name of op's type, such as "Conv", or "ConvBackward" for its gradient.
func Name(op Operator) string {
	if backward, ok := op.(Backward); ok && backward.Of != nil {
		return Name(backward.Of) + "Backward"
	}
	return reflect.TypeOf(op).Name()
}

// IsRandom reports whether op's result may differ from run to run.
func IsRandom(op Operator) bool {
	r, ok := op.(Random)
	return ok && r.IsRandom()
}

// Operations estimates op's arithmetic, given dims that are numbers.
func Operations(op Operator, in, out []Info) float64 {
	if c, ok := op.(Coster); ok {
		return c.Operations(in, out)
	}
	if len(out) == 0 {
		return 0
	}
	return float64(out[0].Len())
}
