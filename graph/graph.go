// Package graph holds the structure of a model: nodes that apply operators,
// and the values that flow between them.
//
// A graph is whatever its outputs depend on. A [Builder] adds to it, and infers
// each new value's dtype and dims at once:
//
//	g := new(graph.Graph)
//	b := graph.NewBuilder(g)
//	x := b.Input("x", operator.Tensor(tensor.Float32, tensor.Symbol("batch"), tensor.Fixed(64)))
//	w := b.Weight("w", graph.He(64), 64, 10)
//	b.Output(b.Named("y", b.Apply(operator.Relu{}, b.Apply(operator.MatMul{}, x, w))))
//	err := b.Err()
//
// The root package runs a graph, and saves it as ONNX.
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
	// Cautious, if it is set before nodes are added, keeps their dims and rewrites from resting on any assumption.
	Cautious bool
	// Sensitive tells rewrites that what reads the outputs, such as a Floor after an If, could magnify a change in their rounding.
	Sensitive bool

	assumptions []Assumption
	noWidening  bool
}

// Value is an input, a constant, or the output of a node.
type Value struct {
	Name string
	operator.Info
	Producer *Node // nil for inputs and constants

	readers []*Node // once for each input of theirs that this is
	inputs  []int32 // which input of each reader
	outputs []int32 // which of the graph's outputs this is
	err     error   // of the builder, if this is a placeholder
}

// Node applies an operator.
type Node struct {
	Name   string
	Op     operator.Operator
	In     []*Value // nil where an optional input is absent
	Out    []*Value // all that the operator can give, read or not
	Bodies []*Graph // of If, Loop and Scan
	Origin Origin

	graph   *Graph
	places  []int32 // of the node among the readers of each input
	removed bool
}

// Readers returns the nodes that read v, once for each input of theirs that it is.
func (v *Value) Readers() []*Node { return v.readers }

// IsOutput reports whether v is one of the graph's outputs.
func (v *Value) IsOutput() bool { return len(v.outputs) > 0 }

// Used reports whether anything needs v.
func (v *Value) Used() bool { return v.IsOutput() || len(v.readers) > 0 }

// SoleReader returns the node that reads v, if nothing else needs v and the node reads it once.
func (v *Value) SoleReader() *Node {
	if v.IsOutput() || len(v.readers) != 1 {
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
func (n *Node) String() string { return fmt.Sprintf("node %q (%s)", n.Name, n.Source().Operator) }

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
	type visit struct {
		node *Node
		rest []*Value // of its inputs
	}
	var order []*Node
	seen := map[*Node]bool{}
	for path := []visit{{rest: g.Outputs}}; ; {
		top := &path[len(path)-1]
		switch {
		case len(top.rest) > 0:
			v := top.rest[0]
			top.rest = top.rest[1:]
			if v != nil && v.Producer != nil && !seen[v.Producer] {
				seen[v.Producer], path = true, append(path, visit{v.Producer, v.Producer.In})
			}
		case top.node == nil:
			return order
		default:
			order, path = append(order, top.node), path[:len(path)-1]
		}
	}
}

// connect makes v input i of n. Like disconnect, it takes no longer for a value that a million nodes read.
func (n *Node) connect(i int32, v *Value) {
	n.In[i], n.places[i] = v, int32(len(v.readers))
	v.readers, v.inputs = append(v.readers, n), append(v.inputs, i)
}

// disconnect takes n from the readers of input i, and puts the last reader in its place.
func (n *Node) disconnect(i int) {
	v, place := n.In[i], n.places[i]
	last := len(v.readers) - 1
	v.readers[place], v.inputs[place] = v.readers[last], v.inputs[last]
	v.readers[place].places[v.inputs[place]] = place
	v.readers[last] = nil
	v.readers, v.inputs = v.readers[:last], v.inputs[:last]
}

// Replace makes all that needs old take v in its place, except the nodes in
// keep, and removes the nodes that nothing needs any more.
func (g *Graph) Replace(old, v *Value, keep ...*Node) {
	if old == v {
		return
	}
	readers, inputs := old.readers, old.inputs
	old.readers, old.inputs = nil, nil
	for i, n := range readers {
		if slices.Contains(keep, n) {
			n.connect(inputs[i], old)
		} else {
			n.connect(inputs[i], v)
		}
	}
	for _, i := range old.outputs {
		g.Outputs[i] = v
	}
	v.outputs, old.outputs = append(v.outputs, old.outputs...), nil
	if v.Name == "" {
		v.Name = old.Name
	}
	old.Producer.Prune()
}

// SetInput makes v, which has the same type, input i of n in place of another, and removes the nodes that nothing needs any more.
func (n *Node) SetInput(i int, v *Value) {
	old := n.In[i]
	n.disconnect(i)
	n.connect(int32(i), v)
	old.Producer.Prune()
}

// SetOutput makes v output i, and removes the nodes that nothing needs any more.
func (g *Graph) SetOutput(i int, v *Value) {
	old := g.Outputs[i]
	g.Outputs[i] = v
	old.outputs = slices.DeleteFunc(old.outputs, func(at int32) bool { return int(at) == i })
	v.outputs = append(v.outputs, int32(i))
	old.Producer.Prune()
}

// Prune removes n if nothing needs it, and then whatever only n needed. It may be nil.
func (n *Node) Prune() {
	for pending := append(make([]*Node, 0, 8), n); len(pending) > 0; {
		n, pending = pending[len(pending)-1], pending[:len(pending)-1]
		if n == nil || n.removed || slices.ContainsFunc(n.Out, (*Value).Used) {
			continue
		}
		n.removed = true
		for i, v := range n.In[:len(n.places)] { // a node that failed to be added has no places
			if v == nil {
				continue
			}
			n.disconnect(i)
			if !v.Used() {
				pending = append(pending, v.Producer)
			}
		}
	}
}
