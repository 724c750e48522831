// Package activation gives an operator's activation to the micro-kernels.
package activation

import (
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

var kinds = [...]simd.ActivationKind{
	operator.ActNone:        simd.ActNone,
	operator.ActClamp:       simd.ActClamp,
	operator.ActLeakyRelu:   simd.ActLeakyRelu,
	operator.ActHardSigmoid: simd.ActHardSigmoid,
	operator.ActHardSwish:   simd.ActHardSwish,
	operator.ActSigmoid:     simd.ActSigmoid,
	operator.ActSwish:       simd.ActSiLU,
	operator.ActTanh:        simd.ActTanh,
	operator.ActGelu:        simd.ActGelu,
	operator.ActGeluTanh:    simd.ActGeluTanh,
}

// Of returns a as the micro-kernels take it.
func Of(a operator.Activation) simd.Activation {
	return simd.Activation{Kind: kinds[a.Kind], Alpha: a.Alpha, Beta: a.Beta}
}
