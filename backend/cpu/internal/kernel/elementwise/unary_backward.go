package elementwise

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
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
	formula, spare := functionOf[T](op).gradient, floats.NewTemps[T](n, floats.BlockLen)
	return floats.OverBlocks(n.Out[0].Len(), 0.5, func(f *backend.Frame, worker, lo, hi int) {
		formula(backend.Out[T](f, 0)[lo:hi], backend.OutGradient[T](f, 0)[lo:hi], backend.In[T](f, read)[lo:hi], spare.Of(f, worker, hi-lo))
	}), nil
}

// gradient sets dx, given dy and the operator's input or output v, as its Derivative says.
type gradient[T tensor.Float] func(dx, dy, v []T, r floats.Temp[T])

// bySlope returns the gradient of a curve, given what sets s to its slopes.
//
//go:noinline
func bySlope[T tensor.Float](slope func(s, v []T, r floats.Temp[T])) gradient[T] {
	return func(dx, dy, v []T, r floats.Temp[T]) {
		slope(r.S, v, r)
		floats.Mul(dx, dy, r.S)
	}
}

// byScalarSlope is [bySlope] for a function too rare to have a micro-kernel.
//
//go:noinline
func byScalarSlope[T tensor.Float](slope func(x float64) float64) gradient[T] {
	return bySlope(func(s, x []T, _ floats.Temp[T]) { floats.Each(s, x, slope) })
}

// over sets s to numerator/x.
func over[T tensor.Float](s []T, numerator T, x []T) {
	broadcast.Fill(s, numerator)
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

func eluSlope[T tensor.Float](s, x []T, alpha T, r floats.Temp[T]) {
	floats.Exp(s, x)
	floats.MulScalar(s, s, alpha)
	clear(r.T)
	floats.Less(r.Mask, r.T, x)
	broadcast.Fill(r.T, 1)
	floats.Select(s, r.Mask, r.T, s)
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
