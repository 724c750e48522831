// Package graph holds the structure of a model: nodes that apply operators,
// and the values that flow between them.
//
// A graph is whatever its outputs depend on. A [Builder] adds to it, and infers
// each new value's dtype and dims at once:
//
//	g := new(graph.Graph)
//	b := graph.NewBuilder(g)
//	x := b.Input("x", operator.Tensor(tensor.Float32, tensor.Symbol("batch"), tensor.Fixed(64)))
//	b.Output(b.Apply(operator.Relu{}, b.Apply(operator.MatMul{}, x, b.Constant(weights))))
//	err := b.Err()
package graph

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/operator"
)

// Graph computes its outputs from its inputs. It shares no node or value with another graph.
type Graph struct {
	Inputs  []*Value
	Outputs []*Value // change them through the methods of Builder and Graph

	assumptions []Assumption
}

// Value is an input, a constant, or the output of a node.
type Value struct {
	Name string
	operator.Info
	Producer *Node // nil for inputs and constants

	readers []*Node // once for each input of theirs that this is
	outputs int     // how many of the graph's outputs this is
}

// Node applies an operator.
type Node struct {
	Name   string
	Op     operator.Operator
	In     []*Value // nil where an optional input is absent
	Out    []*Value // all that the operator can give, read or not
	Bodies []*Graph // of If, Loop and Scan

	graph   *Graph
	removed bool
}

// Readers returns the nodes that read v, once for each input of theirs that it is.
func (v *Value) Readers() []*Node { return v.readers }

// IsOutput reports whether v is one of the graph's outputs.
func (v *Value) IsOutput() bool { return v.outputs > 0 }

// Used reports whether anything needs v.
func (v *Value) Used() bool { return v.outputs > 0 || len(v.readers) > 0 }

// SoleReader returns the node that reads v, if nothing else needs v and the node reads it once.
func (v *Value) SoleReader() *Node {
	if v.outputs > 0 || len(v.readers) != 1 {
		return nil
	}
	return v.readers[0]
}

// Input returns input i, or nil if it is absent.
func (n *Node) Input(i int) *Value {
	if i >= len(n.In) {
		return nil
	}
	return n.In[i]
}

// Removed reports whether n has left its graph because nothing needs it.
func (n *Node) Removed() bool { return n.removed }

// String names the node for a message, such as `node "conv1" (Conv)`.
func (n *Node) String() string { return fmt.Sprintf("node %q (%s)", n.Name, operator.Name(n.Op)) }

// Infos returns what is known of each value; a nil one is absent.
func Infos(values []*Value) []operator.Info {
	infos := make([]operator.Info, len(values))
	for i, v := range values {
		if v != nil {
			infos[i] = v.Info
		}
	}
	return infos
}

// Nodes returns the nodes that the outputs depend on, each after those that it reads.
func (g *Graph) Nodes() []*Node {
	var order []*Node
	seen := map[*Node]bool{}
	var visit func(values []*Value)
	visit = func(values []*Value) {
		for _, v := range values {
			if v != nil && v.Producer != nil && !seen[v.Producer] {
				seen[v.Producer] = true
				visit(v.Producer.In)
				order = append(order, v.Producer)
			}
		}
	}
	visit(g.Outputs)
	return order
}

// Replace makes all that needs old take v in its place, except the nodes in
// keep, and removes the nodes that nothing needs any more.
func (g *Graph) Replace(old, v *Value, keep ...*Node) {
	if old == v {
		return
	}
	readers := old.readers
	old.readers = nil
	for _, n := range readers {
		if slices.Contains(keep, n) {
			old.readers = append(old.readers, n)
			continue
		}
		n.In[slices.Index(n.In, old)] = v
		v.readers = append(v.readers, n)
	}
	for ; old.outputs > 0; old.outputs-- {
		g.Outputs[slices.Index(g.Outputs, old)] = v
		v.outputs++
	}
	if v.Name == "" {
		v.Name = old.Name
	}
	if old.Producer != nil {
		old.Producer.Prune()
	}
}

// SetOutput makes v output i, and removes the nodes that nothing needs any more.
func (g *Graph) SetOutput(i int, v *Value) {
	old := g.Outputs[i]
	g.Outputs[i] = v
	v.outputs++
	if old.outputs--; old.Producer != nil {
		old.Producer.Prune()
	}
}

// Prune removes n if nothing needs it, and then whatever only n needed.
func (n *Node) Prune() {
	if n.removed || slices.ContainsFunc(n.Out, (*Value).Used) {
		return
	}
	n.removed = true
	for _, v := range n.In {
		if v == nil {
			continue
		}
		at := slices.Index(v.readers, n)
		v.readers = slices.Delete(v.readers, at, at+1)
		if v.Producer != nil {
			v.Producer.Prune()
		}
	}
}
