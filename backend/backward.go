package backend

import (
	"slices"

	"github.com/tenon/tenon/operator"
)

// Backward returns kernels that compute an operator's gradient, in order of
// preference. The operator must be [operator.Differentiable].
//
// A backward kernel embeds the signature that a forward one would, is bound to
// the forward operator, and has the same fallback on casts:
//
//	type reluBackward[T tensor.Float] struct{ backend.In1[operator.Relu, T, T] }
//
//	func (k reluBackward[T]) Bind(_ operator.Relu, n *backend.Node) (backend.Step, error) {
//		n.InPlace(0, n.OutGradient(0))
//		return backend.Split(n.Out[0].Len(), 1, func(f *backend.Frame, _, lo, hi int) {
//			y := backend.Result[T](f, 0)
//			dy, dx := k.Gradients(f)
//			...
//		}), nil
//	}
//
// Input i of its [Node] is the operator's input i. The operator's outputs and
// their gradients follow, at [Node.Result] and [Node.OutGradient]. All inputs
// have their dims in the Node, but a step may touch an input or a result only if
// the operator's [operator.Derivative] lists it for a gradient that is wanted.
// The gradient of an output is absent if it is all zeros; that of an only output never is.
//
// Output i is the gradient of input i, to be overwritten, not added to. It is
// absent if nobody wants it, even if it is the first, and should then cost nothing.
func Backward[Op operator.Operator](binders ...Binder[Op]) []Kernel {
	return kernels(DirectionBackward, binders)
}

// Result returns, for a backward kernel, the index among n.In of one of the operator's outputs.
func (n *Node) Result(output int) int { return len(n.Out) + output }

// OutGradient returns, for a backward kernel, the index among n.In of the gradient of one of the operator's outputs.
func (n *Node) OutGradient(output int) int { return (len(n.In)+len(n.Out))/2 + output }

// Result returns, in a backward step, the elements of one of the operator's outputs.
func Result[T Elem](f *Frame, output int) []T { return In[T](f, len(f.state.Out)+output) }

// OutGradient returns, in a backward step, the gradient of one of the operator's outputs, or nil if it is absent.
func OutGradient[T Elem](f *Frame, output int) []T {
	return In[T](f, (len(f.state.In)+len(f.state.Out))/2+output)
}

// Gradients returns, in a backward step, the output's gradient, and the input's to be written.
func (In1[Op, A, Y]) Gradients(f *Frame) (dy []Y, da []A) { return OutGradient[Y](f, 0), Out[A](f, 0) }

// Gradients returns, in a backward step, the output's gradient, and the inputs' to be written, nil if unwanted.
func (In2[Op, A, B, Y]) Gradients(f *Frame) (dy []Y, da []A, db []B) {
	return OutGradient[Y](f, 0), Out[A](f, 0), Out[B](f, 1)
}

// Gradients returns, in a backward step, the output's gradient, and the inputs' to be written, nil if unwanted.
func (In3[Op, A, B, C, Y]) Gradients(f *Frame) (dy []Y, da []A, db []B, dc []C) {
	return OutGradient[Y](f, 0), Out[A](f, 0), Out[B](f, 1), Out[C](f, 2)
}

// forwardView returns the operator that a kernel is written for. If op is a
// gradient, it also gives n the dims of the inputs that stand in it as vectors.
func forwardView(op operator.Operator, n *Node) operator.Operator {
	backward, ok := op.(operator.Backward)
	if !ok {
		return op
	}
	n.In = slices.Concat(backward.Forward(n.In), n.In[len(backward.Inputs):])
	for i, gradient := range n.Out {
		if gradient.Present() {
			n.In[i].DType = gradient.DType // it may have been widened
		}
	}
	return backward.Of
}
