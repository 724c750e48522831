package elementwise

import (
	"math"

	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// functions is the operators that [functionOf] knows.
var functions = []operator.Operator{
	operator.Relu{}, operator.Clamp{}, operator.LeakyRelu{}, operator.HardSigmoid{}, operator.HardSwish{}, operator.Sigmoid{},
	operator.Swish{}, operator.Tanh{}, operator.Gelu{}, operator.Elu{}, operator.Softplus{},
	operator.Neg{}, operator.Abs{}, operator.Sign{}, operator.Floor{}, operator.Ceil{}, operator.Round{},
	operator.Reciprocal{}, operator.Sqrt{}, operator.Exp{}, operator.Log{}, operator.Erf{},
	operator.Sin{}, operator.Cos{}, operator.Tan{}, operator.Asin{}, operator.Acos{}, operator.Atan{},
	operator.Sinh{}, operator.Cosh{}, operator.Asinh{}, operator.Acosh{}, operator.Atanh{},
}

// function is all that the CPU needs for an operator of one float.
type function[T tensor.Float] struct {
	at       func(x float64) float64 // what the operator means
	vector   func(y, x []float32)    // nil if there is no micro-kernel
	cost     float64                 // of vector
	gradient gradient[T]             // nil if it is 0 everywhere
}

// functionOf returns the zero value for an operator that is not one of [functions].
// The gradients of straight lines select, so that a flat one stops even an infinite dy.
func functionOf[T tensor.Float](op operator.Operator) (f function[T]) {
	if op, ok := op.(operator.Activator); ok {
		a := simd.Activation(op.Activation())
		f = function[T]{at: a.At, vector: a.Apply, cost: costFunction}
		if a.Kind < operator.ActSigmoid {
			f.cost = costVector
		}
	}
	switch op := op.(type) {
	case operator.Relu:
		f.gradient = func(dx, dy, y []T, r floats.Temp[T]) {
			clear(r.T)
			floats.Less(r.Mask, r.T, y)
			floats.Select(dx, r.Mask, dy, r.T)
		}
	case operator.Clamp:
		f.gradient = func(dx, dy, y []T, r floats.Temp[T]) { r.Within(dx, y, T(op.Min), T(op.Max), dy) }
	case operator.LeakyRelu:
		f.gradient = func(dx, dy, v []T, r floats.Temp[T]) {
			floats.MulScalar(r.S, dy, T(op.Alpha))
			r.Above(dx, v, 0, dy, r.S)
		}
	case operator.HardSigmoid:
		f.gradient = func(dx, dy, y []T, r floats.Temp[T]) {
			floats.MulScalar(r.S, dy, T(op.Alpha))
			r.Within(dx, y, 0, 1, r.S)
		}
	case operator.HardSwish:
		f.gradient = bySlope(func(s, x []T, r floats.Temp[T]) { hardSwishSlope(s, x, T(op.Alpha), T(op.Beta), r) })
	case operator.Sigmoid:
		f.gradient = bySlope(func(s, y []T, _ floats.Temp[T]) { floats.SigmoidSlope(s, y) })
	case operator.Swish:
		f.gradient = bySlope(func(s, x []T, r floats.Temp[T]) {
			floats.MulScalar(r.T, x, T(op.Alpha))
			gatedSlope(s, r.T, r.T)
		})
	case operator.Tanh:
		f.gradient = bySlope(func(s, y []T, _ floats.Temp[T]) { floats.TanhSlope(s, y) })
	case operator.Gelu:
		f.gradient = bySlope(geluSlope[T])
		if op.Tanh {
			f.gradient = bySlope(geluTanhSlope[T])
		}
	case operator.Elu:
		f.at = func(x float64) float64 {
			if x < 0 {
				return float64(op.Alpha) * math.Expm1(x)
			}
			return x
		}
		f.vector, f.cost = func(y, x []float32) { simd.Elu(y, x, op.Alpha) }, costFunction
		f.gradient = bySlope(func(s, x []T, r floats.Temp[T]) { eluSlope(s, x, T(op.Alpha), r) })
	case operator.Softplus:
		f.at = func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }
		f.vector, f.cost = simd.Softplus, costFunction
		f.gradient = bySlope(func(s, x []T, _ floats.Temp[T]) { floats.Sigmoid(s, x) })
	case operator.Neg:
		f.at = func(x float64) float64 { return -x }
		f.vector, f.cost = simd.Neg, costVector
		f.gradient = func(dx, dy, _ []T, _ floats.Temp[T]) { floats.MulScalar(dx, dy, -1) }
	case operator.Abs:
		f.at = math.Abs
		f.vector, f.cost = simd.Abs, costVector
		f.gradient = bySlope(func(s, x []T, _ floats.Temp[T]) { floats.Map(s, x, simd.Sign, sign[float64]) })
	case operator.Sign:
		f.at = sign[float64]
		f.vector, f.cost = simd.Sign, costVector
	case operator.Floor:
		f.at = math.Floor
		f.vector, f.cost = simd.Floor, costVector
	case operator.Ceil:
		f.at = math.Ceil
		f.vector, f.cost = simd.Ceil, costVector
	case operator.Round:
		f.at = math.RoundToEven
		f.vector, f.cost = simd.Round, costVector
	case operator.Reciprocal:
		f.at = func(x float64) float64 { return 1 / x }
		f.vector, f.cost = func(y, x []float32) { simd.ScalarDiv(y, 1, x) }, costFunction
		f.gradient = bySlope(func(s, y []T, _ floats.Temp[T]) { floats.Square(s, y, -1, 0) })
	case operator.Sqrt:
		f.at = math.Sqrt
		f.vector, f.cost = simd.Sqrt, costFunction
		f.gradient = bySlope(func(s, y []T, _ floats.Temp[T]) { over(s, 0.5, y) })
	case operator.Exp:
		f.at = math.Exp
		f.vector, f.cost = simd.Exp, costFunction
		f.gradient = func(dx, dy, y []T, _ floats.Temp[T]) { floats.Mul(dx, dy, y) }
	case operator.Log:
		f.at = math.Log
		f.vector, f.cost = simd.Log, costFunction
		f.gradient = bySlope(func(s, x []T, _ floats.Temp[T]) { over(s, 1, x) })
	case operator.Erf:
		f.at = math.Erf
		f.vector, f.cost = simd.Erf, costFunction
		f.gradient = bySlope(func(s, x []T, _ floats.Temp[T]) {
			floats.Square(s, x, -1, T(math.Log(2/math.SqrtPi)))
			floats.Exp(s, s)
		})
	case operator.Sin:
		f.at = math.Sin
		f.vector, f.cost = simd.Sin, costFunction
		f.gradient = bySlope(func(s, x []T, _ floats.Temp[T]) { floats.Map(s, x, simd.Cos, math.Cos) })
	case operator.Cos:
		f.at = math.Cos
		f.vector, f.cost = simd.Cos, costFunction
		f.gradient = bySlope(func(s, x []T, _ floats.Temp[T]) {
			floats.Map(s, x, simd.Sin, math.Sin)
			floats.MulScalar(s, s, -1)
		})
	case operator.Tan:
		f.at = math.Tan
		f.gradient = bySlope(func(s, y []T, _ floats.Temp[T]) { floats.Square(s, y, 1, 1) })
	case operator.Asin:
		f.at = math.Asin
		f.gradient = byScalarSlope[T](func(x float64) float64 { return 1 / math.Sqrt(1-x*x) })
	case operator.Acos:
		f.at = math.Acos
		f.gradient = byScalarSlope[T](func(x float64) float64 { return -1 / math.Sqrt(1-x*x) })
	case operator.Atan:
		f.at = math.Atan
		f.vector, f.cost = simd.Atan, costFunction
		f.gradient = byScalarSlope[T](func(x float64) float64 { return 1 / (1 + x*x) })
	case operator.Sinh:
		f.at = math.Sinh
		f.gradient = byScalarSlope[T](math.Cosh)
	case operator.Cosh:
		f.at = math.Cosh
		f.gradient = byScalarSlope[T](math.Sinh)
	case operator.Asinh:
		f.at = math.Asinh
		f.gradient = byScalarSlope[T](func(x float64) float64 { return 1 / math.Sqrt(x*x+1) })
	case operator.Acosh:
		f.at = math.Acosh
		f.gradient = byScalarSlope[T](func(x float64) float64 { return 1 / math.Sqrt(x*x-1) })
	case operator.Atanh:
		f.at = math.Atanh
		f.gradient = byScalarSlope[T](func(x float64) float64 { return 1 / (1 - x*x) })
	}
	return f
}
