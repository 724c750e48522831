package elementwise

import (
	"errors"
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type plain interface{ tensor.Number | bool }

// zipRows returns a step that broadcasts two inputs, and gives row parts of them that are as long as its output.
func zipRows[A, B, Y plain](n *backend.Node, cost float64, row func(y []Y, a []A, b []B)) (backend.Step, error) {
	allowInPlace(n)
	if count := n.Out[0].Len(); n.In[0].Len() == count && n.In[1].Len() == count {
		return backend.Split(count, cost, func(f *backend.Frame, _, lo, hi int) {
			row(backend.Out[Y](f, 0)[lo:hi], backend.In[A](f, 0)[lo:hi], backend.In[B](f, 1)[lo:hi])
		}), nil
	}
	walk := walkOf(n)
	roomA, roomB := backend.NewWorkerScratch[A](n, walk.BlockLen()), backend.NewWorkerScratch[B](n, walk.BlockLen())
	return overBlocks(walk, cost, func(f *backend.Frame, worker, lo, hi int) {
		a, b, y := backend.In[A](f, 0), backend.In[B](f, 1), backend.Out[Y](f, 0)
		c := walk.Over(lo, hi)
		for c.Next() {
			row(y[c.Start:c.End], broadcast.Full(&c, 0, a, roomA.Of(f, worker)), broadcast.Full(&c, 1, b, roomB.Of(f, worker)))
		}
	}), nil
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

type reals struct {
	backend.In2[operator.Operator, float64, float64, float64]
}

func (reals) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	if mod, ok := op.(operator.Mod); ok {
		return zipRows(n, costLibrary, floatRemainders[float64](mod))
	}
	return zipRows(n, costScalar, arithmeticOf[float64](op))
}

var errZeroDivisor = errors.New("the divisor holds 0, want integers that can be divided by")

type integers[T tensor.Integer] struct {
	backend.In2[operator.Operator, T, T, T]
}

func (integers[T]) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	switch op.(type) {
	case operator.Div, operator.Mod:
		divide, err := zipRows(n, 4*costScalar, integerArithmeticOf[T](op))
		return func(f *backend.Frame) error {
			if slices.Contains(backend.In[T](f, 1), 0) {
				return errZeroDivisor
			}
			return divide(f)
		}, err
	}
	return zipRows(n, costScalar, integerArithmeticOf[T](op))
}

func arithmeticOf[T tensor.Number](op operator.Operator) func(y, a, b []T) {
	switch op.(type) {
	case operator.Add:
		return func(y, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				y[i] = a[i] + b[i]
			}
		}
	case operator.Sub:
		return func(y, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				y[i] = a[i] - b[i]
			}
		}
	case operator.Mul:
		return func(y, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				y[i] = a[i] * b[i]
			}
		}
	case operator.Div:
		return func(y, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				y[i] = a[i] / b[i]
			}
		}
	case operator.Min:
		return func(y, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				y[i] = min(a[i], b[i])
			}
		}
	case operator.Max:
		return func(y, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				y[i] = max(a[i], b[i])
			}
		}
	case operator.PRelu:
		return func(y, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				v := a[i]
				if v < 0 {
					v *= b[i]
				}
				y[i] = v
			}
		}
	}
	return nil
}

func integerArithmeticOf[T tensor.Integer](op operator.Operator) func(y, a, b []T) {
	switch op := op.(type) {
	case operator.BitwiseAnd:
		return func(y, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				y[i] = a[i] & b[i]
			}
		}
	case operator.BitwiseOr:
		return func(y, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				y[i] = a[i] | b[i]
			}
		}
	case operator.BitwiseXor:
		return func(y, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				y[i] = a[i] ^ b[i]
			}
		}
	case operator.BitShift:
		return func(y, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				if op.Right {
					y[i] = a[i] >> uint64(b[i])
				} else {
					y[i] = a[i] << uint64(b[i])
				}
			}
		}
	case operator.Mod:
		return func(y, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				y[i] = signedRemainder(op, a[i]%b[i], b[i])
			}
		}
	}
	return arithmeticOf[T](op)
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
