package reduce

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// spreading takes tensors with an element for each result of a reduction back to the dims of its input.
type spreading[T tensor.Float] struct {
	n          *backend.Node
	dims, axes []int
	walk       *broadcast.Walk
	temps      floats.Temps[T]
}

// pass returns a step that applies a formula to blocks of dx, and of x if it is not nil, beside a source's elements for them.
func (s *spreading[T]) pass(x, source matrix.Memory[T], formula func(dx, x, spread []T)) backend.Step {
	walk, temps := s.walk, s.temps
	return backend.Split(walk.Blocks(), 0.3*float64(walk.BlockLen()), func(f *backend.Frame, worker, lo, hi int) {
		dx, room := backend.Out[T](f, 0), temps.Of(f, worker, walk.BlockLen()).S
		c := walk.Over(lo, hi)
		for c.Next() {
			var block []T
			if x != nil {
				block = x(f)[c.Start:c.End]
			}
			formula(dx[c.Start:c.End], block, broadcast.Full(&c, 0, source(f), room))
		}
	})
}

func bindReductionBackward[T tensor.Float](op operator.Operator, n *backend.Node) (backend.Step, error) {
	s := &spreading[T]{n: n, dims: n.In[0].Dims()}
	s.axes = axesOf(op, n)
	kept := slices.Clone(s.dims)
	for _, axis := range s.axes {
		kept[axis] = 1
	}
	s.walk = broadcast.New(n.In[0].Shape, tensor.ShapeOf(kept...))
	s.temps = floats.NewTemps[T](n, s.walk.BlockLen())
	x := matrix.In[T](0)
	y := matrix.In[T](n.Result(0))
	dy := matrix.In[T](n.OutGradient(0))
	results := n.In[n.OutGradient(0)].Len()
	timesDy := s.pass(nil, dy, func(dx, _, dy []T) { floats.Mul(dx, dx, dy) })
	switch op.(type) {
	case operator.ReduceSum:
		return s.pass(nil, dy, func(dx, _, dy []T) { copy(dx, dy) }), nil
	case operator.ReduceMean:
		share := T(results) / T(n.In[0].Len())
		return s.pass(nil, dy, func(dx, _, dy []T) { floats.MulScalar(dx, dy, share) }), nil
	case operator.ReduceSumSquare:
		return s.pass(x, dy, func(dx, x, dy []T) {
			floats.Mul(dx, x, dy)
			floats.Add(dx, dx, dx)
		}), nil
	case operator.ReduceLogSumExp:
		return backend.Sequential(s.pass(x, y, func(dx, x, y []T) {
			floats.Sub(dx, x, y)
			floats.Exp(dx, dx)
		}), timesDy), nil
	case operator.ReduceProd:
		return backend.Sequential(s.productsOfOthers(kept), timesDy), nil
	case operator.ReduceL2:
		ratio := backend.NewScratch[T](n, results).Of
		return backend.Sequential(quotients(ratio, dy, y), s.pass(x, ratio, floats.Mul[T])), nil
	}
	// Elements that tie for the extreme share its gradient.
	ties := backend.NewScratch[T](n, results).Of
	return backend.Sequential(
		s.pass(x, y, markEqual[T]), Sum(n, s.dims, s.axes, ties, matrix.Out[T](0)), quotients(ties, dy, ties),
		s.pass(nil, ties, func(dx, _, share []T) { floats.Mul(dx, dx, share) }),
	), nil
}

// quotients returns a step that sets target to a/b, or to 0 where b is.
func quotients[T tensor.Float](target, a, b matrix.Memory[T]) backend.Step {
	return func(f *backend.Frame) error {
		floats.Pairwise(target(f), a(f), b(f), func(a, b float64) float64 {
			if b == 0 {
				return 0
			}
			return a / b
		})
		return nil
	}
}

func markEqual[T tensor.Float](marks, x, y []T) {
	clear(marks)
	for i, v := range x {
		if v == y[i] {
			marks[i] = 1
		}
	}
}

// productsOfOthers sets each element of dx to the product of those before it and after it in its
// reduction. Dividing the whole product by the element would fail at 0.
func (s *spreading[T]) productsOfOthers(kept []int) backend.Step {
	dims, running := s.dims, backend.NewScratch[T](s.n, s.n.In[s.n.OutGradient(0)].Len())
	resultOf := func(i int) (result int) {
		for axis, stride := len(dims)-1, 1; axis >= 0; axis-- {
			result += i % dims[axis] % kept[axis] * stride
			i, stride = i/dims[axis], stride*kept[axis]
		}
		return result
	}
	return func(f *backend.Frame) error {
		x, dx, products := backend.In[T](f, 0), backend.Out[T](f, 0), running.Of(f)
		broadcast.Fill(products, 1)
		for i, v := range x {
			before := &products[resultOf(i)]
			dx[i], *before = *before, *before*v
		}
		broadcast.Fill(products, 1)
		for i, v := range slices.Backward(x) {
			after := &products[resultOf(i)]
			dx[i], *after = dx[i]**after, *after*v
		}
		return nil
	}
}

// Unbroadcast sums source, which has the dims of the operator's output, to the gradient of input i.
func Unbroadcast[T tensor.Float](n *backend.Node, i int, source matrix.Memory[T]) backend.Step {
	return SumTo(n, n.Out[i].Dims(), n.In[n.OutGradient(0)].Dims(), matrix.Out[T](i), source)
}

// SumTo is [Sum] along the axes by which the target's dims broadcast to the source's.
func SumTo[T tensor.Float](n *backend.Node, to, from []int, target, source matrix.Memory[T]) backend.Step {
	var axes []int
	for axis := range from {
		if own := axis - len(from) + len(to); own < 0 || to[own] == 1 {
			axes = append(axes, axis)
		}
	}
	return Sum(n, from, axes, target, source)
}
