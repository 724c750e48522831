package training

import (
	"math"

	"github.com/tenon/tenon/backend"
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
	formula, spare := gateOf[T](op), newRooms[T](n, blockLen)
	if formula == nil {
		slope := slopeOf[T](op)
		formula = func(dx, dy, v []T, r room[T]) {
			slope(r.s, v, r)
			mul(dx, dy, r.s)
		}
	}
	return overBlocks(n.Out[0].Len(), 0.5, func(f *backend.Frame, worker, lo, hi int) {
		formula(backend.Out[T](f, 0)[lo:hi], backend.OutGradient[T](f, 0)[lo:hi], backend.In[T](f, read)[lo:hi], spare.of(f, worker, hi-lo))
	}), nil
}

// gateOf returns the gradient of an operator made of straight lines, or nil. A flat line stops even an infinite dy.
// Here and below, v is the input or the output, as the operator's Derivative says.
func gateOf[T tensor.Float](op operator.Operator) func(dx, dy, v []T, r room[T]) {
	switch op := op.(type) {
	case operator.Neg:
		return func(dx, dy, _ []T, _ room[T]) { mulScalar(dx, dy, -1) }
	case operator.Relu:
		return func(dx, dy, y []T, r room[T]) {
			clear(r.t)
			less(r.mask, r.t, y)
			choose(dx, r.mask, dy, r.t)
		}
	case operator.Clamp:
		return func(dx, dy, y []T, r room[T]) { r.within(dx, y, T(op.Min), T(op.Max), dy) }
	case operator.HardSigmoid:
		return func(dx, dy, y []T, r room[T]) {
			mulScalar(r.s, dy, T(op.Alpha))
			r.within(dx, y, 0, 1, r.s)
		}
	case operator.LeakyRelu:
		return func(dx, dy, v []T, r room[T]) {
			mulScalar(r.s, dy, T(op.Alpha))
			r.above(dx, v, 0, dy, r.s)
		}
	}
	return nil
}

// slopeOf returns what sets s to the slopes of any other operator.
func slopeOf[T tensor.Float](op operator.Operator) func(s, v []T, r room[T]) {
	switch op := op.(type) {
	case operator.Sigmoid:
		return func(s, y []T, _ room[T]) { sigmoidSlope(s, y) }
	case operator.Tanh:
		return func(s, y []T, _ room[T]) { tanhSlope(s, y) }
	case operator.Gelu:
		if op.Tanh {
			return geluTanhSlope[T]
		}
		return geluSlope[T]
	case operator.Swish:
		return func(s, x []T, r room[T]) {
			mulScalar(r.t, x, T(op.Alpha))
			gatedSlope(s, r.t, r.t)
		}
	case operator.HardSwish:
		return func(s, x []T, r room[T]) { hardSwishSlope(s, x, T(op.Alpha), T(op.Beta), r) }
	case operator.Elu:
		return func(s, x []T, r room[T]) {
			exp(s, x)
			mulScalar(s, s, T(op.Alpha))
			clear(r.t)
			less(r.mask, r.t, x)
			fill(r.t, 1)
			choose(s, r.mask, r.t, s)
		}
	case operator.Softplus:
		return func(s, x []T, _ room[T]) { sigmoid(s, x) }
	case operator.Abs:
		return func(s, x []T, _ room[T]) { mapped(s, x, simd.Sign, sign) }
	case operator.Exp:
		return func(s, y []T, _ room[T]) { copy(s, y) }
	case operator.Log:
		return func(s, x []T, _ room[T]) { over(s, 1, x) }
	case operator.Sqrt:
		return func(s, y []T, _ room[T]) { over(s, 0.5, y) }
	case operator.Reciprocal:
		return func(s, y []T, _ room[T]) { square(s, y, -1, 0) }
	case operator.Tan:
		return func(s, y []T, _ room[T]) { square(s, y, 1, 1) }
	case operator.Erf:
		return func(s, x []T, _ room[T]) {
			square(s, x, -1, T(math.Log(2/math.SqrtPi)))
			exp(s, s)
		}
	case operator.Sin:
		return func(s, x []T, _ room[T]) { mapped(s, x, simd.Cos, math.Cos) }
	case operator.Cos:
		return func(s, x []T, _ room[T]) {
			mapped(s, x, simd.Sin, math.Sin)
			mulScalar(s, s, -1)
		}
	}
	slope := rareSlopeOf(op)
	return func(s, x []T, _ room[T]) { each(s, x, slope) }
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

func sign(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(1, x)
}

// over sets s to numerator/x.
func over[T tensor.Float](s []T, numerator T, x []T) {
	fill(s, numerator)
	div(s, s, x)
}

// square sets s to scale*x² + shift.
func square[T tensor.Float](s, x []T, scale, shift T) {
	mul(s, x, x)
	scaleShift(s, s, scale, shift)
}

func tanhSlope[T tensor.Float](s, y []T) { square(s, y, -1, 1) }

func sigmoidSlope[T tensor.Float](s, y []T) {
	scaleShift(s, y, -1, 1)
	mul(s, s, y)
}

// gatedSlope sets s to the slope of x*sigmoid(u), given u and x times the slope of u, which it overwrites.
func gatedSlope[T tensor.Float](s, u, xSlope []T) {
	sigmoid(s, u)
	mul(xSlope, xSlope, s)
	mulScalar(s, s, -1)
	mulAdd(xSlope, xSlope, s, xSlope)
	sub(s, xSlope, s)
}

// geluSlope is Φ(x) + x*φ(x), of the normal distribution.
func geluSlope[T tensor.Float](s, x []T, r room[T]) {
	mulScalar(s, x, 1/math.Sqrt2)
	square(r.t, s, -1, T(-math.Log(math.Sqrt2*math.SqrtPi)))
	exp(r.t, r.t)
	mapped(s, s, simd.Erf, math.Erf)
	scaleShift(s, s, 0.5, 0.5)
	mulAdd(s, x, r.t, s)
}

// geluTanhSlope takes (1+tanh(u))/2 as sigmoid(2u).
func geluTanhSlope[T tensor.Float](s, x []T, r room[T]) {
	const linear, cubic = 2 * math.Sqrt2 / math.SqrtPi, 2 * math.Sqrt2 / math.SqrtPi * 0.044715
	square(s, x, cubic, linear)
	mul(s, s, x)
	square(r.t, x, 3*cubic, linear)
	mul(r.t, r.t, x)
	gatedSlope(s, s, r.t)
}

func hardSwishSlope[T tensor.Float](s, x []T, alpha, beta T, r room[T]) {
	scaleShift(s, x, alpha, beta)
	clear(r.t)
	less(r.mask, r.t, s)
	scaleShift(s, x, 2*alpha, beta)
	choose(s, r.mask, s, r.t)
	scaleShift(r.t, x, alpha, beta-1)
	for i, past := range r.t {
		if past >= 0 {
			s[i] = 1
		}
	}
}
