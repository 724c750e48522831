package elementwise

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// mapRows returns a step that applies row to parts of the first input.
func mapRows[A, Y backend.Elem](n *backend.Node, cost float64, row func(y []Y, x []A)) (backend.Step, error) {
	n.InPlace(0, 0)
	return backend.Split(n.Out[0].Len(), cost, func(f *backend.Frame, _, lo, hi int) {
		row(backend.Out[Y](f, 0)[lo:hi], backend.In[A](f, 0)[lo:hi])
	}), nil
}

type vectorFunction[Op operator.Operator] struct {
	backend.In1[Op, float32, float32]
}

func (vectorFunction[Op]) Bind(op Op, n *backend.Node) (backend.Step, error) {
	row, cost := vectorFunctionOf(op)
	return mapRows(n, cost, row)
}

// vectorFunctionOf returns the float32 loop of an operator of one input and its cost, or nil.
func vectorFunctionOf(op operator.Operator) (row func(y, x []float32), cost float64) {
	switch op := op.(type) {
	case operator.Activator:
		a := op.Activation()
		if a.Kind < operator.ActSigmoid {
			return simd.Activation(a).Apply, costVector
		}
		return simd.Activation(a).Apply, costFunction
	case operator.Neg:
		return simd.Neg, costVector
	case operator.Abs:
		return simd.Abs, costVector
	case operator.Floor:
		return simd.Floor, costVector
	case operator.Ceil:
		return simd.Ceil, costVector
	case operator.Round:
		return simd.Round, costVector
	case operator.Reciprocal:
		return func(y, x []float32) { simd.ScalarDiv(y, 1, x) }, costFunction
	case operator.Sqrt:
		return simd.Sqrt, costFunction
	case operator.Exp:
		return simd.Exp, costFunction
	case operator.Log:
		return simd.Log, costFunction
	case operator.Erf:
		return simd.Erf, costFunction
	case operator.Sign:
		return simd.Sign, costVector
	case operator.Atan:
		return simd.Atan, costFunction
	case operator.Sin:
		return simd.Sin, costFunction
	case operator.Cos:
		return simd.Cos, costFunction
	case operator.Softplus:
		return simd.Softplus, costFunction
	case operator.Elu:
		return func(y, x []float32) { simd.Elu(y, x, op.Alpha) }, costFunction
	}
	if at := realFunctionOf(op); at != nil {
		return eachElement[float32](at), costLibrary
	}
	return nil, 0
}

func eachElement[T tensor.Float](at func(float64) float64) func(y, x []T) {
	return func(y, x []T) {
		for i, v := range x {
			y[i] = T(at(float64(v)))
		}
	}
}

type realFunction[Op operator.Operator] struct {
	backend.In1[Op, float64, float64]
}

func (realFunction[Op]) Bind(op Op, n *backend.Node) (backend.Step, error) {
	return mapRows(n, costLibrary, eachElement[float64](realFunctionOf(op)))
}

// realFunctionOf returns what an operator of one input means, or nil.
func realFunctionOf(op operator.Operator) func(float64) float64 {
	switch op := op.(type) {
	case operator.Activator:
		return simd.Activation(op.Activation()).At
	case operator.Elu:
		return func(x float64) float64 {
			if x < 0 {
				return float64(op.Alpha) * math.Expm1(x)
			}
			return x
		}
	case operator.Softplus:
		return func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }
	case operator.Neg:
		return func(x float64) float64 { return -x }
	case operator.Reciprocal:
		return func(x float64) float64 { return 1 / x }
	case operator.Sign:
		return sign[float64]
	case operator.Abs:
		return math.Abs
	case operator.Floor:
		return math.Floor
	case operator.Ceil:
		return math.Ceil
	case operator.Round:
		return math.RoundToEven
	case operator.Sqrt:
		return math.Sqrt
	case operator.Exp:
		return math.Exp
	case operator.Log:
		return math.Log
	case operator.Erf:
		return math.Erf
	case operator.Sin:
		return math.Sin
	case operator.Cos:
		return math.Cos
	case operator.Tan:
		return math.Tan
	case operator.Asin:
		return math.Asin
	case operator.Acos:
		return math.Acos
	case operator.Atan:
		return math.Atan
	case operator.Sinh:
		return math.Sinh
	case operator.Cosh:
		return math.Cosh
	case operator.Asinh:
		return math.Asinh
	case operator.Acosh:
		return math.Acosh
	case operator.Atanh:
		return math.Atanh
	}
	return nil
}

func sign[T tensor.Number](x T) T {
	var zero T
	switch {
	case x > 0:
		return 1
	case x < 0:
		return zero - 1
	}
	return x
}

type integerFunction[Op operator.Operator, T tensor.Integer] struct{ backend.In1[Op, T, T] }

func (integerFunction[Op, T]) Bind(op Op, n *backend.Node) (backend.Step, error) {
	return mapRows(n, 2*costScalar, integerFunctionOf[T](op))
}

func integerFunctionOf[T tensor.Integer](op operator.Operator) func(y, x []T) {
	at := sign[T]
	switch op.(type) {
	case operator.Neg:
		at = func(x T) T { return -x }
	case operator.Abs:
		at = func(x T) T { return x * sign(x) }
	case operator.Relu:
		at = func(x T) T { return max(x, 0) }
	case operator.BitwiseNot:
		at = func(x T) T { return ^x }
	}
	return func(y, x []T) {
		for i, v := range x {
			y[i] = at(v)
		}
	}
}
