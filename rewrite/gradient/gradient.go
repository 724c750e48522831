// Package gradient differentiates a graph, by adding the nodes that compute gradients.
//
// Only nodes on a path from a chosen input to an output get a backward node, so
// frozen parts cost nothing. The result is an ordinary graph, which the
// scheduler rewrites, plans and runs as it does any other. Package train is the
// easy way to use it.
package gradient

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

// Request says what to differentiate.
type Request struct {
	// Outputs are differentiated, each given its own gradient: 1 for a loss.
	Outputs, Gradients []*graph.Value
	// Inputs are the values with respect to which that is done.
	Inputs []*graph.Value
	// Rules may decompose operators that have no gradient, as the standard rules do.
	Rules []rewrite.Rule
}

// Add adds the nodes that compute a gradient for each of r.Inputs, and returns
// those gradients: nil for an input that the outputs do not depend on.
//
// A fused operator on the way that has no gradient is replaced by its parts, so
// values that the caller keeps should be outputs of the graph. If operators are
// left that have none, the error is an [*UnsupportedError] that lists them all.
func Add(b *graph.Builder, r Request) ([]*graph.Value, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	// These readers follow the outputs through decompositions.
	ends := lists.Map(r.Outputs, func(y *graph.Value) *graph.Node { return b.Add(operator.Identity{}, y) })
	if b.Err() != nil {
		return nil, b.Err()
	}
	p, err := differentiablePath(b.Graph, ends, r)
	if err != nil {
		return nil, err
	}
	name, sums := b.Name, map[*graph.Value]*graph.Value{}
	for i, end := range ends {
		sums[end.Out[0]] = r.Gradients[i]
	}
	origin := b.Origin
	for _, n := range slices.Backward(p.nodes) {
		b.Name, b.Origin = n.Name, n.Source()
		p.propagate(b, n, sums)
		if b.Err() != nil {
			return nil, fmt.Errorf("the gradient of %v: %w", n, b.Err())
		}
	}
	b.Name, b.Origin = name, origin
	for _, end := range ends {
		end.Prune()
	}
	gradients := lists.Map(r.Inputs, func(x *graph.Value) *graph.Value { return sums[x] })
	return gradients, nil
}

func (r Request) check() error {
	if len(r.Outputs) != len(r.Gradients) {
		return fmt.Errorf("got %d gradients for %d outputs", len(r.Gradients), len(r.Outputs))
	}
	for _, v := range slices.Concat(r.Outputs, r.Gradients, r.Inputs) {
		if v == nil {
			return fmt.Errorf("a value to differentiate is %v, want a tensor of floats", v)
		}
		if v.Kind != operator.KindTensor || !v.DType.IsFloat() {
			return fmt.Errorf("%q is %v, want a tensor of floats to differentiate", v.Name, v.Info)
		}
	}
	for i, y := range r.Outputs {
		dy := r.Gradients[i]
		if dy.DType != y.DType || dy.Ranked() && y.Ranked() && !operator.MayEqual(dy.Shape, y.Shape) {
			return fmt.Errorf("the gradient of %q is %v, want %v", y.Name, dy.Info, y.Info)
		}
	}
	return nil
}

// differentiablePath decomposes the operators on the path until each has a gradient.
func differentiablePath(g *graph.Graph, ends []*graph.Node, r Request) (*path, error) {
	const maxDecompositions = 16
	rewriter := rewrite.New(slices.Concat(r.Rules, builtInRules()), nil)
	for depth := 0; ; depth++ {
		p, missing, changed := findPath(ends, r.Inputs), new(UnsupportedError), false
		for _, n := range p.nodes {
			if p.hasGradient(n) {
				continue
			}
			missing.add(n)
			if depth < maxDecompositions && !n.Removed() {
				parts, _ := rewriter.Decompose(g, n) // one that fails is reported as having no gradient
				changed = changed || parts != nil
			}
		}
		if missing.Operators == nil {
			return p, nil
		}
		if !changed {
			return nil, missing
		}
	}
}

// propagate adds to the sums of n's inputs what its outputs' gradients give them.
func (p *path) propagate(b *graph.Builder, n *graph.Node, sums map[*graph.Value]*graph.Value) {
	s := &nodeGradient{Builder: b, node: n, dy: make([]*graph.Value, len(n.Out)), wanted: func(i int) bool { return p.wants(n, i) }}
	for o, y := range n.Out {
		s.dy[o] = sums[y]
	}
	var terms []*graph.Value
	if decompose := decompositionOf(n); decompose != nil {
		terms = decompose(s)
	} else {
		terms = b.Backward(n, s.dy, s.wanted)
	}
	for i, term := range terms {
		if !s.wanted(i) {
			continue
		}
		if earlier := sums[n.In[i]]; earlier != nil {
			term = b.Apply(operator.Add{}, earlier, term)
		}
		sums[n.In[i]] = term
	}
}
