package graph

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/lists"
)

// Clone returns a copy of g and its bodies that shares only operators and tensors with it.
func (g *Graph) Clone() *Graph {
	clone := &Graph{Cautious: g.Cautious, Sensitive: g.Sensitive, assumptions: slices.Clone(g.assumptions), noWidening: g.noWidening}
	copies := copier{nil: nil}
	clone.Inputs = copies.of(g.Inputs)
	for _, n := range g.Nodes() {
		added := &Node{Name: n.Name, Op: n.Op, In: copies.of(n.In), Out: copies.of(n.Out), graph: clone, places: make([]int32, len(n.In))}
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
	NewBuilder(clone).Output(copies.of(g.Outputs)...)
	return clone
}

// copier has the copy of each value.
type copier map[*Value]*Value

// of returns the values' copies, and makes those that are new.
func (c copier) of(values []*Value) []*Value {
	return lists.Map(values, func(v *Value) *Value {
		if _, ok := c[v]; !ok {
			c[v] = &Value{Name: v.Name, Info: v.Info, err: v.err}
		}
		return c[v]
	})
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
