package graph

import (
	"fmt"
	"slices"
)

// Clone returns a copy of g and its bodies that shares only operators and tensors with it.
func (g *Graph) Clone() *Graph {
	clone := &Graph{Cautious: g.Cautious, Sensitive: g.Sensitive, assumptions: slices.Clone(g.assumptions), noWidening: g.noWidening}
	copies := map[*Value]*Value{nil: nil}
	translate := func(values []*Value) []*Value {
		out := make([]*Value, len(values))
		for i, v := range values {
			if _, ok := copies[v]; !ok {
				copies[v] = &Value{Name: v.Name, Info: v.Info, err: v.err}
			}
			out[i] = copies[v]
		}
		return out
	}
	clone.Inputs = translate(g.Inputs)
	for _, n := range g.Nodes() {
		added := &Node{Name: n.Name, Op: n.Op, In: translate(n.In), Out: translate(n.Out), graph: clone, places: make([]int32, len(n.In))}
		added.Origin = n.Origin
		for i, v := range added.In {
			if v != nil {
				added.connect(int32(i), v)
			}
		}
		for _, v := range added.Out {
			v.Producer = added
		}
		for _, body := range n.Bodies {
			added.Bodies = append(added.Bodies, body.Clone())
		}
	}
	NewBuilder(clone).Output(translate(g.Outputs)...)
	return clone
}

// Err returns the error of a builder that the outputs depend on, or says that they read a value of another graph.
func (g *Graph) Err() error {
	values, inputs := slices.Clone(g.Outputs), map[*Value]bool{}
	for _, v := range g.Inputs {
		inputs[v] = true
	}
	for _, n := range g.Nodes() {
		values = append(values, n.In...)
		for _, body := range n.Bodies {
			if err := body.Err(); err != nil {
				return fmt.Errorf("%v: %w", n, err)
			}
		}
	}
	for _, v := range values {
		switch {
		case v == nil:
		case v.err != nil:
			return v.err
		case v.Producer == nil && v.Const == nil && !inputs[v]:
			return fmt.Errorf("the graph reads %q (%v), want only its own inputs, constants and what nodes give", v.Name, v.Info)
		}
	}
	return nil
}
