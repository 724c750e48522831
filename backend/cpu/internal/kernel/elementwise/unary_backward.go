package elementwise

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func bindUnary[T tensor.Float](op operator.Operator, n *backend.Node) (backend.Step, error) {
	n.InPlace(0, n.OutGradient(0))
	read := 0
	if n.In[n.Result(0)].Present() {
		read = n.Result(0)
	} else if _, unread := op.(operator.Neg); unread {
		read = n.OutGradient(0)
	}
	formula, spare := gateOf[T](op), floats.NewTemps[T](n, floats.BlockLen)
	if formula == nil {
		slope := slopeOf[T](op)
		formula = func(dx, dy, v []T, r floats.Temp[T]) {
			slope(r.S, v, r)
			floats.Mul(dx, dy, r.S)
		}
	}
	return floats.OverBlocks(n.Out[0].Len(), 0.5, func(f *backend.Frame, worker, lo, hi int) {
		formula(backend.Out[T](f, 0)[lo:hi], backend.OutGradient[T](f, 0)[lo:hi], backend.In[T](f, read)[lo:hi], spare.Of(f, worker, hi-lo))
	}), nil
}

// gateOf returns the gradient of an operator made of straight lines, or nil. A flat line stops even an infinite dy.
// Here and below, v is the input or the output, as the operator's Derivative says.
func gateOf[T tensor.Float](op operator.Operator) func(dx, dy, v []T, r floats.Temp[T]) {
	switch op := op.(type) {
	case operator.Neg:
		return func(dx, dy, _ []T, _ floats.Temp[T]) { floats.MulScalar(dx, dy, -1) }
	case operator.Relu:
		return func(dx, dy, y []T, r floats.Temp[T]) {
			clear(r.T)
			floats.Less(r.Mask, r.T, y)
			floats.Select(dx, r.Mask, dy, r.T)
		}
	case operator.Clamp:
		return func(dx, dy, y []T, r floats.Temp[T]) { r.Within(dx, y, T(op.Min), T(op.Max), dy) }
	case operator.HardSigmoid:
		return func(dx, dy, y []T, r floats.Temp[T]) {
			floats.MulScalar(r.S, dy, T(op.Alpha))
			r.Within(dx, y, 0, 1, r.S)
		}
	case operator.LeakyRelu:
		return func(dx, dy, v []T, r floats.Temp[T]) {
			floats.MulScalar(r.S, dy, T(op.Alpha))
			r.Above(dx, v, 0, dy, r.S)
		}
	}
	return nil
}

// slopeOf returns what sets s to the slopes of any other operator.
func slopeOf[T tensor.Float](op operator.Operator) func(s, v []T, r floats.Temp[T]) {
	switch op := op.(type) {
	case operator.Sigmoid:
		return func(s, y []T, _ floats.Temp[T]) { floats.SigmoidSlope(s, y) }
	case operator.Tanh:
		return func(s, y []T, _ floats.Temp[T]) { floats.TanhSlope(s, y) }
	case operator.Gelu:
		if op.Tanh {
			return geluTanhSlope[T]
		}
		return geluSlope[T]
	case operator.Swish:
		return func(s, x []T, r floats.Temp[T]) {
			floats.MulScalar(r.T, x, T(op.Alpha))
			gatedSlope(s, r.T, r.T)
		}
	case operator.HardSwish:
		return func(s, x []T, r floats.Temp[T]) { hardSwishSlope(s, x, T(op.Alpha), T(op.Beta), r) }
	case operator.Elu:
		return func(s, x []T, r floats.Temp[T]) {
			floats.Exp(s, x)
			floats.MulScalar(s, s, T(op.Alpha))
			clear(r.T)
			floats.Less(r.Mask, r.T, x)
			floats.Fill(r.T, 1)
			floats.Select(s, r.Mask, r.T, s)
		}
	case operator.Softplus:
		return func(s, x []T, _ floats.Temp[T]) { floats.Sigmoid(s, x) }
	case operator.Abs:
		return func(s, x []T, _ floats.Temp[T]) { floats.Map(s, x, simd.Sign, sign) }
	case operator.Exp:
		return func(s, y []T, _ floats.Temp[T]) { copy(s, y) }
	case operator.Log:
		return func(s, x []T, _ floats.Temp[T]) { over(s, 1, x) }
	case operator.Sqrt:
		return func(s, y []T, _ floats.Temp[T]) { over(s, 0.5, y) }
	case operator.Reciprocal:
		return func(s, y []T, _ floats.Temp[T]) { floats.Square(s, y, -1, 0) }
	case operator.Tan:
		return func(s, y []T, _ floats.Temp[T]) { floats.Square(s, y, 1, 1) }
	case operator.Erf:
		return func(s, x []T, _ floats.Temp[T]) {
			floats.Square(s, x, -1, T(math.Log(2/math.SqrtPi)))
			floats.Exp(s, s)
		}
	case operator.Sin:
		return func(s, x []T, _ floats.Temp[T]) { floats.Map(s, x, simd.Cos, math.Cos) }
	case operator.Cos:
		return func(s, x []T, _ floats.Temp[T]) {
			floats.Map(s, x, simd.Sin, math.Sin)
			floats.MulScalar(s, s, -1)
		}
	}
	slope := rareSlopeOf(op)
	return func(s, x []T, _ floats.Temp[T]) { floats.Each(s, x, slope) }
}

func rareSlopeOf(op operator.Operator) func(x float64) float64 {
	switch op.(type) {
	case operator.Asin:
		return func(x float64) float64 { return 1 / math.Sqrt(1-x*x) }
	case operator.Acos:
		return func(x float64) float64 { return -1 / math.Sqrt(1-x*x) }
	case operator.Atan:
		return func(x float64) float64 { return 1 / (1 + x*x) }
	case operator.Sinh:
		return math.Cosh
	case operator.Cosh:
		return math.Sinh
	case operator.Asinh:
		return func(x float64) float64 { return 1 / math.Sqrt(x*x+1) }
	case operator.Acosh:
		return func(x float64) float64 { return 1 / math.Sqrt(x*x-1) }
	case operator.Atanh:
		return func(x float64) float64 { return 1 / (1 - x*x) }
	}
	return nil
}

// over sets s to numerator/x.
func over[T tensor.Float](s []T, numerator T, x []T) {
	floats.Fill(s, numerator)
	floats.Div(s, s, x)
}

// gatedSlope sets s to the slope of x*floats.Sigmoid(u), given u and x times the slope of u, which it overwrites.
func gatedSlope[T tensor.Float](s, u, xSlope []T) {
	floats.Sigmoid(s, u)
	floats.Mul(xSlope, xSlope, s)
	floats.MulScalar(s, s, -1)
	floats.MulAdd(xSlope, xSlope, s, xSlope)
	floats.Sub(s, xSlope, s)
}

// geluSlope is Φ(x) + x*φ(x), of the normal distribution.
func geluSlope[T tensor.Float](s, x []T, r floats.Temp[T]) {
	floats.MulScalar(s, x, 1/math.Sqrt2)
	floats.Square(r.T, s, -1, T(-math.Log(math.Sqrt2*math.SqrtPi)))
	floats.Exp(r.T, r.T)
	floats.Map(s, s, simd.Erf, math.Erf)
	floats.ScaleShift(s, s, 0.5, 0.5)
	floats.MulAdd(s, x, r.T, s)
}

// geluTanhSlope takes (1+floats.Tanh(u))/2 as floats.Sigmoid(2u).
func geluTanhSlope[T tensor.Float](s, x []T, r floats.Temp[T]) {
	const linear, cubic = 2 * math.Sqrt2 / math.SqrtPi, 2 * math.Sqrt2 / math.SqrtPi * 0.044715
	floats.Square(s, x, cubic, linear)
	floats.Mul(s, s, x)
	floats.Square(r.T, x, 3*cubic, linear)
	floats.Mul(r.T, r.T, x)
	gatedSlope(s, s, r.T)
}

func hardSwishSlope[T tensor.Float](s, x []T, alpha, beta T, r floats.Temp[T]) {
	floats.ScaleShift(s, x, alpha, beta)
	clear(r.T)
	floats.Less(r.Mask, r.T, s)
	floats.ScaleShift(s, x, 2*alpha, beta)
	floats.Select(s, r.Mask, s, r.T)
	floats.ScaleShift(r.T, x, alpha, beta-1)
	for i, past := range r.T {
		if past >= 0 {
			s[i] = 1
		}
	}
}
