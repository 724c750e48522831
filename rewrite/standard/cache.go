package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/attend"
)

// The positions of the cache among Attention's inputs and outputs.
const firstPast, firstPresent = 4, 1

var (
	toSequenceFirst   = operator.Transpose{Perm: []int{2, 0, 1, 3}}
	fromSequenceFirst = operator.Transpose{Perm: []int{1, 2, 0, 3}}
)

// AppendInPlace finds each [operator.Attention] and [operator.WriteCache] whose past
// is inputs of g and whose present is the outputs that feed them, and makes it append.
// feeds has an input's index by its output's. The axis of the sequence is returned for each output that
// changed; those and their inputs are now [sequence, batch, heads, size].
func AppendInPlace(g *graph.Graph, feeds map[int]int) (axes map[int]int) {
	a := appender{Builder: &graph.Builder{Graph: g}, feeds: feeds, axes: map[int]int{}, reordered: map[*graph.Value]*graph.Value{}}
	for _, n := range g.Nodes() {
		a.Name, a.Origin = n.Name, n.Source()
		switch op := n.Op.(type) {
		case operator.Attention:
			if !op.Appends {
				op.Appends = true
				a.makeAppend(n, op, firstPast, firstPresent)
			}
		case operator.WriteCache:
			// A write may land inside the past, whose elements another reader would then find changed.
			if !op.Appends && !slices.ContainsFunc(dataReaders(n.In[0]), func(reader *graph.Node) bool { return reader != n }) {
				op.Appends = true
				a.makeAppend(n, op, 0, 0)
			}
		}
	}
	for _, n := range g.Nodes() {
		a.Name, a.Origin = n.Name, n.Source()
		switch op := n.Op.(type) {
		case operator.Attention:
			a.attendInPlace(n, op)
		case operator.SinkAttention:
			a.attendInPlace(n, operator.Attention(op))
		case operator.Shape:
			a.measureInPlace(n)
		}
	}
	a.Prune()
	return a.axes
}

func dataReaders(v *graph.Value) []*graph.Node {
	return slices.DeleteFunc(slices.Clone(v.Readers()), func(n *graph.Node) bool {
		_, measures := n.Op.(operator.Shape)
		return measures
	})
}

// appender turns caches so that their sequence comes first.
type appender struct {
	*graph.Builder
	feeds     map[int]int
	axes      map[int]int
	reordered map[*graph.Value]*graph.Value // each cache, by the transpose that gives it as the model has it
}

// makeAppend replaces n with op, if its outputs from present on feed its inputs from past on.
func (a *appender) makeAppend(n *graph.Node, op operator.Operator, past, present int) {
	g, in := a.Graph, slices.Clone(n.In)
	var outputs []int
	for i, v := range n.Out[present:] {
		output := slices.Index(g.Outputs, v)
		input, fed := a.feeds[output]
		old := n.Input(past + i)
		if !fed || g.Inputs[input] != old || old.Rank() != 4 || slices.Contains(g.Outputs, old) {
			return
		}
		s := old.Shape
		in[past+i] = &graph.Value{Name: old.Name, Info: operator.Tensor(old.DType, s[2], s[0], s[1], s[3])}
		outputs = append(outputs, output)
	}
	pasts, appending := slices.Clone(n.In[past:]), a.Add(op, in...)
	if a.Err() != nil {
		return
	}
	for i, v := range n.Out[:present] {
		g.Replace(v, appending.Out[i])
	}
	for i, output := range outputs {
		g.Inputs[a.feeds[output]] = in[past+i]
		a.axes[output] = toSequenceFirst.Perm[0]
		g.SetOutput(output, appending.Out[present+i])
		a.reorder(n.Out[present+i], appending.Out[present+i])
		a.reorder(pasts[i], in[past+i])
	}
}

func (a *appender) reorder(old, cache *graph.Value) {
	turned := a.Apply(fromSequenceFirst, cache)
	a.reordered[turned] = cache
	a.Graph.Replace(old, turned)
}

// attendInPlace lets attention to whole caches take them as its past, with no fresh keys.
func (a *appender) attendInPlace(n *graph.Node, op operator.Attention) {
	keys, values := a.reordered[n.In[1]], a.reordered[n.In[2]]
	if keys == nil || values == nil || op.Causal || n.Input(firstPast) != nil {
		return
	}
	none := func(cache *graph.Value) *graph.Value {
		return a.Apply(fromSequenceFirst, attend.Builder{Builder: a.Builder}.Slice(cache, 0, 0, 0))
	}
	op.Appends = true
	in := []*graph.Value{n.In[0], none(keys), none(values), n.Input(operator.AttentionMask), keys, values, n.Input(operator.AttentionSinks)}
	if y := a.Apply(attentionLike(n, op), in...); a.Err() == nil {
		a.Graph.Replace(n.Out[0], y)
	}
}

// measureInPlace spares the transpose of a cache whose dims alone are read.
func (a *appender) measureInPlace(n *graph.Node) {
	if cache := a.reordered[n.In[0]]; cache != nil {
		axes := a.IntVector(fromSequenceFirst.Perm...)
		if dims := a.Apply(operator.Gather{}, a.Apply(operator.Shape{}, cache), axes); a.Err() == nil {
			a.Graph.Replace(n.Out[0], dims)
		}
	}
}

func decomposeWriteCache(e *rewrite.Editor, n *graph.Node, op operator.WriteCache) {
	b, past := attend.Builder{Builder: e.Builder}, n.In[0]
	if op.Appends {
		past = e.Apply(fromSequenceFirst, past)
	}
	room := b.PadTo(past, 2, e.Apply(operator.Max{}, n.In[3], b.Length(past)), 0)
	present := e.Apply(operator.TensorScatter{Axis: 2}, room, b.SplitHeads(n.In[1], op.Heads), n.In[2])
	if op.Appends {
		present = e.Apply(toSequenceFirst, present)
	}
	e.Replace(n.Out[0], present)
}

func decomposeAppending(e *rewrite.Editor, n *graph.Node, op operator.Attention) {
	op.Appends = false
	in := slices.Clone(n.In)
	in[firstPast], in[firstPast+1] = e.Apply(fromSequenceFirst, in[firstPast]), e.Apply(fromSequenceFirst, in[firstPast+1])
	plain := e.Add(attentionLike(n, op), in...)
	e.Replace(n.Out[0], plain.Out[0])
	for i, present := range plain.Out[firstPresent:] {
		e.Replace(n.Out[firstPresent+i], e.Apply(toSequenceFirst, present))
	}
}
