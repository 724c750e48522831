package rewrite

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/tensor"
)

// maxRounds ends a phase whose rules undo each other.
const maxRounds = 24

// Evaluator computes the used outputs of a node whose inputs are constants, and the first always.
type Evaluator func(n *graph.Node) ([]*tensor.Tensor, error)

// Report says what rules did.
type Report struct {
	Applied  map[string]int    // by rule
	Declined map[string]string // the reason, by rule and node
}

// Rewriter applies a list of rules. It is for one goroutine.
type Rewriter struct {
	Report Report
	// Visit, if set, is called before each turn of work on a node. Once it returns false, the rest of the phases is left undone.
	Visit func(*graph.Node) (proceed bool)

	rules    []Rule
	evaluate Evaluator
	byRoot   map[ruleKey][]Rule
}

type ruleKey struct {
	root  reflect.Type
	phase Phase
}

// New returns a rewriter that tries rules in order, and folds constants with evaluate unless it is nil.
func New(rules []Rule, evaluate Evaluator) *Rewriter {
	return &Rewriter{
		Report: Report{Applied: map[string]int{}, Declined: map[string]string{}},
		rules:  rules, evaluate: evaluate, byRoot: map[ruleKey][]Rule{},
	}
}

// Run takes g, but not the bodies of its nodes, through every phase before [Decompose].
func (r *Rewriter) Run(g *graph.Graph) {
	r.Optimize(g)
	r.Lower(g)
}

func (r *Rewriter) newPass(g *graph.Graph) *pass {
	return &pass{Rewriter: r, graph: g, stale: map[*graph.Node]bool{}, unfoldable: map[*graph.Node]bool{}}
}

// Optimize is the first half of [Rewriter.Run]: the phases that suit every backend.
func (r *Rewriter) Optimize(g *graph.Graph) {
	p := r.newPass(g)
	p.runPhases(Canonical, Fuse, Absorb)
	p.foldLate = true
	if p.runPhases(Canonical) {
		p.runPhases(Fuse, Absorb)
	}
}

// Lower is the second half of [Rewriter.Run]: the backends' own phases.
func (r *Rewriter) Lower(g *graph.Graph) {
	p := r.newPass(g)
	p.foldLate = true
	p.runPhases(Lower, Finish)
}

// Decompose replaces n by simpler nodes if a rule can, and returns them in order.
func (r *Rewriter) Decompose(g *graph.Graph, n *graph.Node) ([]*graph.Node, error) {
	for _, rule := range r.rulesFor(n, Decompose) {
		e := r.try(g, rule, n)
		if e.Err() != nil {
			return nil, e.Err()
		}
		if n.Removed() {
			return append([]*graph.Node{}, e.Added()...), nil
		}
	}
	return nil, nil
}

func (r *Rewriter) rulesFor(n *graph.Node, phase Phase) []Rule {
	key := ruleKey{reflect.TypeOf(n.Op), phase}
	rules, ok := r.byRoot[key]
	if !ok {
		for _, rule := range r.rules {
			inPhase := rule.Phase == phase || rule.Phase == Canonical && phase != Decompose
			if inPhase && key.root.AssignableTo(rule.root) {
				rules = append(rules, rule)
			}
		}
		r.byRoot[key] = rules
	}
	return rules
}

func (r *Rewriter) try(g *graph.Graph, rule Rule, n *graph.Node) *Editor {
	e := &Editor{Builder: &graph.Builder{Graph: g, Name: n.Name, Origin: n.Source()}, evaluate: r.evaluate}
	rule.apply(e, n)
	e.Prune()
	if e.Err() != nil {
		e.Decline("%v", e.Err())
	}
	if e.changed {
		r.Report.Applied[rule.Name]++
	} else if e.declined != "" {
		r.Report.Declined[fmt.Sprintf("%s at %v", rule.Name, n)] = e.declined
	}
	return e
}

// pass is the state of rewriting one graph.
type pass struct {
	*Rewriter
	graph      *graph.Graph
	stale      map[*graph.Node]bool // nodes whose inputs changed since they were inferred
	unfoldable map[*graph.Node]bool
	foldLate   bool
	stopped    bool
	merger     merger
}

func (p *pass) runPhases(phases ...Phase) (changed bool) {
	for _, phase := range phases {
		for round := 0; round < maxRounds && p.round(phase); round++ {
			changed = true
		}
	}
	return changed
}

func (p *pass) round(phase Phase) (changed bool) {
	p.merger.reset()
	for _, n := range p.graph.Nodes() {
		changed = p.visit(n, phase, 0) || changed
	}
	return changed
}

// visit improves n, and at once the nodes that take its place, so that later nodes meet their final form.
func (p *pass) visit(n *graph.Node, phase Phase, depth int) bool {
	const maxDepth = 4
	if n.Removed() {
		return false
	}
	p.stopped = p.stopped || p.Visit != nil && !p.Visit(n)
	if p.stopped {
		return false
	}
	p.refresh(n)
	if p.fold(n) || p.merge(n) {
		return true
	}
	for _, rule := range p.rulesFor(n, phase) {
		e := p.try(p.graph, rule, n)
		if !e.changed {
			continue
		}
		for _, reader := range e.stale {
			p.stale[reader] = true
		}
		if depth < maxDepth {
			for _, added := range e.Added() {
				p.visit(added, phase, depth+1)
			}
		}
		return true
	}
	return false
}

func (p *pass) touch(v *graph.Value) {
	for _, reader := range v.Readers() {
		p.stale[reader] = true
	}
}

func (p *pass) replace(old, v *graph.Value) {
	p.touch(old)
	p.graph.Replace(old, v)
}

func (p *pass) refresh(n *graph.Node) {
	if !p.stale[n] {
		return
	}
	delete(p.stale, n)
	before := graph.Infos(n.Out)
	if n.Infer() != nil {
		// It may be in a branch that never runs; if it does run, binding reports it.
		p.unfoldable[n] = true
		return
	}
	for i, was := range before {
		if v := n.Out[i]; v.Rank() != was.Rank() || !slices.Equal(v.Shape, was.Shape) || !slices.Equal(v.Values, was.Values) {
			p.touch(v)
		}
	}
}
