package elementwise

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func unaryKernels() []backend.Kernel {
	differentiable := slices.DeleteFunc(slices.Clone(functions), func(op operator.Operator) bool { return functionOf[float32](op).gradient == nil })
	return slices.Concat(
		backend.Shared{realFunction[float32]{}, realFunction[float64]{}}.Forward(functions...),
		backend.Shared{integerFunction[int64]{}, integerFunction[uint64]{}}.Forward(
			operator.Neg{}, operator.Abs{}, operator.Sign{}, operator.Relu{}, operator.BitwiseNot{},
		),
		floats.Gradient(bindUnary[float32], bindUnary[float64]).Backward(differentiable...),
	)
}

// mapRows returns a step that applies row to parts of the first input.
func mapRows[A, Y backend.Elem](n *backend.Node, cost float64, row func(y []Y, x []A)) (backend.Step, error) {
	n.InPlace(0, 0)
	return backend.Split(n.Out[0].Len(), cost, func(f *backend.Frame, _, lo, hi int) {
		row(backend.Out[Y](f, 0)[lo:hi], backend.In[A](f, 0)[lo:hi])
	}), nil
}

type realFunction[T tensor.Float] struct {
	backend.In1[operator.Operator, T, T]
}

func (realFunction[T]) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	row, cost := loopOf[T](op)
	return mapRows(n, cost, row)
}

// loopOf returns the loop of an operator of one float and its cost, or nil.
func loopOf[T tensor.Float](op operator.Operator) (row func(y, x []T), cost float64) {
	f := functionOf[T](op)
	if vector, _ := any(f.vector).(func(y, x []T)); vector != nil || f.at == nil {
		return vector, f.cost
	}
	return func(y, x []T) { floats.Each(y, x, f.at) }, costLibrary
}

func sign[T tensor.Number](x T) T {
	var zero T
	switch {
	case x > 0:
		return 1
	case x < 0:
		return zero - 1
	}
	return x
}

type integerFunction[T tensor.Integer] struct {
	backend.In1[operator.Operator, T, T]
}

func (integerFunction[T]) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	at := sign[T]
	switch op.(type) {
	case operator.Neg:
		at = func(x T) T { return -x }
	case operator.Abs:
		at = func(x T) T { return x * sign(x) }
	case operator.Relu:
		at = func(x T) T { return max(x, 0) }
	case operator.BitwiseNot:
		at = func(x T) T { return ^x }
	}
	return mapRows(n, 2*costScalar, func(y, x []T) {
		for i, v := range x {
			y[i] = at(v)
		}
	})
}
