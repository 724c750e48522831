package gradient

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// nodeGradient is a node whose gradients are being added.
type nodeGradient struct {
	*graph.Builder
	node   *graph.Node
	dy     []*graph.Value
	wanted func(input int) bool
}

type values = []*graph.Value

// decompositionOf returns what builds n's gradients from forward operators, or nil. Operators that
// only move elements are best served so: every backend has their kernels, and rewrites merge them.
func decompositionOf(n *graph.Node) func(s *nodeGradient) values {
	switch op := n.Op.(type) {
	case operator.Identity:
		return func(s *nodeGradient) values { return s.dy }
	case operator.Reshape, operator.Flatten, operator.Squeeze, operator.Unsqueeze:
		return func(s *nodeGradient) values { return values{s.like(n.In[0], s.dy[0])} }
	case operator.Cast:
		return func(s *nodeGradient) values { return values{s.Cast(s.dy[0], n.In[0].DType)} }
	case operator.Transpose:
		return by(op.Inverse())
	case operator.SpaceToDepth:
		return by(operator.DepthToSpace{Block: op.Block})
	case operator.CumSum:
		return by(operator.CumSum{Exclusive: op.Exclusive, Reverse: !op.Reverse})
	case operator.Trilu, operator.ReverseSequence:
		return by(op)
	case operator.Add:
		return (*nodeGradient).add
	case operator.Where:
		return (*nodeGradient).where
	case operator.Concat:
		return func(s *nodeGradient) values { return s.concat(op.Axis) }
	case operator.Split:
		return func(s *nodeGradient) values { return s.split(op.Axis) }
	case operator.Pad:
		return func(s *nodeGradient) values { return s.pad(op) }
	case operator.GatherElements:
		return func(s *nodeGradient) values { return s.scatter(op.Axis, n.In[1]) }
	case operator.TopK:
		return func(s *nodeGradient) values { return s.scatter(op.Axis, n.Out[1]) }
	case operator.DepthToSpace, operator.GatherND:
		return (*nodeGradient).byPlaces
	case operator.Resize:
		return resizeDecomposition(n, op)
	case operator.ScatterElements:
		return scatterDecomposition(op, op.Mode, operator.GatherElements{Axis: op.Axis})
	case operator.ScatterND:
		return scatterDecomposition(op, op.Mode, operator.GatherND{})
	}
	return nil
}

// by decomposes a gradient into an operator that takes the node's further inputs.
func by(op operator.Operator) func(*nodeGradient) values {
	return func(s *nodeGradient) values { return values{s.moved(op, s.dy[0])} }
}

func (s *nodeGradient) moved(op operator.Operator, x *graph.Value) *graph.Value {
	return s.Apply(op, slices.Concat(values{x}, s.node.In[1:])...)
}

// like returns the elements of v with the dims of x.
func (s *nodeGradient) like(x, v *graph.Value) *graph.Value {
	return s.Apply(operator.Reshape{AllowZero: true}, v, s.Dims(x))
}

func (s *nodeGradient) zerosLike(x *graph.Value) *graph.Value {
	return s.Apply(operator.Expand{}, s.Scalar(x.DType, 0), s.Dims(x))
}

// undo returns the gradient of the first input of an operator that gave something like dy.
func (s *nodeGradient) undo(op operator.Operator, dy *graph.Value, in ...*graph.Value) *graph.Value {
	return s.Backward(&graph.Node{Op: op, In: in, Out: values{dy}}, values{dy}, func(i int) bool { return i == 0 })[0]
}

// broadcastTo reports whether input i may have fewer elements than the output.
func (s *nodeGradient) broadcastTo(i int) bool {
	x, y := s.node.In[i], s.node.Out[0]
	return !x.Ranked() || !y.Ranked() || !x.Shape.Same(y.Shape)
}

func (s *nodeGradient) add() values {
	terms := values{s.dy[0], s.dy[0]}
	summed := func(i int) bool { return s.wanted(i) && s.broadcastTo(i) }
	if summed(0) || summed(1) {
		for i, sum := range s.Backward(s.node, s.dy, summed) {
			if sum != nil {
				terms[i] = sum
			}
		}
	}
	return terms
}

func (s *nodeGradient) where() values {
	terms := make(values, 3)
	for i := 1; i < len(terms); i++ {
		if !s.wanted(i) {
			continue
		}
		zero := s.Scalar(s.dy[0].DType, 0)
		in := values{s.node.In[0], zero, zero}
		in[i] = s.dy[0]
		terms[i] = s.Apply(operator.Where{}, in...)
		if s.broadcastTo(i) {
			terms[i] = s.undo(operator.Expand{}, terms[i], s.node.In[i], s.Dims(s.node.Out[0]))
		}
	}
	return terms
}

func (s *nodeGradient) concat(axis int) values {
	terms, axes, start := make(values, len(s.node.In)), s.IntVector(axis), s.IntVector(0)
	for i, part := range s.node.In {
		end := s.Apply(operator.Add{}, start, s.Apply(operator.Gather{}, s.Dims(part), axes))
		if s.wanted(i) {
			terms[i] = s.Apply(operator.Slice{}, s.dy[0], start, end, axes)
		}
		start = end
	}
	return terms
}

func (s *nodeGradient) split(axis int) values {
	for o, part := range s.node.Out {
		if s.dy[o] == nil {
			s.dy[o] = s.zerosLike(part)
		}
	}
	return values{s.Apply(operator.Concat{Axis: axis}, s.dy...)}
}

func (s *nodeGradient) pad(op operator.Pad) values {
	if op.Mode != operator.PadConstant {
		return slices.Concat(values{s.byPlaces()[0], nil}, s.padValue(nil))
	}
	undone := s.Apply(op, s.dy[0], s.Apply(operator.Neg{}, s.node.In[1]), nil, s.node.Input(3))
	return slices.Concat(values{undone, nil}, s.padValue(undone))
}

// padValue gives a Pad's value the gradient that the input does not take, unless the mode leaves it unread.
func (s *nodeGradient) padValue(taken *graph.Value) values {
	switch {
	case !s.wanted(2):
		return nil
	case taken == nil:
		return values{s.zerosLike(s.node.In[2])}
	}
	rest := s.Apply(operator.Sub{}, s.Apply(operator.ReduceSum{}, s.dy[0]), s.Apply(operator.ReduceSum{}, taken))
	return values{s.like(s.node.In[2], rest)}
}

func (s *nodeGradient) scatter(axis int, indices *graph.Value) values {
	return values{s.Apply(operator.ScatterElements{Axis: axis, Mode: operator.ScatterAdd}, s.zerosLike(s.node.In[0]), indices, s.dy[0])}
}

// scatterDecomposition takes indices to be distinct where updates replace, as ONNX asks.
func scatterDecomposition(scatter operator.Operator, mode operator.ScatterMode, gather operator.Operator) func(*nodeGradient) values {
	if mode != operator.ScatterReplace && mode != operator.ScatterAdd {
		return nil
	}
	return func(s *nodeGradient) values {
		terms, indices := values{s.dy[0], nil, nil}, s.node.In[1]
		if s.wanted(0) && mode == operator.ScatterReplace {
			terms[0] = s.Apply(scatter, s.dy[0], indices, s.zerosLike(s.node.In[2]))
		}
		if s.wanted(2) {
			terms[2] = s.Apply(gather, s.dy[0], indices)
		}
		return terms
	}
}

// count returns the numbers from 0 up to an int64 scalar.
func (s *nodeGradient) count(limit *graph.Value) *graph.Value {
	return s.Apply(operator.Range{}, s.Scalar(tensor.Int64, 0), limit, s.Scalar(tensor.Int64, 1))
}

// byPlaces serves an operator that copies elements: applied to their places, it becomes a Gather.
func (s *nodeGradient) byPlaces() values {
	x := s.node.In[0]
	flat := s.Apply(operator.Reshape{}, x, s.IntVector(-1))
	places := s.like(x, s.count(s.Apply(operator.Squeeze{}, s.Dims(flat))))
	if pad, ok := s.node.Op.(operator.Pad); ok {
		places = s.Apply(pad, places, s.node.In[1], nil, s.node.Input(3))
	} else {
		places = s.moved(s.node.Op, places)
	}
	return values{s.like(x, s.undo(operator.Gather{}, s.dy[0], flat, places))}
}
