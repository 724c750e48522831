package standard

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/attend"
	"github.com/tenon/tenon/tensor"
)

// readHeadsInPlace lets attention read q, k and v where they were made, from
// before they were scaled, transposed and repeated for grouped heads.
func readHeadsInPlace(e *rewrite.Editor, n *graph.Node, op operator.Attention) {
	size, sized := headSize(n.In[0], op.Heads)
	if !sized || !tensor.Float32.Holds(n.In[0].DType) {
		return
	}
	in, sharesKV := slices.Clone(n.In), n.Input(operator.AttentionPastKey) != nil || n.Out[1].Used() || n.Out[2].Used()
	scale := cmp.Or(float64(op.Scale), 1/math.Sqrt(float64(size)))
	var found [3]headSource
	for i := range found {
		found[i] = sourceOfHeads(e, in[i], i == 0 || i == 1 && !sharesKV)
	}
	if found[0].repeats > 1 {
		found[0] = headSource{}
	}
	if k, v := max(found[1].repeats, 1), max(found[2].repeats, 1); k != v || k > 1 && sharesKV {
		found[1], found[2] = headSource{}, headSource{}
	}
	for i, heads := range []*int{&op.Heads, &op.KVHeads, &op.KVHeads} {
		if found[i].value != nil {
			in[i], *heads, scale = found[i].value, found[i].heads, scale*found[i].factor
		}
	}
	if slices.Equal(in, n.In) {
		return
	}
	op.Scale = float32(scale)
	out := slices.Clone(e.Add(op, in...).Out)
	if n.In[0].Rank() == 4 {
		out[0] = attend.Builder{Builder: e.Builder}.SplitHeads(out[0], op.Heads)
	}
	replaceOutputs(e, n, out...)
}

func headSize(v *graph.Value, heads int) (int, bool) {
	if v.Rank() != 4 && (v.Rank() != 3 || heads <= 0) { // beside an input of unknown rank, nothing has checked it
		return 0, false
	}
	size, fixed := v.Shape[v.Rank()-1].Int()
	if v.Rank() == 3 {
		size /= heads
	}
	return size, fixed && size > 0
}

// headSource is an earlier value that holds the same heads as one of rank 4.
type headSource struct {
	value          *graph.Value // laid out as attention's inputs are; nil if there is none
	heads, repeats int
	factor         float64
}

func sourceOfHeads(e *rewrite.Editor, v *graph.Value, scaled bool) headSource {
	if v.Rank() != 4 {
		return headSource{}
	}
	s := trace(v, scaled)
	heads, fixed := v.Shape[1].Int()
	found := headSource{heads: heads, repeats: 1, factor: s.factor}
	if s.source == v || !fixed {
		return headSource{}
	}
	if runs := s.axes[1]; len(runs) > 0 && runs[len(runs)-1].stride.Is(0) {
		found.repeats, _ = runs[len(runs)-1].count.Int()
		found.heads /= max(found.repeats, 1)
		s.axes[1] = runs[:len(runs)-1]
	}
	shape := tensor.Shape{v.Shape[0], tensor.Fixed(found.heads), v.Shape[2], v.Shape[3]}
	found.value = sideBySide(e, s, shape)
	if found.value == nil && s.whole() && (s.source.Rank() == 4 || found.repeats > 1) {
		found.value = reshapeByConstants(e, s.source, shape)
		if found.value != s.source && found.repeats == 1 && found.factor == 1 {
			found.value = nil // it would only be built anew
		}
	}
	if found.value == nil {
		return headSource{}
	}
	return found
}

// sideBySide returns the heads that s describes as [batch, sequence, heads*size],
// if they lie side by side in rows of its source, or else nil.
func sideBySide(e *rewrite.Editor, s strided, shape tensor.Shape) *graph.Value {
	batch, length := shape[0], shape[2]
	columns := strided{axes: [][]run{s.axes[1], s.axes[3]}}.runs()
	rowSize, _ := exactQuotient(s.source.Shape.Size(), batch.Mul(length))
	width, _ := rowSize.Int()
	first, fixed := s.offset.Int()
	count, _ := shape[1].Mul(shape[3]).Int()
	if len(columns) != 1 || !columns[0].stride.Is(1) || !fixed || count == 0 || first+count > width {
		return nil
	}
	inOrder := func(outer, inner []run) bool {
		return strided{source: s.source, axes: [][]run{outer, inner, {{rowSize, tensor.Fixed(1)}}}}.whole()
	}
	var rows *graph.Value
	if inOrder(s.axes[0], s.axes[2]) {
		rows = reshapeByConstants(e, s.source, tensor.Shape{batch, length, rowSize})
	} else if inOrder(s.axes[2], s.axes[0]) {
		rows = reshapeByConstants(e, s.source, tensor.Shape{length, batch, rowSize})
		if rows != nil {
			rows = e.Apply(operator.Transpose{Perm: []int{1, 0, 2}}, rows)
		}
	}
	if rows == nil || count == width {
		return rows
	}
	return attend.Builder{Builder: e.Builder}.Slice(rows, 2, first, first+count)
}

// absorbPast lets attention extend the cache itself, which then is read only once.
func absorbPast(e *rewrite.Editor, n *graph.Node, op operator.Attention) {
	if op.Causal || n.Input(operator.AttentionPastKey) != nil {
		return
	}
	var past, fresh [2]*graph.Value
	for i, present := range n.In[1:3] {
		concat, join, ok := rewrite.MadeBy[operator.Concat](present)
		if !ok || len(concat.In) != 2 || present.Rank() != 4 || join.Axis != 2 && join.Axis != -2 || len(present.Readers()) != 1 {
			return
		}
		past[i], fresh[i] = concat.In[0], concat.In[1]
		if p, f := past[i].Shape, fresh[i].Shape; len(p) != 4 || len(f) != 4 || !p[1].Same(f[1]) || !p[3].Same(f[3]) {
			return
		}
	}
	if fresh[0].Shape[2].Same(fresh[1].Shape[2]) {
		keys, values := n.In[1], n.In[2]
		fused := e.Add(op, n.In[0], fresh[0], fresh[1], n.Input(operator.AttentionMask), past[0], past[1])
		replaceOutputs(e, n, fused.Out...)
		e.Replace(keys, fused.Out[1])
		e.Replace(values, fused.Out[2])
	}
}

// narrowMask spares a mask from being spread over axes along which attention broadcasts it anyway.
func narrowMask(e *rewrite.Editor, n *graph.Node, op operator.Attention) {
	if mask := n.Input(operator.AttentionMask); mask != nil {
		in := slices.Clone(n.In)
		in[operator.AttentionMask] = beforeBroadcast(e, mask, maxChain/2)
		if in[operator.AttentionMask] != mask && !hidesWidening(n.In[0], mask, in[operator.AttentionMask]) {
			replaceOutputs(e, n, e.Add(op, in...).Out...)
		}
	}
}

// hidesWidening reports whether a mask may have more batches or queries than q, where its narrow form does not.
// Attention would then no longer refuse it.
func hidesWidening(q, mask, narrow *graph.Value) bool {
	if q.Rank() < 3 || !mask.Ranked() || !narrow.Ranked() {
		return true
	}
	heads := tensor.Fixed(2) // any number: if q has three axes, the mask was checked against it
	if q.Rank() == 4 {
		heads = q.Shape[1]
	}
	fromEnd := func(v *graph.Value, i int) tensor.Dim {
		if i > v.Rank() {
			return tensor.Fixed(1)
		}
		return v.Shape[v.Rank()-i]
	}
	for i, d := range []tensor.Dim{fromEnd(q, 2), heads, q.Shape[0]} {
		if wide := fromEnd(mask, 2+i); !cannotWiden(wide, d) && !wide.Same(fromEnd(narrow, 2+i)) {
			return true
		}
	}
	return false
}

// beforeBroadcast returns a value that broadcasts to v: v itself, unless a smaller one is found.
func beforeBroadcast(e *rewrite.Editor, v *graph.Value, depth int) *graph.Value {
	n := v.Producer
	if n == nil || depth == 0 || operator.IsRandom(n.Op) {
		return v
	}
	switch n.Op.(type) {
	case operator.Expand:
		return beforeBroadcast(e, n.In[0], depth-1)
	case operator.And:
		if i := slices.IndexFunc(n.In, alwaysTrue); i >= 0 {
			return beforeBroadcast(e, n.In[1-i], depth-1)
		}
	case operator.Where, operator.Cast, operator.Not, operator.Or, operator.Add, operator.Sub, operator.Mul, operator.Equal:
	default:
		return v
	}
	in := lists.Map(n.In, func(operand *graph.Value) *graph.Value { return beforeBroadcast(e, operand, depth-1) })
	if slices.Equal(in, n.In) {
		return v
	}
	return e.Apply(n.Op, in...)
}

// alwaysTrue recognises the test "position >= 0", by which exporters write a mask that hides nothing.
func alwaysTrue(v *graph.Value) bool {
	if value, ok := v.Float(); ok {
		return value != 0
	}
	if both, _, ok := rewrite.MadeBy[operator.And](v); ok {
		return alwaysTrue(both.In[0]) && alwaysTrue(both.In[1])
	}
	test, _, ok := rewrite.MadeBy[operator.GreaterOrEqual](v)
	if !ok || !test.In[0].Ranked() {
		return false
	}
	count, _, ok := rewrite.MadeBy[operator.Range](trace(test.In[0], false).source)
	if !ok {
		return false
	}
	bound, knowsBound := test.In[1].Float()
	start, knowsStart := count.In[0].Float()
	step, _ := count.In[2].Float()
	return knowsBound && knowsStart && start >= bound && step > 0
}

// cancelMoves removes a chain of reshapes and transposes that leaves attention's result in its order.
func cancelMoves(e *rewrite.Editor, n *graph.Node, _ operator.Reshape) {
	y, source, transposes := n.Out[0], n.In[0], false
	for movesElements(source.Producer) {
		source, transposes = source.Producer.In[0], transposes || !reshapes(source.Producer)
	}
	if _, _, ok := rewrite.MadeBy[operator.Attention](source); !ok || !transposes || !y.Ranked() {
		return
	}
	if s := trace(y, false); s.source == source && s.whole() {
		if v := reshapeByConstants(e, source, y.Shape); v != nil {
			e.Replace(y, v)
		}
	}
}

// fcBetweenTransposes removes a change in the order of an FC's rows that is undone
// after it, as around a layer that wants the sequence before the batch.
func fcBetweenTransposes(e *rewrite.Editor, n *graph.Node, undo operator.Transpose) {
	y, last := n.In[0], len(undo.Perm)-1
	if reshapes(y.Producer) && y.SoleReader() != nil {
		y = y.Producer.In[0]
	}
	fc, op, ok := rewrite.SolelyMadeBy[operator.FC](y)
	if !ok || fc.Input(operator.LayerResidual) != nil || op.Flatten || !y.Ranked() || last < 0 || undo.Perm[last] != last ||
		n.In[0].Rank() != last+1 || !n.In[0].Shape[last].Same(y.Shape[y.Rank()-1]) {
		return
	}
	depth := fc.In[0].Shape[y.Rank()-1]
	s, ok := trace(fc.In[0], false).reshaped(append(slices.Clone(n.In[0].Shape[:last]), depth))
	s, _ = s.transposed(undo.Perm)
	if !ok || !s.whole() {
		return
	}
	if x := reshapeByConstants(e, s.source, append(slices.Clone(n.Out[0].Shape[:last]), depth)); x != nil {
		e.Replace(n.Out[0], e.Apply(op, x, fc.In[1], fc.Input(2)))
	}
}
