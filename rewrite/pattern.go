package rewrite

import (
	"math"
	"reflect"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Pattern describes a value by the formula that makes it:
//
//	x := rewrite.Var()
//	swish := rewrite.Op[operator.Mul](x, rewrite.Op[operator.Sigmoid](x))
//
// The inputs of a commutative operator match in either order. A pattern that
// appears twice in a formula matches the same value both times.
type Pattern struct {
	root    reflect.Type // of the operator, if it is one
	inputs  []*Pattern
	choices []*Pattern
	test    func(*graph.Value) bool
	shared  bool
}

// Var matches any value.
func Var() *Pattern { return &Pattern{} }

// Const matches a constant.
func Const() *Pattern { return Var().Where(func(v *graph.Value) bool { return v.Const != nil }) }

// Near matches a constant of one element that is want, as nearly as exporters write it in its dtype.
func Near(want float64) *Pattern {
	return Var().Where(func(v *graph.Value) bool {
		tolerance := 1e-5
		if v.DType == tensor.Float16 || v.DType == tensor.BFloat16 {
			tolerance = 4e-3
		}
		got, ok := v.Float()
		return ok && math.Abs(got-want) <= tolerance*math.Abs(want)
	})
}

// Op matches the first output of a node of operator T with just these inputs.
func Op[T operator.Operator](inputs ...*Pattern) *Pattern {
	return &Pattern{root: reflect.TypeFor[T](), inputs: inputs}
}

// Either matches what the first fitting choice does.
func Either(choices ...*Pattern) *Pattern { return &Pattern{choices: choices} }

// Where adds a condition to p, and returns p.
func (p *Pattern) Where(test func(*graph.Value) bool) *Pattern {
	earlier := p.test
	p.test = func(v *graph.Value) bool { return (earlier == nil || earlier(v)) && test(v) }
	return p
}

// Shared lets nodes outside the formula need the value of p, an [Op], and of
// what it is made from. It returns p. Otherwise such a formula does not match,
// since its work would be done twice.
func (p *Pattern) Shared() *Pattern {
	p.shared = true
	return p
}

// Match holds the values that a formula's patterns matched.
type Match struct{ bound []binding }

type binding struct {
	pattern *Pattern
	value   *graph.Value
	shared  bool
}

// Of returns the value that p matched, or nil if p is in a choice that was not taken.
func (m *Match) Of(p *Pattern) *graph.Value {
	for _, b := range m.bound {
		if b.pattern == p {
			return b.value
		}
	}
	return nil
}

// Match returns how v fits the formula p, or nil.
func (p *Pattern) Match(v *graph.Value) *Match {
	m := new(Match)
	if !m.match(p, v, false, func() bool { return m.selfContained(v) }) {
		return nil
	}
	return m
}

// Formula returns a rule that puts what build returns, unless that is nil, in
// the place of each value that fits p. A one-element constant can add axes by
// broadcasting, so a result of another rank is not used.
func Formula(name string, phase Phase, p *Pattern, build func(e *Editor, m *Match) *graph.Value) Rule {
	return Rule{Name: name, Phase: phase, root: p.rootType(), apply: func(e *Editor, n *graph.Node) {
		if m := p.Match(n.Out[0]); m != nil {
			if v := build(e, m); v != nil && v.Rank() == n.Out[0].Rank() {
				e.Replace(n.Out[0], v)
			}
		}
	}}
}

func (p *Pattern) rootType() reflect.Type {
	root := p.root
	for _, choice := range p.choices {
		if t := choice.rootType(); root == nil || root == t {
			root = t
		} else {
			return reflect.TypeFor[operator.Operator]()
		}
	}
	if root == nil {
		return reflect.TypeFor[operator.Operator]()
	}
	return root
}

// match binds p to v in each way that it can, until rest accepts one.
func (m *Match) match(p *Pattern, v *graph.Value, shared bool, rest func() bool) bool {
	if v == nil {
		return false
	}
	if earlier := m.Of(p); earlier != nil {
		return earlier == v && rest()
	}
	n := v.Producer
	if p.root != nil && (n == nil || reflect.TypeOf(n.Op) != p.root || n.Out[0] != v || len(n.In) != len(p.inputs)) {
		return false
	}
	if p.test != nil && !p.test(v) {
		return false
	}
	shared = shared || p.shared
	m.bound = append(m.bound, binding{p, v, shared})
	var ok bool
	switch {
	case p.root != nil:
		ok = m.matchAll(p.inputs, n.In, shared, rest)
		if _, commutes := n.Op.(operator.Commutative); !ok && commutes && len(n.In) == 2 {
			ok = m.matchAll(p.inputs, []*graph.Value{n.In[1], n.In[0]}, shared, rest)
		}
	case p.choices != nil:
		ok = slices.ContainsFunc(p.choices, func(choice *Pattern) bool { return m.match(choice, v, shared, rest) })
	default:
		ok = rest()
	}
	if !ok {
		m.bound = m.bound[:len(m.bound)-1]
	}
	return ok
}

func (m *Match) matchAll(patterns []*Pattern, values []*graph.Value, shared bool, rest func() bool) bool {
	if len(patterns) == 0 {
		return rest()
	}
	return m.match(patterns[0], values[0], shared, func() bool { return m.matchAll(patterns[1:], values[1:], shared, rest) })
}

// selfContained reports whether only the formula needs its inner values.
func (m *Match) selfContained(result *graph.Value) bool {
	outside := func(n *graph.Node) bool {
		return !slices.ContainsFunc(m.bound, func(b binding) bool { return b.pattern.root != nil && b.value.Producer == n })
	}
	for _, b := range m.bound {
		if b.pattern.root == nil || b.shared || b.value == result {
			continue
		}
		for _, v := range b.value.Producer.Out {
			if v.IsOutput() || slices.ContainsFunc(v.Readers(), outside) {
				return false
			}
		}
	}
	return true
}
