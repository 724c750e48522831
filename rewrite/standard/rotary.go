package standard

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/attend"
)

func rotaryRules() []rewrite.Rule {
	x, cos, sin, low, high := rewrite.Var(), rewrite.Var(), rewrite.Var(), rewrite.Var(), rewrite.Var()
	turned := rewrite.Op[operator.Concat](rewrite.Op[operator.Neg](high), low)
	formula := rewrite.Op[operator.Add](rewrite.Op[operator.Mul](x, cos), rewrite.Op[operator.Mul](turned, sin))
	return []rewrite.Rule{
		rewrite.Formula("rotary embedding", rewrite.Fuse, formula, func(e *rewrite.Editor, m *rewrite.Match) *graph.Value {
			if axis := m.Of(turned).Producer.Op.(operator.Concat).Axis; axis != -1 && axis != 3 ||
				!isHalf(m.Of(low), m.Of(x), 0) || !isHalf(m.Of(high), m.Of(x), 1) {
				return nil
			}
			return fuseRotary(e, m.Of(x), m.Of(cos), m.Of(sin))
		}),
		rewrite.On("rotary embedding reads in place", rewrite.Fuse, rotateInPlace),
		rewrite.On("decompose rotary embedding", rewrite.Decompose, decomposeRotary),
	}
}

// isHalf reports whether v is half 0 or 1 of the last axis of x, which has four.
func isHalf(v, x *graph.Value, which int) bool {
	c, ok := attend.CutOf(v)
	return ok && c.Source == x && x.Rank() == 4 && c.Axis == 3 && x.Shape[3].Is(2*c.Count) && c.First == which*c.Count
}

// fuseRotary serves an x whose heads come before its positions, or after them.
func fuseRotary(e *rewrite.Editor, x, cos, sin *graph.Value) *graph.Value {
	if cos.Rank() < 1 || !cos.Shape.Same(sin.Shape) || !cos.Shape[cos.Rank()-1].Same(x.Shape[3]) || !broadcastsInto(e.Graph, cos.Shape, x.Shape) {
		return nil
	}
	b := attend.Builder{Builder: e.Builder}
	for cos.Rank() < 4 && e.Err() == nil {
		cos, sin = b.Unsqueeze(cos, 0), b.Unsqueeze(sin, 0)
	}
	apply := func(op operator.RotaryEmbedding, x *graph.Value, headAxis int) *graph.Value {
		return e.Apply(op, x, e.Apply(operator.Squeeze{}, cos, e.IntVector(headAxis)), e.Apply(operator.Squeeze{}, sin, e.IntVector(headAxis)))
	}
	switch heads, _ := x.Shape[2].Int(); {
	case e.Err() != nil:
	case cos.Shape[1].Is(1):
		return apply(operator.RotaryEmbedding{}, x, 1)
	case cos.Shape[2].Is(1) && heads > 0:
		return b.Reshape(apply(operator.RotaryEmbedding{Heads: heads}, b.Reshape(x, 0, 0, -1), 2), 0, 0, heads, -1)
	}
	return nil
}

// rotateInPlace moves the transpose that splits heads past the rotation, to where attention absorbs it.
func rotateInPlace(e *rewrite.Editor, n *graph.Node, op operator.RotaryEmbedding) {
	if found := sourceOfHeads(e, n.In[0], false); found.value != nil && found.value.Rank() == 3 && found.repeats == 1 {
		op.Heads = found.heads
		e.Replace(n.Out[0], attend.Builder{Builder: e.Builder}.SplitHeads(e.Apply(op, found.value, n.In[1], n.In[2]), op.Heads))
	}
}

func decomposeRotary(e *rewrite.Editor, n *graph.Node, op operator.RotaryEmbedding) {
	b := attend.Builder{Builder: e.Builder}
	x := b.SplitHeads(n.In[0], op.Heads)
	size, sized := headSize(x, 0)
	turned := cmp.Or(op.Size, size)
	if !sized && op.Size == 0 {
		e.Failf("the input is %v, want a known head size", n.In[0].Info)
		return
	}
	// Each pair gets an axis of its own. Angles that a pair shares have 1 along it.
	pairs, axis := func(count int) []int { return []int{0, 0, 0, count, turned / 2} }, 3
	if op.Interleaved {
		pairs, axis = func(count int) []int { return []int{0, 0, 0, turned / 2, count} }, 4
	}
	angles := func(v *graph.Value) *graph.Value { return b.Reshape(b.Unsqueeze(v, 1), pairs(-1)...) }
	paired := b.Reshape(b.Slice(x, 3, 0, turned), pairs(2)...)
	swapped := e.Apply(operator.Concat{Axis: axis}, e.Apply(operator.Neg{}, b.Slice(paired, axis, 1, 2)), b.Slice(paired, axis, 0, 1))
	y := b.Sum(e.Apply(operator.Mul{}, paired, angles(n.In[1])), e.Apply(operator.Mul{}, swapped, angles(n.In[2])))
	y = e.Apply(operator.Concat{Axis: 3}, b.Reshape(y, 0, 0, 0, turned), b.Slice(x, 3, turned, math.MaxInt))
	if n.In[0].Rank() == 3 {
		y = b.JoinHeads(y)
	}
	e.Replace(n.Out[0], y)
}
