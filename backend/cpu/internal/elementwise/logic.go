package elementwise

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func comparisons[Op operator.Operator]() []backend.Kernel {
	return backend.Forward[Op](
		compare[Op, float32]{tests: tests[float32]{simd.Equal, simd.Less, simd.LessOrEqual}},
		compare[Op, float64]{tests: plainTests[float64]()},
		compare[Op, uint8]{tests: plainTests[uint8]()},
		compare[Op, int32]{tests: plainTests[int32]()},
		compare[Op, int64]{tests: plainTests[int64]()},
		compare[Op, uint64]{tests: plainTests[uint64]()},
	)
}

// tests is the loops from which every comparison is made.
type tests[T tensor.Number] struct{ equal, less, lessOrEqual func(y []bool, a, b []T) }

func plainTests[T tensor.Number]() tests[T] {
	return tests[T]{
		equal: func(y []bool, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				y[i] = a[i] == b[i]
			}
		},
		less: func(y []bool, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				y[i] = a[i] < b[i]
			}
		},
		lessOrEqual: func(y []bool, a, b []T) {
			a, b = a[:len(y)], b[:len(y)]
			for i := range y {
				y[i] = a[i] <= b[i]
			}
		},
	}
}

func (t tests[T]) of(op operator.Operator) func(y []bool, a, b []T) {
	switch op.(type) {
	case operator.Less:
		return t.less
	case operator.LessOrEqual:
		return t.lessOrEqual
	case operator.Greater:
		return func(y []bool, a, b []T) { t.less(y, b, a) }
	case operator.GreaterOrEqual:
		return func(y []bool, a, b []T) { t.lessOrEqual(y, b, a) }
	}
	return t.equal
}

type compare[Op operator.Operator, T tensor.Number] struct {
	backend.In2[Op, T, T, bool]
	tests tests[T]
}

func (k compare[Op, T]) Bind(op Op, n *backend.Node) (backend.Step, error) {
	return zipRows(n, costFunction, k.tests.of(op))
}

type equalStrings struct {
	backend.In2[operator.Equal, string, string, bool]
}

func (k equalStrings) Bind(_ operator.Equal, n *backend.Node) (backend.Step, error) {
	walk := walkOf(n)
	return overBlocks(walk, costLibrary, func(f *backend.Frame, _, lo, hi int) {
		a, b, y := k.Args(f)
		c := walk.Over(lo, hi)
		for c.Next() {
			for i := range c.End - c.Start {
				y[c.Start+i] = a[c.Index(0, i)] == b[c.Index(1, i)]
			}
		}
	}), nil
}

type logic[Op operator.Operator] struct {
	backend.In2[Op, bool, bool, bool]
}

func (logic[Op]) Bind(op Op, n *backend.Node) (backend.Step, error) {
	switch any(op).(type) {
	case operator.And:
		return zipRows(n, costVector/4, simd.And)
	case operator.Or:
		return zipRows(n, costVector/4, simd.Or)
	}
	return zipRows(n, costVector/4, simd.Xor)
}

type not struct {
	backend.In1[operator.Not, bool, bool]
}

func (not) Bind(_ operator.Not, n *backend.Node) (backend.Step, error) {
	return mapRows(n, costVector/4, simd.Not)
}

type findNaNs struct {
	backend.In1[operator.IsNaN, float32, bool]
}

func (findNaNs) Bind(_ operator.IsNaN, n *backend.Node) (backend.Step, error) {
	return mapRows(n, costVector, func(y []bool, x []float32) {
		simd.Equal(y, x, x)
		simd.Not(y, y)
	})
}

type classify[Op operator.Operator, T tensor.Float] struct{ backend.In1[Op, T, bool] }

func (classify[Op, T]) Bind(op Op, n *backend.Node) (backend.Step, error) {
	infinite, wantsInf := any(op).(operator.IsInf)
	return mapRows(n, costScalar, func(y []bool, x []T) {
		for i, v := range x {
			if v := float64(v); wantsInf {
				y[i] = infinite.Positive && math.IsInf(v, 1) || infinite.Negative && math.IsInf(v, -1)
			} else {
				y[i] = math.IsNaN(v)
			}
		}
	})
}

type where struct {
	backend.In3[operator.Where, bool, backend.Any, backend.Any, backend.Any]
}

func (where) Bind(_ operator.Where, n *backend.Node) (backend.Step, error) {
	switch dtype := n.Out[0].DType; {
	case dtype == tensor.String:
		return selectByIndex[string](n), nil
	case dtype.Size() == 1:
		return selectRows(n, choose[uint8]), nil
	case dtype.Size() == 2:
		return selectRows(n, choose[uint16]), nil
	case dtype.Size() == 4:
		return selectRows(n, simd.Select), nil
	case dtype.Size() == 8:
		return selectRows(n, choose[uint64]), nil
	}
	return selectByIndex[complex128](n), nil
}

// choose has no branch, which a mask would often mislead.
func choose[T tensor.Unsigned](y []T, condition []uint8, a, b []T) {
	for i, met := range condition {
		y[i] = b[i] ^ (a[i]^b[i])&-T(met)
	}
}

func selectRows[T tensor.Number](n *backend.Node, row func(y []T, condition []uint8, a, b []T)) backend.Step {
	allowInPlace(n)
	walk := walkOf(n)
	roomC := backend.NewWorkerScratch[uint8](n, walk.BlockLen())
	roomA, roomB := backend.NewWorkerScratch[T](n, walk.BlockLen()), backend.NewWorkerScratch[T](n, walk.BlockLen())
	return overBlocks(walk, costFunction, func(f *backend.Frame, worker, lo, hi int) {
		condition, a, b, y := backend.In[uint8](f, 0), backend.In[T](f, 1), backend.In[T](f, 2), backend.Out[T](f, 0)
		c := walk.Over(lo, hi)
		for c.Next() {
			row(y[c.Start:c.End], broadcast.Full(&c, 0, condition, roomC.Of(f, worker)),
				broadcast.Full(&c, 1, a, roomA.Of(f, worker)), broadcast.Full(&c, 2, b, roomB.Of(f, worker)))
		}
	})
}

func selectByIndex[T backend.Elem](n *backend.Node) backend.Step {
	walk := walkOf(n)
	return overBlocks(walk, costLibrary, func(f *backend.Frame, _, lo, hi int) {
		condition, y := backend.In[bool](f, 0), backend.Out[T](f, 0)
		c := walk.Over(lo, hi)
		for c.Next() {
			for i := range c.End - c.Start {
				chosen := 2
				if condition[c.Index(0, i)] {
					chosen = 1
				}
				y[c.Start+i] = backend.In[T](f, chosen)[c.Index(chosen, i)]
			}
		}
	})
}
