package ml

import "github.com/tenon/tenon/operator"

// Probit is the inverse of the normal distribution function, by Winitzki's approximation
// of the inverse error function. That is off by up to 0.2%, but is what ONNX's reference computes.
//
// Input: x. Output: y.
type Probit struct{}

// Signature implements [operator.Operator].
func (Probit) Signature() operator.Signature { return "x:T -> y:T" }

// IsPointwise implements [operator.Pointwise].
func (Probit) IsPointwise() {}

// Infer implements [operator.Operator].
func (Probit) Infer(in []operator.Info) ([]operator.Info, error) { return in[:1], nil }
