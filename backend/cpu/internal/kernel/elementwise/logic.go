package elementwise

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func comparisons() backend.Shared {
	return backend.Shared{
		compare[float32]{tests: tests[float32]{simd.Equal, simd.Less, simd.LessOrEqual}},
		compare[float64]{tests: plainTests[float64]()},
		compare[uint8]{tests: plainTests[uint8]()},
		compare[int32]{tests: plainTests[int32]()},
		compare[int64]{tests: plainTests[int64]()},
		compare[uint64]{tests: plainTests[uint64]()},
	}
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

type compare[T tensor.Number] struct {
	backend.In2[operator.Operator, T, T, bool]
	tests tests[T]
}

func (k compare[T]) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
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

type logic struct {
	backend.In2[operator.Operator, bool, bool, bool]
}

func (logic) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	switch op.(type) {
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

type classify[T tensor.Float] struct {
	backend.In1[operator.Operator, T, bool]
}

func (classify[T]) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	infinite, wantsInf := op.(operator.IsInf)
	if !wantsInf && floats.IsSingle[T]() {
		return mapRows(n, costVector, func(y []bool, x []float32) {
			simd.Equal(y, x, x)
			simd.Not(y, y)
		})
	}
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
