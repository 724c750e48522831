package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/attend"
	"github.com/tenon/tenon/tensor"
)

// strided says where each element of a value lies in an earlier one. It sums up a chain
// of reshapes, transposes and slices, so that a rule need not know how an exporter wrote it.
type strided struct {
	source *graph.Value
	offset tensor.Dim
	axes   [][]run // outermost first; an axis of dim 1 has none
	factor float64 // multiplies the elements
}

// run is count positions that lie stride elements apart.
type run struct{ count, stride tensor.Dim }

// maxChain bounds the nodes that are followed back from a value.
const maxChain = 16

// dense describes v, which must have a rank, in terms of itself.
func dense(v *graph.Value) strided {
	s, stride := strided{source: v, axes: make([][]run, v.Rank()), factor: 1}, tensor.Fixed(1)
	for i, d := range slices.Backward(v.Shape) {
		if !d.Is(1) {
			s.axes[i] = []run{{d, stride}}
		}
		stride = stride.Mul(d)
	}
	return s
}

// trace follows v, which must have a rank, back through the nodes that only move
// elements and, if scaled, those that multiply them by a constant.
func trace(v *graph.Value, scaled bool) strided { return traceBack(v, scaled, maxChain) }

func traceBack(v *graph.Value, scaled bool, depth int) strided {
	if x, factor, ok := scaledValue(v); ok && scaled && depth > 0 {
		s := traceBack(x, scaled, depth-1)
		s.factor *= factor
		return s
	}
	if depth > 0 && movesElements(v.Producer) && v.Producer.In[0].Ranked() {
		if s, ok := traceBack(v.Producer.In[0], scaled, depth-1).through(v); ok {
			return s
		}
		if s, ok := dense(v.Producer.In[0]).through(v); ok {
			return s
		}
	}
	return dense(v)
}

// scaledValue reports whether v is x times a constant of moderate size.
func scaledValue(v *graph.Value) (x *graph.Value, factor float64, ok bool) {
	if n, _, isDiv := rewrite.MadeBy[operator.Div](v); isDiv {
		factor, ok = n.In[1].Float()
		x, factor = n.In[0], 1/factor
	} else if n, _, isMul := rewrite.MadeBy[operator.Mul](v); isMul {
		x = n.In[0]
		factor, ok = n.In[1].Float()
		if !ok {
			x = n.In[1]
			factor, ok = n.In[0].Float()
		}
	}
	return x, factor, ok && v.DType.IsFloat() && x.DType == v.DType && x.Rank() == v.Rank() && !isExtremeFactor(factor)
}

func reshapes(n *graph.Node) bool {
	if n != nil {
		switch n.Op.(type) {
		case operator.Reshape, operator.Flatten, operator.Squeeze, operator.Unsqueeze:
			return true
		}
	}
	return false
}

func movesElements(n *graph.Node) bool {
	if n != nil {
		switch n.Op.(type) {
		case operator.Transpose, operator.Slice, operator.Split, operator.Gather, operator.Expand:
			return true
		}
	}
	return reshapes(n)
}

// through describes v, given that s describes the first input of its producer.
func (s strided) through(v *graph.Value) (strided, bool) {
	n := v.Producer
	switch op := n.Op.(type) {
	case operator.Transpose:
		return s.transposed(op.Perm)
	case operator.Expand:
		return s.expanded(n.In[0].Shape, v.Shape)
	case operator.Slice, operator.Split:
		c, ok := attend.CutOf(v)
		if !ok {
			return s, false
		}
		return s.cut(c)
	case operator.Gather:
		axis, err := n.In[0].Axis(op.Axis)
		index, _ := n.In[1].Ints()
		if err != nil || len(index) != 1 {
			return s, false
		}
		if size, _ := n.In[0].Shape[axis].Int(); index[0] < 0 || index[0] >= size {
			return s, false
		}
		var ok bool
		s, ok = s.cut(attend.Cut{Axis: axis, First: index[0], Count: 1})
		if !ok {
			return s, false
		}
	}
	return s.reshaped(v.Shape)
}

func (s strided) transposed(perm []int) (strided, bool) {
	if len(perm) != len(s.axes) {
		return s, false
	}
	axes := make([][]run, len(perm))
	for i, from := range perm {
		axes[i] = s.axes[(from+len(perm))%len(perm)]
	}
	s.axes = axes
	return s, true
}

func (s strided) expanded(from, to tensor.Shape) (strided, bool) {
	added := len(to) - len(from)
	s.axes = append(make([][]run, added), s.axes...)
	for i, d := range to {
		switch {
		case d.Is(1) || i >= added && d.Same(from[i-added]):
		case len(s.axes[i]) == 0:
			s.axes[i] = []run{{count: d}}
		default:
			return s, false
		}
	}
	return s, true
}

func (s strided) cut(c attend.Cut) (strided, bool) {
	runs := s.axes[c.Axis]
	if len(runs) != 1 {
		return s, false
	}
	s.offset = s.offset.Add(runs[0].stride.Mul(tensor.Fixed(c.First)))
	s.axes = slices.Clone(s.axes)
	s.axes[c.Axis] = nil
	if c.Count != 1 {
		s.axes[c.Axis] = []run{{tensor.Fixed(c.Count), runs[0].stride}}
	}
	return s, true
}

// runs returns the runs of all axes, with those that continue each other joined.
func (s strided) runs() (joined []run) {
	for _, axis := range s.axes {
		for _, r := range axis {
			if last := len(joined) - 1; last >= 0 && joined[last].stride.Same(r.count.Mul(r.stride)) {
				joined[last] = run{joined[last].count.Mul(r.count), r.stride}
			} else {
				joined = append(joined, r)
			}
		}
	}
	return joined
}

func (s strided) reshaped(shape tensor.Shape) (strided, bool) {
	runs := s.runs()
	s.axes = make([][]run, len(shape))
	for i, wanted := range shape {
		for !wanted.Is(1) {
			if len(runs) == 0 {
				return s, false
			}
			r := runs[0]
			if rest, ok := exactQuotient(wanted, r.count); ok {
				runs, wanted = runs[1:], rest
			} else if rest, ok := exactQuotient(r.count, wanted); ok {
				runs[0].count = rest
				r, wanted = run{wanted, r.stride.Mul(rest)}, tensor.Fixed(1)
			} else {
				return s, false
			}
			s.axes[i] = append(s.axes[i], r)
		}
	}
	return s, len(runs) == 0
}

func exactQuotient(a, b tensor.Dim) (tensor.Dim, bool) {
	q := a.Div(b)
	return q, q.Mul(b).Same(a)
}

// whole reports whether s has all the elements of its source, in their order.
func (s strided) whole() bool {
	runs := s.runs()
	return s.offset.Is(0) && len(runs) == 1 && runs[0].stride.Is(1) && runs[0].count.Same(s.source.Shape.Size())
}

// reshapeByConstants gives v the dims of shape, or returns nil if constants cannot say them.
func reshapeByConstants(e *rewrite.Editor, v *graph.Value, shape tensor.Shape) *graph.Value {
	if v.Shape.Same(shape) {
		return v
	}
	if target := constantTarget(v.Shape, shape); target != nil {
		return e.Apply(operator.Reshape{}, v, e.IntVector(target...))
	}
	return nil
}

// constantTarget returns the numbers by which a Reshape turns from into shape, or nil if there are none.
func constantTarget(from, shape tensor.Shape) []int {
	target := make([]int, len(shape))
	for i, d := range shape {
		switch size, fixed := d.Int(); {
		case fixed && size > 0:
			target[i] = size
		case i < len(from) && d.Same(from[i]):
		case slices.Contains(target, -1):
			return nil
		default:
			target[i] = -1
		}
	}
	return target
}
