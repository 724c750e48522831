package graph

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Assumption says that an expression in a Reshape's target is the output's dim.
// That is false if it comes to -1, or to a 0 that copies another size.
type Assumption struct {
	Node string

	target, copied tensor.Dim
}

// Assumptions returns what the dims of g's values rest on. All their symbols are dims of g's inputs.
func (g *Graph) Assumptions() []Assumption { return g.assumptions }

// AssumeNoWidening reports whether a rule may fuse a broadcast, though a named dim could be 1 and grow by it.
// The fused operator must refuse such inputs with [operator.ErrWidens].
func (g *Graph) AssumeNoWidening() bool {
	g.noWidening = !g.Cautious
	return g.noWidening
}

// Assumes reports whether g may refuse inputs that a [Graph.Cautious] one would run.
func (g *Graph) Assumes() bool { return g.noWidening || len(g.assumptions) > 0 }

// Check fails if the assumption is false for these sizes of symbols.
func (a Assumption) Check(symbol func(name string) (int, bool)) error {
	target, targetKnown := a.target.Eval(symbol)
	copied, copiedKnown := a.copied.Eval(symbol)
	switch {
	case targetKnown && target < 0:
		return fmt.Errorf("%v in its target is %d, want a size", a.target, target)
	case targetKnown && copiedKnown && target == 0 && copied != 0:
		return fmt.Errorf("%v in its target is 0, which copies a dim of %d, want a size", a.target, copied)
	}
	return nil
}

// trustedTarget returns the elements of a Reshape's target that may be taken as
// dims: those that are proven to be, and those that a run can check from its inputs.
func (n *Node) trustedTarget(op operator.Reshape, x operator.Info, target []tensor.Dim) []tensor.Dim {
	trusted := slices.Clone(target)
	for i, d := range target {
		if _, fixed := d.Int(); fixed || d.IsUnknown() {
			continue
		}
		a := Assumption{Node: n.Name, target: d}
		switch {
		case op.AllowZero:
		case !x.Ranked():
			a.copied = tensor.Unknown()
		case i < x.Rank():
			a.copied = x.Shape[i]
		}
		if !a.proven() && !n.graph.assume(a) {
			trusted[i] = tensor.Unknown()
		}
	}
	return trusted
}

func (a Assumption) proven() bool {
	zeroTogether := a.copied.Div(a.target).Mul(a.target).Same(a.copied)
	return a.copied.Same(a.target) || zeroTogether && a.target.NonNegative() || a.target.Sub(tensor.Fixed(1)).NonNegative()
}

// assume records a, and reports true, if the dims of g's inputs decide it.
func (g *Graph) assume(a Assumption) bool {
	if g == nil || g.Cautious || !g.decides(a.target) || !g.decides(a.copied) {
		return false
	}
	if !slices.ContainsFunc(g.assumptions, func(b Assumption) bool { return a.target == b.target && a.copied == b.copied }) {
		g.assumptions = append(g.assumptions, a)
	}
	return true
}

func (g *Graph) decides(d tensor.Dim) bool {
	const anySize = 1 << 8
	_, known := d.Eval(func(name string) (int, bool) {
		symbol := tensor.Symbol(name)
		return anySize, slices.ContainsFunc(g.Inputs, func(v *Value) bool { return slices.Contains(v.Shape, symbol) })
	})
	return known
}
