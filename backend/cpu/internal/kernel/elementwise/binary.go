package elementwise

import (
	"errors"
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type plain interface{ tensor.Number | bool }

// zipRows returns a step that broadcasts two inputs, and gives row parts of them that are as long as its output.
func zipRows[A, B, Y plain](n *backend.Node, cost float64, row func(y []Y, a []A, b []B)) (backend.Step, error) {
	return zip(n, cost, false, row)
}

// zip is [zipRows] that, if row takes scalars, gives it a single element where that stands for a whole part.
func zip[A, B, Y plain](n *backend.Node, cost float64, scalars bool, row func(y []Y, a []A, b []B)) (backend.Step, error) {
	allowInPlace(n)
	count := n.Out[0].Len()
	isFlat := func(in operator.Info) bool { return in.Len() == count || scalars && in.Len() == 1 }
	if isFlat(n.In[0]) && isFlat(n.In[1]) {
		return backend.Split(count, cost, func(f *backend.Frame, _, lo, hi int) {
			row(backend.Out[Y](f, 0)[lo:hi], flatPart(backend.In[A](f, 0), lo, hi), flatPart(backend.In[B](f, 1), lo, hi))
		}), nil
	}
	walk := walkOf(n)
	roomA, roomB := backend.NewWorkerScratch[A](n, walk.BlockLen()), backend.NewWorkerScratch[B](n, walk.BlockLen())
	return overBlocks(walk, cost, func(f *backend.Frame, worker, lo, hi int) {
		a, b, y := backend.In[A](f, 0), backend.In[B](f, 1), backend.Out[Y](f, 0)
		spareA, spareB := roomA.Of(f, worker), roomB.Of(f, worker)
		c := walk.Over(lo, hi)
		for c.Next() {
			if scalars {
				row(y[c.Start:c.End], broadcast.Read(&c, 0, a, spareA), broadcast.Read(&c, 1, b, spareB))
			} else {
				row(y[c.Start:c.End], broadcast.Full(&c, 0, a, spareA), broadcast.Full(&c, 1, b, spareB))
			}
		}
	}), nil
}

func flatPart[T plain](x []T, lo, hi int) []T {
	if len(x) == 1 {
		return x
	}
	return x[lo:hi]
}

func walkOf(n *backend.Node) *broadcast.Walk {
	shapes := make([]tensor.Shape, 0, broadcast.MaxOperands)
	for _, in := range n.In {
		shapes = append(shapes, in.Shape)
	}
	return broadcast.New(n.Out[0].Shape, shapes...)
}

func overBlocks(walk *broadcast.Walk, cost float64, body backend.Body) backend.Step {
	const perBlock = 15
	return backend.Split(walk.Blocks(), perBlock+cost*float64(walk.BlockLen()), body)
}

// allowInPlace offers the output the memory of every input that is laid out like it.
func allowInPlace(n *backend.Node) {
	for i, in := range n.In {
		if in.DType == n.Out[0].DType && in.Len() == n.Out[0].Len() {
			n.InPlace(0, i)
		}
	}
}

type reals[T tensor.Float] struct {
	backend.In2[operator.Operator, T, T, T]
}

func (reals[T]) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	if mod, ok := op.(operator.Mod); ok {
		return zipRows(n, costLibrary, floatRemainders[T](mod))
	}
	if floats.IsSingle[T]() {
		p := pairwiseOf(op)
		return zip(n, p.cost, true, p.apply)
	}
	return zipRows(n, costScalar, func(y, a, b []T) { arithmetic(op, y, a, b) })
}

var errZeroDivisor = errors.New("the divisor holds 0, want integers that can be divided by")

type integers[T tensor.Integer] struct {
	backend.In2[operator.Operator, T, T, T]
}

func (integers[T]) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	row := func(y, a, b []T) { integerArithmetic(op, y, a, b) }
	switch op.(type) {
	case operator.Div, operator.Mod:
		divide, err := zipRows(n, 4*costScalar, row)
		return func(f *backend.Frame) error {
			if slices.Contains(backend.In[T](f, 1), 0) {
				return errZeroDivisor
			}
			return divide(f)
		}, err
	}
	return zipRows(n, costScalar, row)
}

func arithmetic[T tensor.Number](op operator.Operator, y, a, b []T) {
	a, b = a[:len(y)], b[:len(y)]
	switch op.(type) {
	case operator.Add:
		for i := range y {
			y[i] = a[i] + b[i]
		}
	case operator.Sub:
		for i := range y {
			y[i] = a[i] - b[i]
		}
	case operator.Mul:
		for i := range y {
			y[i] = a[i] * b[i]
		}
	case operator.Div:
		for i := range y {
			y[i] = a[i] / b[i]
		}
	case operator.Min:
		for i := range y {
			y[i] = min(a[i], b[i])
		}
	case operator.Max:
		for i := range y {
			y[i] = max(a[i], b[i])
		}
	case operator.PRelu:
		for i := range y {
			v := a[i]
			if v < 0 {
				v *= b[i]
			}
			y[i] = v
		}
	}
}

func integerArithmetic[T tensor.Integer](op operator.Operator, y, a, b []T) {
	a, b = a[:len(y)], b[:len(y)]
	switch op := op.(type) {
	case operator.BitwiseAnd:
		for i := range y {
			y[i] = a[i] & b[i]
		}
	case operator.BitwiseOr:
		for i := range y {
			y[i] = a[i] | b[i]
		}
	case operator.BitwiseXor:
		for i := range y {
			y[i] = a[i] ^ b[i]
		}
	case operator.BitShift:
		for i := range y {
			if op.Right {
				y[i] = a[i] >> uint64(b[i])
			} else {
				y[i] = a[i] << uint64(b[i])
			}
		}
	case operator.Mod:
		for i := range y {
			y[i] = signedRemainder(op, a[i]%b[i], b[i])
		}
	default:
		arithmetic(op, y, a, b)
	}
}

func floatRemainders[T tensor.Float](op operator.Mod) func(y, a, b []T) {
	return func(y, a, b []T) {
		for i := range y {
			y[i] = signedRemainder(op, T(math.Mod(float64(a[i]), float64(b[i]))), b[i])
		}
	}
}

// signedRemainder gives a remainder that has the dividend's sign the one that op wants.
func signedRemainder[T tensor.Number](op operator.Mod, remainder, divisor T) T {
	if !op.Truncate && remainder != 0 && (remainder < 0) != (divisor < 0) {
		return remainder + divisor
	}
	return remainder
}
