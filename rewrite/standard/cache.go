package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

// The positions of the cache among Attention's inputs and outputs.
const firstPast, firstPresent = 4, 1

var (
	toSequenceFirst   = operator.Transpose{Perm: []int{2, 0, 1, 3}}
	fromSequenceFirst = operator.Transpose{Perm: []int{1, 2, 0, 3}}
)

func cacheRules() []rewrite.Rule {
	return []rewrite.Rule{rewrite.On("attention that appends", rewrite.Decompose, decomposeAppending)}
}

// AppendInPlace finds each attention whose past is inputs of g and whose present
// is the outputs that feed them, and makes it append: see [operator.Attention].
// feeds has an input's index by its output's. The indices of the outputs that
// changed are returned; they and their inputs are now [sequence, batch, heads, size].
func AppendInPlace(g *graph.Graph, feeds map[int]int) (changed []int) {
	for _, n := range g.Nodes() {
		op, ok := n.Op.(operator.Attention)
		if !ok || op.Appends {
			continue
		}
		var outputs []int
		for i, present := range n.Out[firstPresent:] {
			output := slices.Index(g.Outputs, present)
			if input, fed := feeds[output]; fed && g.Inputs[input] == n.Input(firstPast+i) && g.Inputs[input].Rank() == 4 {
				outputs = append(outputs, output)
			}
		}
		if len(outputs) == 2 && appendAt(g, n, op, outputs, feeds) {
			changed = append(changed, outputs...)
		}
	}
	return changed
}

func appendAt(g *graph.Graph, n *graph.Node, op operator.Attention, outputs []int, feeds map[int]int) bool {
	b, in := &graph.Builder{Graph: g, Name: n.Name}, slices.Clone(n.In)
	defer b.Prune()
	pasts := slices.Clone(in[firstPast:])
	for i, past := range pasts {
		s := past.Shape
		in[firstPast+i] = &graph.Value{Name: past.Name, Info: operator.Tensor(past.DType, s[2], s[0], s[1], s[3])}
	}
	op.Appends = true
	appending := b.Add(op, in...)
	if b.Err() != nil {
		return false
	}
	g.Replace(n.Out[0], appending.Out[0])
	for i, output := range outputs {
		past, present := in[firstPast+i], appending.Out[firstPresent+i]
		g.Inputs[feeds[output]] = past
		g.SetOutput(output, present)
		g.Replace(n.Out[firstPresent+i], b.Apply(fromSequenceFirst, present))
		g.Replace(pasts[i], b.Apply(fromSequenceFirst, past))
	}
	return true
}

func decomposeAppending(e *rewrite.Editor, n *graph.Node, op operator.Attention) {
	if !op.Appends {
		return
	}
	op.Appends = false
	plain := e.Add(op, append(slices.Clone(n.In[:firstPast]),
		e.Apply(fromSequenceFirst, n.In[firstPast]), e.Apply(fromSequenceFirst, n.In[firstPast+1]))...)
	e.Replace(n.Out[0], plain.Out[0])
	for i, present := range plain.Out[firstPresent:] {
		e.Replace(n.Out[firstPresent+i], e.Apply(toSequenceFirst, present))
	}
}
