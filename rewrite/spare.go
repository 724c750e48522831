package rewrite

import (
	"reflect"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
)

// Sparing returns the rule, kept from moving the work of a node that passes a test to nodes that do not.
// It may still drop such a node if nothing takes its place.
func (r Rule) Sparing(test func(*graph.Node) bool) Rule {
	apply := r.apply
	r.apply = func(e *Editor, n *graph.Node) {
		e.spared = test
		apply(e, n)
	}
	return r
}

// bypassed returns a spared node whose work would go to others if v took the place of old, or nil.
func (e *Editor) bypassed(old, v *graph.Value) *graph.Node {
	if e.spared == nil || e.changed { // a rule that has begun must finish
		return nil
	}
	heirs := e.addedFor(v)
	// A spared heir takes the work, unless the costly part of it goes to another.
	passedOver := func(n *graph.Node) bool {
		_, costly := n.Op.(operator.Coster)
		return costly && !e.spared(n)
	}
	if len(heirs) == 0 || slices.ContainsFunc(heirs, e.spared) && !slices.ContainsFunc(heirs, passedOver) {
		return nil
	}
	for _, n := range neededOnlyFor(old) {
		remade := slices.ContainsFunc(heirs, func(heir *graph.Node) bool { return reflect.TypeOf(heir.Op) == reflect.TypeOf(n.Op) && e.spared(heir) })
		if !remade && e.spared(n) {
			return n
		}
	}
	return nil
}

// neededOnlyFor returns the producer of v, and the nodes that would go with it.
func neededOnlyFor(v *graph.Value) (nodes []*graph.Node) {
	if v.Producer == nil {
		return nil
	}
	nodes = append(nodes, v.Producer)
	stays := func(out *graph.Value) bool {
		return out.IsOutput() || slices.ContainsFunc(out.Readers(), func(reader *graph.Node) bool { return !slices.Contains(nodes, reader) })
	}
	for i := 0; i < len(nodes); i++ {
		for _, in := range nodes[i].In {
			if in != nil && in.Producer != nil && !slices.Contains(nodes, in.Producer) && !slices.ContainsFunc(in.Producer.Out, stays) {
				nodes = append(nodes, in.Producer)
			}
		}
	}
	return nodes
}
