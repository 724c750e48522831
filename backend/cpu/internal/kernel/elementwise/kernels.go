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
	return slices.Concat(
		onNumberPairs[operator.Add](), onNumberPairs[operator.Sub](), onNumberPairs[operator.Mul](), onNumberPairs[operator.Div](),
		onNumberPairs[operator.Mod](), onNumberPairs[operator.Min](), onNumberPairs[operator.Max](), onNumberPairs[operator.PRelu](),
		powKernels(),
		onIntegerPairs[operator.BitwiseAnd](), onIntegerPairs[operator.BitwiseOr](), onIntegerPairs[operator.BitwiseXor](),
		backend.Forward(integers[operator.BitShift, uint64]{}, integers[operator.BitShift, int64]{}),
		backend.Forward(logic[operator.And]{}), backend.Forward(logic[operator.Or]{}), backend.Forward(logic[operator.Xor]{}),
		backend.Forward(not{}),
		comparisons[operator.Equal](), comparisons[operator.Less](), comparisons[operator.LessOrEqual](),
		comparisons[operator.Greater](), comparisons[operator.GreaterOrEqual](),
		backend.Forward(equalStrings{}),
		backend.Forward(findNaNs{}, classify[operator.IsNaN, float64]{}),
		backend.Forward(classify[operator.IsInf, float32]{}, classify[operator.IsInf, float64]{}),
		backend.Forward(where{}),
		clipKernels(),
		backend.Forward(cast{}),
		backend.Forward(bitCast{}),
		backend.Forward(chainKernel{}),

		onNumbers[operator.Neg](), onNumbers[operator.Abs](), onNumbers[operator.Sign](), onNumbers[operator.Relu](),
		onIntegers[operator.BitwiseNot](),
		onFloats[operator.Floor](), onFloats[operator.Ceil](), onFloats[operator.Round](), onFloats[operator.Reciprocal](),
		onFloats[operator.Sqrt](), onFloats[operator.Exp](), onFloats[operator.Log](), onFloats[operator.Erf](),
		onFloats[operator.Sin](), onFloats[operator.Cos](), onFloats[operator.Tan](),
		onFloats[operator.Asin](), onFloats[operator.Acos](), onFloats[operator.Atan](),
		onFloats[operator.Sinh](), onFloats[operator.Cosh](), onFloats[operator.Tanh](),
		onFloats[operator.Asinh](), onFloats[operator.Acosh](), onFloats[operator.Atanh](),
		onFloats[operator.Clamp](), onFloats[operator.LeakyRelu](), onFloats[operator.HardSigmoid](), onFloats[operator.HardSwish](),
		onFloats[operator.Sigmoid](), onFloats[operator.Swish](), onFloats[operator.Gelu](),
		onFloats[operator.Elu](), onFloats[operator.Softplus](),

		floats.Gradient(bindUnary[float32], bindUnary[float64]).Backward(
			operator.Relu{}, operator.Clamp{}, operator.LeakyRelu{}, operator.HardSigmoid{}, operator.HardSwish{}, operator.Sigmoid{},
			operator.Swish{}, operator.Tanh{}, operator.Gelu{}, operator.Elu{}, operator.Softplus{},
			operator.Neg{}, operator.Abs{}, operator.Reciprocal{}, operator.Sqrt{}, operator.Exp{}, operator.Log{}, operator.Erf{},
			operator.Sin{}, operator.Cos{}, operator.Tan{}, operator.Asin{}, operator.Acos{}, operator.Atan{},
			operator.Sinh{}, operator.Cosh{}, operator.Asinh{}, operator.Acosh{}, operator.Atanh{},
		),
		floats.GradientOf[func(float32, float32) float32, func(float64, float64) float64](bindBinary[float32], bindBinary[float64]).Backward(
			operator.Add{}, operator.Sub{}, operator.Mul{}, operator.Div{}, operator.Min{}, operator.Max{}, operator.PRelu{}, operator.Pow{},
		),
	)
}

func onFloats[Op operator.Operator]() []backend.Kernel {
	return backend.Forward[Op](vectorFunction[Op]{}, realFunction[Op]{})
}

func onIntegers[Op operator.Operator]() []backend.Kernel {
	return backend.Forward[Op](integerFunction[Op, int64]{}, integerFunction[Op, uint64]{})
}

func onNumbers[Op operator.Operator]() []backend.Kernel {
	return append(onFloats[Op](), onIntegers[Op]()...)
}

func onIntegerPairs[Op operator.Operator]() []backend.Kernel {
	return backend.Forward[Op](integers[Op, int32]{}, integers[Op, int64]{}, integers[Op, uint64]{})
}

func onNumberPairs[Op operator.Operator]() []backend.Kernel {
	return append(backend.Forward[Op](vectors[Op]{}, reals[Op]{}), onIntegerPairs[Op]()...)
}

// About how many nanoseconds an element takes.
const (
	costVector   = 0.15 // an instruction or two of a micro-kernel
	costFunction = 0.5  // a polynomial in a micro-kernel
	costScalar   = 0.7  // a loop in Go
	costLibrary  = 15   // a call to package math
)
