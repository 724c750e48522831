package training

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/compose"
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
	formula func(d, dy, a, b []T, r room[T])
}

func partialsOf[T tensor.Float](op operator.Operator) [2]partial[T] {
	switch op.(type) {
	case operator.Sub:
		return [2]partial[T]{1: {formula: func(d, dy, _, _ []T, _ room[T]) { mulScalar(d, dy, -1) }}}
	case operator.Mul:
		return [2]partial[T]{
			{false, true, func(d, dy, _, b []T, _ room[T]) { mul(d, dy, b) }},
			{true, false, func(d, dy, a, _ []T, _ room[T]) { mul(d, dy, a) }},
		}
	case operator.Div:
		return [2]partial[T]{{false, true, func(d, dy, _, b []T, _ room[T]) { div(d, dy, b) }}, {true, true, byDivisor[T]}}
	case operator.Max:
		return [2]partial[T]{{true, true, ifGreater[T]}, {true, true, ifLess[T]}}
	case operator.Min:
		return [2]partial[T]{{true, true, ifLess[T]}, {true, true, ifGreater[T]}}
	case operator.Pow:
		return [2]partial[T]{{true, true, byBase[T]}, {true, true, byExponent[T]}}
	case operator.PRelu:
		return [2]partial[T]{
			{true, true, func(d, dy, x, slope []T, r room[T]) {
				mul(d, dy, slope)
				r.above(d, x, 0, dy, d)
			}},
			{true, false, func(d, dy, x, _ []T, r room[T]) {
				mul(d, dy, x)
				r.above(d, x, 0, r.t, d)
			}},
		}
	}
	return [2]partial[T]{}
}

func byDivisor[T tensor.Float](d, dy, a, b []T, _ room[T]) {
	div(d, a, b)
	div(d, d, b)
	mul(d, d, dy)
	mulScalar(d, d, -1)
}

// ifGreater passes dy where a is above b, and half of it where they are equal.
func ifGreater[T tensor.Float](d, dy, a, b []T, r room[T]) {
	mulScalar(d, dy, 0.5)
	less(r.mask, b, a)
	choose(d, r.mask, dy, d)
	less(r.mask, a, b)
	clear(r.t)
	choose(d, r.mask, r.t, d)
}

func ifLess[T tensor.Float](d, dy, a, b []T, r room[T]) { ifGreater(d, dy, b, a, r) }

// byBase is dy * b * a**(b-1), and 0 where b is, even if a is too.
func byBase[T tensor.Float](d, dy, a, b []T, r room[T]) {
	scaleShift(r.t, b, 1, -1)
	pow(d, a, r.t)
	mul(d, d, b)
	r.zeroWhereZero(d, b)
	mul(d, d, dy)
}

// byExponent is dy * a**b * log(a), taking the logarithm as 0 where the power is.
func byExponent[T tensor.Float](d, dy, a, b []T, r room[T]) {
	pow(r.s, a, b)
	mapped(d, a, simd.Log, math.Log)
	r.zeroWhereZero(d, r.s)
	mul(d, d, r.s)
	mul(d, d, dy)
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
			steps = append(steps, unbroadcast(n, i, matrix.In[T](gradient)))
		default:
			if unsummed == nil {
				unsummed = backend.NewScratch[T](n, count).Of
			}
			steps = append(steps, bindPartial(n, p, unsummed), unbroadcast(n, i, unsummed))
		}
	}
	return compose.InTurn(steps...), nil
}

func bindPartial[T tensor.Float](n *backend.Node, p partial[T], target matrix.Memory[T]) backend.Step {
	walk := broadcast.New(n.In[n.OutGradient(0)].Shape, n.In[0].Shape, n.In[1].Shape)
	spare, spread := newRooms[T](n, walk.BlockLen()), newRooms[T](n, walk.BlockLen())
	return backend.Split(walk.Blocks(), 0.3*float64(walk.BlockLen()), func(f *backend.Frame, worker, lo, hi int) {
		d, dy, operands := target(f), backend.OutGradient[T](f, 0), spread.of(f, worker, walk.BlockLen())
		c := walk.Over(lo, hi)
		for c.Next() {
			var a, b []T
			if p.readsA {
				a = broadcast.Full(&c, 0, backend.In[T](f, 0), operands.s)
			}
			if p.readsB {
				b = broadcast.Full(&c, 1, backend.In[T](f, 1), operands.t)
			}
			p.formula(d[c.Start:c.End], dy[c.Start:c.End], a, b, spare.of(f, worker, c.End-c.Start))
		}
	})
}

// unbroadcast sums source, which has the dims of the operator's output, to the gradient of input i.
func unbroadcast[T tensor.Float](n *backend.Node, i int, source matrix.Memory[T]) backend.Step {
	from, to := n.In[n.OutGradient(0)].Dims(), n.Out[i].Dims()
	var axes []int
	for axis := range from {
		if own := axis - len(from) + len(to); own < 0 || to[own] == 1 {
			axes = append(axes, axis)
		}
	}
	return reduce.Sum(n, from, axes, matrix.Out[T](i), source)
}
