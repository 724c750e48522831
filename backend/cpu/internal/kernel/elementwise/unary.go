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
		backend.Shared{vectorFunction{}, realFunction{}}.Forward(functions...),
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

type vectorFunction struct {
	backend.In1[operator.Operator, float32, float32]
}

func (vectorFunction) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	row, cost := vectorFunctionOf(op)
	return mapRows(n, cost, row)
}

// vectorFunctionOf returns the float32 loop of an operator of one input and its cost, or nil.
func vectorFunctionOf(op operator.Operator) (row func(y, x []float32), cost float64) {
	f := functionOf[float32](op)
	if f.vector == nil && f.at != nil {
		return eachElement[float32](f.at), costLibrary
	}
	return f.vector, f.cost
}

func eachElement[T tensor.Float](at func(float64) float64) func(y, x []T) {
	return func(y, x []T) { floats.Each(y, x, at) }
}

type realFunction struct {
	backend.In1[operator.Operator, float64, float64]
}

func (realFunction) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	return mapRows(n, costLibrary, eachElement[float64](functionOf[float64](op).at))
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
	return mapRows(n, 2*costScalar, integerFunctionOf[T](op))
}

func integerFunctionOf[T tensor.Integer](op operator.Operator) func(y, x []T) {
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
	return func(y, x []T) {
		for i, v := range x {
			y[i] = at(v)
		}
	}
}
