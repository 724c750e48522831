package standard

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/attend"
	"github.com/tenon/tenon/tensor"
)

// attentionRules make an Attention of the products around a Softmax, and then move its neighbours into it.
func attentionRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("attention", rewrite.Fuse, fuseAttention),
		rewrite.On("attention reads in place", rewrite.Fuse, readHeadsInPlace),
		rewrite.On("attention with a past", rewrite.Fuse, absorbPast),
		rewrite.On("attention with a narrow mask", rewrite.Fuse, narrowMask),
		rewrite.On("heads joined again", rewrite.Fuse, cancelMoves),
		rewrite.On("FC between transposes", rewrite.Fuse, fcBetweenTransposes),
		rewrite.On("write to a cache", rewrite.Decompose, decomposeWriteCache),
		rewrite.On("decompose attention", rewrite.Decompose, decomposeAttention),
		rewrite.On("decompose attention with sinks", rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, op operator.SinkAttention) {
			decomposeAttention(e, n, operator.Attention(op))
		}),
	}
}

// attentionMatch is a formula that may become an Attention.
type attentionMatch struct {
	attend.Builder
	op    operator.Attention
	scale float64
	mask  *graph.Value
	// filler is the largest number in the mask that stands in place of a score, if the operator is replacing.
	filler float64

	product *graph.Node    // of q and k
	stages  []*graph.Value // the scores, from the product to the Softmax's input
	heads   int            // into which the first axis is split, if q has only three
}

func fuseAttention(e *rewrite.Editor, n *graph.Node, weigh operator.MatMul) {
	m := &attentionMatch{Builder: attend.Builder{Builder: e.Builder}}
	softmax := m.findSoftmax(n.In[0])
	if softmax == nil || weigh != (operator.MatMul{}) || !m.findProduct(softmax.In[0], maxChain/2) {
		return
	}
	q, k, v := m.operands(n.In[0], n.In[1])
	if q == nil {
		e.Decline("the batch axes of q, k and v may broadcast")
		return
	}
	for i, scores := range m.stages[1:] {
		if !m.apply(scores, m.stages[i], q, k) {
			e.Decline("%v does more to the scores than scale or mask them", scores.Producer)
			return
		}
	}
	if m.op.Replacing < 0 && !(m.filler <= float64(m.op.Replacing)) || isExtremeFactor(m.scale) {
		e.Decline("the scores are scaled too far")
		return
	}
	m.op.Scale = float32(m.scale)
	y := e.Apply(m.op, q, k, v, m.mask)
	if n.Out[0].Rank() == 3 {
		y = e.Apply(operator.Squeeze{}, m.Reshape(y, 1, -1, 0, 0), e.IntVector(0))
	}
	if y.Rank() == n.Out[0].Rank() {
		// The old dims went through a broadcast with the mask, which may have hidden them.
		shape := y.Shape
		e.Replace(n.Out[0], y)
		y.Shape = shape
	}
}

var (
	guardedWeights = rewrite.Var()
	nanGuard       = rewrite.Op[operator.Where](rewrite.Op[operator.IsNaN](guardedWeights), rewrite.Near(0), guardedWeights)
)

// findSoftmax returns the Softmax over the last axis that makes weights, and nothing else.
func (m *attentionMatch) findSoftmax(weights *graph.Value) *graph.Node {
	m.op.MaskedIsNaN = true
	for readers := 1; weights.Producer != nil && weights.Rank() >= 3 && !weights.IsOutput() && len(weights.Readers()) == readers; {
		n := weights.Producer
		if op, ok := n.Op.(operator.Softmax); ok && (op.Axis == -1 || op.Axis == weights.Rank()-1) {
			return n
		}
		if keepsMatrices(weights) {
			weights, readers = n.In[0], 1
		} else if guard := nanGuard.Match(weights); guard != nil {
			weights, readers = guard.Of(guardedWeights), 2
			m.op.MaskedIsNaN, m.op.ClearsNaN = false, true
		} else {
			break
		}
	}
	return nil
}

// keepsMatrices reports whether v comes from a change of precision, or from a reshape of its batch axes.
func keepsMatrices(v *graph.Value) bool {
	if n, _, ok := rewrite.MadeBy[operator.Cast](v); ok {
		return n.In[0].DType.IsFloat() && v.DType.IsFloat() && v.DType.Size() > 1
	}
	if !reshapes(v.Producer) {
		return false
	}
	from, to := v.Producer.In[0].Shape, v.Shape
	return len(from) >= 3 && len(to) >= 3 && from[len(from)-2:].Same(to[len(to)-2:])
}

// findProduct looks for a MatMul from which scores come by nodes that [attentionMatch.apply] may take.
func (m *attentionMatch) findProduct(scores *graph.Value, depth int) (found bool) {
	n := scores.Producer
	if n == nil || depth == 0 || scores.SoleReader() == nil || scores.Rank() < 3 {
		return false
	}
	switch n.Op.(type) {
	case operator.MatMul:
		m.product, found = n, scores.Rank() <= 4
	case operator.Add, operator.Mul, operator.Div, operator.Where, operator.Tanh:
		found = slices.ContainsFunc(n.In, func(v *graph.Value) bool { return m.findProduct(v, depth-1) })
	default:
		found = keepsMatrices(scores) && m.findProduct(n.In[0], depth-1)
	}
	if found {
		m.stages = append(m.stages, scores)
	}
	return found
}

// operands returns q, k and v with four axes, or nil.
func (m *attentionMatch) operands(weights, v *graph.Value) (_, _, _ *graph.Value) {
	op, q, k := m.product.Op.(operator.MatMul), m.product.In[0], m.product.In[1]
	rank := m.product.Out[0].Rank()
	if op.TransposeA || q.DType != v.DType || !q.DType.IsFloat() || !tensor.Float32.Holds(q.DType) ||
		slices.ContainsFunc([]*graph.Value{q, k, v, weights}, func(x *graph.Value) bool { return x.Rank() != rank }) ||
		rank == 4 && !weights.Shape[1].Same(q.Shape[1]) {
		return nil, nil, nil
	}
	if !q.Shape[0].Same(k.Shape[0]) || !k.Shape[:rank-2].Same(v.Shape[:rank-2]) || rank == 4 && !k.Shape[1].Is(1) && !k.Shape[1].Same(q.Shape[1]) {
		return nil, nil, nil
	}
	m.scale = float64(cmp.Or(op.Scale, 1))
	if !op.TransposeB {
		k = m.Apply(operator.Transpose{Perm: append([]int{0, 1}[:rank-2], rank-1, rank-2)}, k)
	}
	if rank == 4 {
		return q, k, v
	}
	m.heads = m.countHeads(q)
	return m.unfoldHeads(q), m.unfoldHeads(k), m.unfoldHeads(v)
}

// countHeads returns how many heads the first axis of q, which has three, holds for each item of the batch.
func (m *attentionMatch) countHeads(q *graph.Value) int {
	for _, scores := range m.stages {
		if heads, fixed := scores.Shape[1].Int(); scores.Rank() == 4 && fixed && heads > 0 && !reshapes(scores.Producer) {
			return heads
		}
	}
	if runs := trace(q, true).axes[0]; len(runs) > 0 {
		last := runs[len(runs)-1]
		if heads, fixed := last.count.Int(); fixed && heads > 0 && last.stride.Same(q.Shape[2]) {
			return heads
		}
	}
	return 1
}

func (m *attentionMatch) unfoldHeads(v *graph.Value) *graph.Value {
	return m.Reshape(m.Unsqueeze(v, 0), -1, m.heads, 0, 0)
}

// apply takes into m the node that makes scores from earlier ones, if it can.
func (m *attentionMatch) apply(scores, earlier, q, k *graph.Value) bool {
	n := scores.Producer
	switch n.Op.(type) {
	case operator.Mul, operator.Div:
		_, factor, ok := scaledValue(scores)
		m.scale, m.op.Softcap = m.scale*factor, m.op.Softcap*float32(factor)
		m.filler *= factor
		if m.mask != nil {
			m.mask = m.Apply(operator.Mul{}, m.mask, m.Scalar(q.DType, factor))
		}
		return ok && factor > 0
	case operator.Tanh:
		ok := m.mask == nil && m.op.Softcap == 0
		m.op.Softcap = 1
		return ok
	case operator.Add:
		term := m.asMask(n.In[1-slices.Index(n.In, earlier)], earlier, q, k)
		m.mask = m.Sum(m.mask, term)
		return term != nil && term.DType == q.DType
	case operator.Where:
		return m.applyWhere(scores, earlier, q, k)
	}
	return true
}

// applyWhere takes a Where that puts a negative constant in the place of some scores. Adding
// that would let a hidden score through, if it is NaN or huge, so the operator replaces them too.
func (m *attentionMatch) applyWhere(scores, earlier, q, k *graph.Value) bool {
	// Among other terms of the mask, only a filler this far down can be told from them.
	const absorbing = -1e30
	n := scores.Producer
	kept := slices.Index(n.In, earlier)
	if kept == 0 || scores.DType != q.DType {
		return false
	}
	filler, constant := n.In[3-kept].Float()
	if m.op.Replacing == 0 {
		m.filler = filler
	}
	m.filler, m.op.Replacing = max(m.filler, filler), absorbing
	if alone := m.mask == nil && scores == m.stages[len(m.stages)-1]; alone {
		m.op.Replacing = float32(filler)
	}
	choice := []*graph.Value{m.asMask(n.In[0], earlier, q, k), nil, nil}
	if !constant || !(filler <= -1 && filler <= float64(m.op.Replacing)) || choice[0] == nil {
		return false
	}
	choice[kept], choice[3-kept] = cmp.Or(m.mask, m.Scalar(q.DType, 0)), m.Scalar(q.DType, filler)
	m.mask = m.Apply(operator.Where{}, choice...)
	return true
}

// asMask returns term, which meets scores, in a form that broadcasts to [batch, heads, queries, keys], or nil.
func (m *attentionMatch) asMask(term, scores, q, k *graph.Value) *graph.Value {
	if rank := scores.Rank(); !term.Ranked() || term.Rank() > rank || rank > 5 || rank > 3 && !scores.Shape[rank-3].Same(q.Shape[1]) {
		return nil
	}
	if scores.Rank() == 5 && term.Rank() > 3 {
		term = m.maskOfWindows(term, scores, q)
		if term == nil {
			return nil
		}
	}
	if scores.Rank() == 3 && term.Rank() == 3 && !term.Shape[0].Is(1) {
		if m.heads == 0 || !term.Shape[0].Same(scores.Shape[0]) {
			return nil
		}
		term = m.unfoldHeads(term)
	}
	if !broadcastsInto(m.Graph, term.Shape, tensor.Shape{q.Shape[0], q.Shape[1], q.Shape[2], k.Shape[2]}) {
		return nil
	}
	return term
}

// maskOfWindows serves scores of [images, windows, heads, queries, keys], and a term that all images share.
func (m *attentionMatch) maskOfWindows(term, scores, q *graph.Value) *graph.Value {
	if term.Rank() == 5 && term.Shape[0].Is(1) {
		term = m.Apply(operator.Squeeze{}, term, m.IntVector(0))
	}
	if term.Rank() != 4 || !term.Shape[0].Same(scores.Shape[1]) {
		return nil
	}
	return m.Apply(operator.Gather{}, term, m.Apply(operator.Mod{}, m.Count(m.Dim(q, 0)), m.Dim(term, 0)))
}

// broadcastsInto reports whether from, which broadcasts with to, leaves it as it is. A named dim may
// turn out to be 1 and grow, which g must then assume not to happen; the fused operator refuses it.
func broadcastsInto(g *graph.Graph, from, to tensor.Shape) bool {
	return len(from) <= len(to) && slices.EqualFunc(from, to[len(to)-len(from):], func(a, b tensor.Dim) bool {
		return cannotWiden(a, b) || !b.Is(1) && g.AssumeNoWidening()
	})
}

// cannotWiden reports whether a and b, if they broadcast at all, are certain to give b.
func cannotWiden(a, b tensor.Dim) bool {
	return a.Is(1) || a.Same(b) || operator.Differ(b, tensor.Fixed(1))
}

// decomposeAttention also serves [operator.SinkAttention].
func decomposeAttention(e *rewrite.Editor, n *graph.Node, op operator.Attention) {
	if op.Appends {
		decomposeAppending(e, n, op)
		return
	}
	b := attend.Builder{Builder: e.Builder}
	s := b.Decompose(op, n.In...)
	softmax := func(scores *graph.Value) *graph.Value { return e.Apply(operator.Softmax{Axis: -1}, scores) }
	if !op.MaskedIsNaN && n.Input(operator.AttentionMask) != nil {
		softmax = b.Weights
	}
	weights := b.WithSinks(softmax, s.Masked, n.Input(operator.AttentionSinks))
	if op.ClearsNaN {
		weights = e.Apply(operator.Where{}, e.Apply(operator.IsNaN{}, weights), e.Scalar(weights.DType, 0), weights)
	}
	replaceOutputs(e, n, b.Weigh(weights, s.Values, n.In[0]), s.Keys, s.Values)
}

// attentionLike returns op as the kind of attention that n is.
func attentionLike(n *graph.Node, op operator.Attention) operator.Operator {
	if _, sinks := n.Op.(operator.SinkAttention); sinks {
		return operator.SinkAttention(op)
	}
	return op
}
