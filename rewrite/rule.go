// Package rewrite turns a graph into one that gives the same results with less work.
//
// A [Rewriter] folds constants, merges equal nodes and applies rules, phase by phase.
// A rule looks at one node and replaces values through an [Editor]:
//
//	var doubleNegation = rewrite.On("double negation", rewrite.Canonical,
//		func(e *rewrite.Editor, n *graph.Node, _ operator.Neg) {
//			if inner, _, ok := rewrite.MadeBy[operator.Neg](n.In[0]); ok {
//				e.Replace(n.Out[0], inner.In[0])
//			}
//		})
//
// A [Pattern] matches a longer formula.
package rewrite

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Phase says when a rule applies. Each phase repeats until nothing changes.
type Phase uint8

// The phases, in order.
const (
	// Canonical rules reduce the forms of one thing to one. They apply in
	// every phase, so no rule may undo one.
	Canonical Phase = iota
	// Fuse rules turn a formula, such as attention, into one operator.
	Fuse
	// Absorb rules move a neighbour, such as an activation, into an operator.
	Absorb
	// Lower rules belong to a backend, and choose layouts.
	Lower
	// Finish rules belong to a backend, and join what is left.
	Finish
	// Decompose rules replace an operator by simpler ones, and apply only where no kernel serves it.
	Decompose
)

// Rule is one way to improve a graph.
type Rule struct {
	Name  string
	Phase Phase

	root  reflect.Type
	apply func(e *Editor, n *graph.Node)
}

// On returns a rule that is tried on each node of operator Op, which may be an interface.
//
//go:noinline
func On[Op any](name string, phase Phase, apply func(e *Editor, n *graph.Node, op Op)) Rule {
	return Rule{Name: name, Phase: phase, root: reflect.TypeFor[Op](), apply: func(e *Editor, n *graph.Node) {
		apply(e, n, n.Op.(Op))
	}}
}

// When returns the rule, tried only on the nodes that pass a test.
func (r Rule) When(test func(*graph.Node) bool) Rule {
	apply := r.apply
	r.apply = func(e *Editor, n *graph.Node) {
		if test(n) {
			apply(e, n)
		}
	}
	return r
}

// Editor is what a rule changes a graph through. Nodes that it adds and leaves
// unused are removed, and after a builder's error nothing is replaced.
type Editor struct {
	*graph.Builder

	evaluate Evaluator
	changed  bool
	stale    []*graph.Node // whose inputs have been replaced
	declined string

	spared func(*graph.Node) bool // see [Rule.Sparing]
}

// Replace makes all that needed old before this rule take v, which must have the same dtype and dims.
func (e *Editor) Replace(old, v *graph.Value) {
	if e.Err() != nil || old == v || !old.Used() {
		return
	}
	if old.Kind != v.Kind || old.DType != v.DType {
		e.Failf("it would put %v in the place of %v", v.Info, old.Info)
		return
	}
	if n := e.bypassed(old, v); n != nil {
		e.Failf("%v has a kernel of the user's own, which would not run", n)
		return
	}
	keep := slices.DeleteFunc(e.addedFor(v), func(n *graph.Node) bool { return !slices.Contains(n.In, old) })
	inheritDims(v, old)
	e.changed, e.stale = true, append(e.stale, old.Readers()...)
	e.Graph.Replace(old, v, keep...)
	e.Absorb(old.Producer)
}

// addedFor returns the nodes of this rule that v comes from.
func (e *Editor) addedFor(v *graph.Value) (nodes []*graph.Node) {
	needed := map[*graph.Node]bool{v.Producer: true}
	for _, n := range slices.Backward(e.Added()) {
		if !needed[n] {
			continue
		}
		nodes = append(nodes, n)
		for _, in := range n.In {
			if in != nil {
				needed[in.Producer] = true
			}
		}
	}
	return nodes
}

// inheritDims keeps the symbols that the rest of the graph knows a value by.
func inheritDims(v, old *graph.Value) {
	if v.Producer == nil || v.Used() || !old.Ranked() || v.Sized() {
		return
	}
	if !v.Ranked() {
		v.Shape = old.Shape
	} else if v.Rank() == old.Rank() {
		shape := make(tensor.Shape, v.Rank())
		for i, d := range v.Shape {
			if _, fixed := d.Int(); !fixed {
				d = old.Shape[i]
			}
			shape[i] = d
		}
		v.Shape = shape
	}
}

// Decline records why a rule that nearly matched left the node alone, for a plan's explanation.
func (e *Editor) Decline(format string, args ...any) { e.declined = fmt.Sprintf(format, args...) }

// Fold is Apply that computes the result at once if every input is a constant.
func (e *Editor) Fold(op operator.Operator, in ...*graph.Value) *graph.Value {
	v := e.Apply(op, in...)
	if e.Err() != nil || e.evaluate == nil || !Foldable(v.Producer) {
		return v
	}
	results, err := e.evaluate(v.Producer)
	if err != nil {
		return v
	}
	return e.Constant(results[0])
}

// MadeBy returns the node that makes v as its first output, if its operator is an Op.
func MadeBy[Op any](v *graph.Value) (n *graph.Node, op Op, ok bool) {
	if v == nil || v.Producer == nil || v.Producer.Out[0] != v {
		return nil, op, false
	}
	op, ok = v.Producer.Op.(Op)
	if !ok {
		return nil, op, false
	}
	return v.Producer, op, true
}

// SolelyMadeBy is [MadeBy] for a value that has one reader, which may therefore absorb the node.
func SolelyMadeBy[Op any](v *graph.Value) (n *graph.Node, op Op, ok bool) {
	if v == nil || v.SoleReader() == nil {
		return nil, op, false
	}
	return MadeBy[Op](v)
}
