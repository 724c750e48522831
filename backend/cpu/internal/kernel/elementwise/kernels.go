// Package elementwise holds the CPU's kernels for operators that work on each
// element alone, and the rewrite that joins a chain of them into one pass.
package elementwise

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/operator"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel {
	arithmetic := []operator.Operator{operator.Add{}, operator.Sub{}, operator.Mul{}, operator.Div{}, operator.Min{}, operator.Max{}, operator.PRelu{}}
	bitwise := []operator.Operator{operator.BitwiseAnd{}, operator.BitwiseOr{}, operator.BitwiseXor{}}
	onFloats := backend.Shared{reals[float32]{}, reals[float64]{}}
	onIntegers := backend.Shared{integers[int32]{}, integers[int64]{}, integers[uint64]{}}
	gradient := floats.GradientOf[func(float32, float32) float32, func(float64, float64) float64](bindBinary[float32], bindBinary[float64])
	return slices.Concat(
		onFloats.Forward(arithmetic...), onIntegers.Forward(arithmetic...), gradient.Backward(arithmetic...),
		onFloats.Forward(operator.Mod{}), onIntegers.Forward(operator.Mod{}),
		powKernels(), gradient.Backward(operator.Pow{}),
		onIntegers.Forward(bitwise...),
		backend.Shared{integers[uint64]{}, integers[int64]{}}.Forward(operator.BitShift{}),
		backend.Shared{logic{}}.Forward(operator.And{}, operator.Or{}, operator.Xor{}),
		backend.Forward(not{}),
		comparisons().Forward(operator.Equal{}, operator.Less{}, operator.LessOrEqual{}, operator.Greater{}, operator.GreaterOrEqual{}),
		backend.Forward(equalStrings{}),
		backend.Shared{classify[float32]{}, classify[float64]{}}.Forward(operator.IsNaN{}, operator.IsInf{}),
		backend.Forward(where{}),
		clipKernels(),
		backend.Forward(cast{}),
		backend.Forward(bitCast{}),
		backend.Forward(chainKernel{}),
		unaryKernels(),
	)
}

// About how many nanoseconds an element takes.
const (
	costVector   = 0.15 // an instruction or two of a micro-kernel
	costFunction = 0.5  // a polynomial in a micro-kernel
	costScalar   = 0.7  // a loop in Go
	costLibrary  = 15   // a call to package math
)
