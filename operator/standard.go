package operator

import "slices"

// StandardOperator is an operator that ONNX's default domain has under the same name,
// with the same inputs and with the attributes that its tags name.
type StandardOperator struct {
	Op    Operator // the zero value
	Since int      // the opset that added it, if that is 24 or later
}

var standard []StandardOperator

// Standard returns those operators. Package onnx reads and writes them with no code of their own.
func Standard() []StandardOperator { return slices.Clone(standard) }

// inONNX adds operators to [Standard]. Each file calls it for those that it declares.
func inONNX(ops ...Operator) bool { return inONNXSince(0, ops...) }

func inONNXSince(opset int, ops ...Operator) bool {
	for _, op := range ops {
		standard = append(standard, StandardOperator{op, opset})
	}
	return true
}
