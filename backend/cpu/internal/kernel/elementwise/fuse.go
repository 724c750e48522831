package elementwise

import (
	"slices"

	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// Rules returns the package's rewrites.
func Rules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("small power", rewrite.Lower, decomposePower),
		rewrite.On("division by a power of two", rewrite.Lower, multiplyByInverse),
		rewrite.On("sum of squares", rewrite.Lower, sumSquaresAtOnce),
		rewrite.On("element-wise chain", rewrite.Finish, fuseChain),
	}
}

// linksOf returns what n computes as a chain, or nil.
func linksOf(n *graph.Node) []Link {
	if n == nil || n.Out[0].DType != tensor.Float32 || !n.Out[0].Ranked() {
		return nil
	}
	switch op := n.Op.(type) {
	case Chain:
		return op.Links
	case operator.Cast, operator.BitCast:
	case operator.Pointwise:
		if len(n.In) == 2 && pairwiseOf(n.Op) != nil {
			return []Link{{n.Op, []int{^0, ^1}}}
		}
		if row, _ := loopOf[float32](n.Op); len(n.In) == 1 && row != nil {
			return []Link{{n.Op, []int{^0}}}
		}
	}
	return nil
}

// fuseChain joins to last the nodes before it that have its dims, and that nothing else needs.
func fuseChain(e *rewrite.Editor, last *graph.Node, _ operator.Operator) {
	if linksOf(last) == nil {
		return
	}
	members := []*graph.Node{last}
	outside := func(n *graph.Node) bool { return !slices.Contains(members, n) }
	var fused chainBuilder
	for i := 0; i < len(members); i++ {
		for _, v := range members[i].In {
			if linksOf(v.Producer) == nil || !outside(v.Producer) || v.IsOutput() ||
				slices.ContainsFunc(v.Readers(), outside) || !v.Shape.Same(last.Out[0].Shape) {
				continue
			}
			trial := chainBuilder{members: append(slices.Clip(members), v.Producer), made: map[*graph.Value]int{}}
			trial.source(last.Out[0])
			if len(trial.links) <= maxLinks && len(trial.inputs) <= broadcast.MaxOperands {
				fused, members = trial, trial.members
			}
		}
	}
	if fused.links != nil {
		e.Replace(last.Out[0], e.Apply(Chain{fused.links}, fused.inputs...))
	}
}

// chainBuilder lays nodes out as one chain.
type chainBuilder struct {
	members []*graph.Node
	made    map[*graph.Value]int
	links   []Link
	inputs  []*graph.Value
}

// source returns how a [Link] names v, after adding whatever makes it.
func (b *chainBuilder) source(v *graph.Value) int {
	if source, ok := b.made[v]; ok {
		return source
	}
	if !slices.Contains(b.members, v.Producer) {
		b.made[v] = ^len(b.inputs)
		b.inputs = append(b.inputs, v)
		return b.made[v]
	}
	var inputs []int
	for _, in := range v.Producer.In {
		inputs = append(inputs, b.source(in))
	}
	first := len(b.links)
	for _, link := range linksOf(v.Producer) {
		in := slices.Clone(link.In)
		for i, source := range in {
			in[i] = first + source
			if source < 0 {
				in[i] = inputs[^source]
			}
		}
		b.links = append(b.links, Link{link.Op, in})
	}
	b.made[v] = len(b.links) - 1
	return b.made[v]
}
