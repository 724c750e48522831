package elementwise

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/reduce"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// partial gives one input's gradient before the sum that undoes its broadcasting.
type partial[T tensor.Float] struct {
	readsA, readsB bool
	// formula is nil if that gradient is dy. The output d is never one of the others.
	formula func(d, dy, a, b []T, r floats.Temp[T])
}

func partialsOf[T tensor.Float](op operator.Operator) [2]partial[T] {
	switch op.(type) {
	case operator.Sub:
		return [2]partial[T]{1: {formula: func(d, dy, _, _ []T, _ floats.Temp[T]) { floats.MulScalar(d, dy, -1) }}}
	case operator.Mul:
		return [2]partial[T]{
			{false, true, func(d, dy, _, b []T, _ floats.Temp[T]) { floats.Mul(d, dy, b) }},
			{true, false, func(d, dy, a, _ []T, _ floats.Temp[T]) { floats.Mul(d, dy, a) }},
		}
	case operator.Div:
		return [2]partial[T]{{false, true, func(d, dy, _, b []T, _ floats.Temp[T]) { floats.Div(d, dy, b) }}, {true, true, byDivisor[T]}}
	case operator.Max:
		return [2]partial[T]{{true, true, ifGreater[T]}, {true, true, ifLess[T]}}
	case operator.Min:
		return [2]partial[T]{{true, true, ifLess[T]}, {true, true, ifGreater[T]}}
	case operator.Pow:
		return [2]partial[T]{{true, true, byBase[T]}, {true, true, byExponent[T]}}
	case operator.PRelu:
		return [2]partial[T]{
			{true, true, func(d, dy, x, slope []T, r floats.Temp[T]) {
				floats.Mul(d, dy, slope)
				r.Above(d, x, 0, dy, d)
			}},
			{true, false, func(d, dy, x, _ []T, r floats.Temp[T]) {
				floats.Mul(d, dy, x)
				r.Above(d, x, 0, r.T, d)
			}},
		}
	}
	return [2]partial[T]{}
}

func byDivisor[T tensor.Float](d, dy, a, b []T, _ floats.Temp[T]) {
	floats.Div(d, a, b)
	floats.Div(d, d, b)
	floats.Mul(d, d, dy)
	floats.MulScalar(d, d, -1)
}

// ifGreater passes dy where a is above b, and half of it where they are equal.
func ifGreater[T tensor.Float](d, dy, a, b []T, r floats.Temp[T]) {
	floats.MulScalar(d, dy, 0.5)
	floats.Less(r.Mask, b, a)
	floats.Select(d, r.Mask, dy, d)
	floats.Less(r.Mask, a, b)
	clear(r.T)
	floats.Select(d, r.Mask, r.T, d)
}

func ifLess[T tensor.Float](d, dy, a, b []T, r floats.Temp[T]) { ifGreater(d, dy, b, a, r) }

// byBase is dy * b * a**(b-1), and 0 where b is, even if a is too.
func byBase[T tensor.Float](d, dy, a, b []T, r floats.Temp[T]) {
	floats.ScaleShift(r.T, b, 1, -1)
	floats.Pow(d, a, r.T)
	floats.Mul(d, d, b)
	zeroWhereZero(d, b)
	floats.Mul(d, d, dy)
}

// byExponent is dy * a**b * log(a), taking the logarithm as 0 where the power is.
func byExponent[T tensor.Float](d, dy, a, b []T, r floats.Temp[T]) {
	floats.Pow(r.S, a, b)
	floats.Map(d, a, simd.Log, math.Log)
	zeroWhereZero(d, r.S)
	floats.Mul(d, d, r.S)
	floats.Mul(d, d, dy)
}

// zeroWhereZero sets y to 0 where x is.
func zeroWhereZero[T tensor.Float](y, x []T) {
	for i, v := range x {
		if v == 0 {
			y[i] = 0
		}
	}
}

func bindBinary[T tensor.Float](op operator.Operator, n *backend.Node) (backend.Step, error) {
	var steps []backend.Step
	var unsummed matrix.Memory[T]
	gradient := n.OutGradient(0)
	count := n.In[gradient].Len()
	for i, p := range partialsOf[T](op) {
		switch whole := n.Out[i].Len() == count; {
		case !n.Out[i].Present():
		case whole && p.formula == nil:
			n.View(i, gradient, 0)
		case whole:
			steps = append(steps, bindPartial(n, p, matrix.Out[T](i)))
		case p.formula == nil:
			steps = append(steps, reduce.Unbroadcast(n, i, matrix.In[T](gradient)))
		default:
			if unsummed == nil {
				unsummed = backend.NewScratch[T](n, count).Of
			}
			steps = append(steps, bindPartial(n, p, unsummed), reduce.Unbroadcast(n, i, unsummed))
		}
	}
	return backend.Sequential(steps...), nil
}

func bindPartial[T tensor.Float](n *backend.Node, p partial[T], target matrix.Memory[T]) backend.Step {
	walk := broadcast.New(n.In[n.OutGradient(0)].Shape, n.In[0].Shape, n.In[1].Shape)
	spare, spread := floats.NewTemps[T](n, walk.BlockLen()), floats.NewTemps[T](n, walk.BlockLen())
	return backend.Split(walk.Blocks(), 0.3*float64(walk.BlockLen()), func(f *backend.Frame, worker, lo, hi int) {
		d := target(f)
		dy := backend.OutGradient[T](f, 0)
		operands := spread.Of(f, worker, walk.BlockLen())
		c := walk.Over(lo, hi)
		for c.Next() {
			var a, b []T
			if p.readsA {
				a = broadcast.Full(&c, 0, backend.In[T](f, 0), operands.S)
			}
			if p.readsB {
				b = broadcast.Full(&c, 1, backend.In[T](f, 1), operands.T)
			}
			p.formula(d[c.Start:c.End], dy[c.Start:c.End], a, b, spare.Of(f, worker, c.End-c.Start))
		}
	})
}
