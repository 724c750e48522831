package tensor

import (
	"cmp"
	"strings"
	"unique"
)

// atom is what polynomial arithmetic cannot see into: a symbol, or a quotient,
// minimum or maximum of x and y.
type atom struct {
	kind          atomKind
	mayBeNegative bool
	text          string
	x, y          Dim
}

type atomKind uint8

const (
	atomSymbol atomKind = iota
	atomDiv
	atomMin
	atomMax
)

// opaque returns an operation on x and y that could not be worked out.
func opaque(kind atomKind, x, y Dim) Dim {
	if x == unknown || y == unknown {
		return unknown
	}
	if kind != atomDiv && x.String() < y.String() {
		x, y = y, x
	}
	a := atom{kind: kind, x: x, y: y, mayBeNegative: !x.NonNegative() || !y.NonNegative()}
	switch kind {
	case atomDiv:
		a.text = "floor(" + x.operand() + "/" + y.operand() + ")"
	case atomMin:
		a.text = "min(" + x.String() + "," + y.String() + ")"
	default:
		a.text = "max(" + x.String() + "," + y.String() + ")"
		a.mayBeNegative = !x.NonNegative() && !y.NonNegative()
	}
	if len(a.text) > maxAtomText {
		return unknown
	}
	return a.dim()
}

// operand gives d as text, in parentheses if it has several parts.
func (d Dim) operand() string {
	if _, ok := d.lone(); d.fixed() || ok && d.constant == 0 {
		return d.String()
	}
	return "(" + d.String() + ")"
}

// lone returns the atom of a dim that is one atom plus a number.
func (d Dim) lone() (atom, bool) {
	if d.fixed() || d == unknown {
		return atom{}, false
	}
	t := d.terms.Value()
	f := t.factors.Value()
	return f.atom.Value(), t.coefficient == 1 && t.next == termList{} && f.next == factorList{}
}

func (a atom) dim() Dim {
	return Dim{terms: unique.Make(termNode{coefficient: 1, factors: unique.Make(factorNode{atom: unique.Make(a)})})}
}

func (a atom) eval(symbol func(string) (int, bool)) (int, bool) {
	if a.kind == atomSymbol {
		return symbol(a.text)
	}
	x, haveX := a.x.Eval(symbol)
	y, haveY := a.y.Eval(symbol)
	switch {
	case !haveX || !haveY:
		return 0, false
	case a.kind == atomMin:
		return min(x, y), true
	case a.kind == atomMax:
		return max(x, y), true
	}
	return Fixed(x).Div(Fixed(y)).Int()
}

func compareAtoms(a, b unique.Handle[atom]) int {
	return cmp.Or(cmp.Compare(a.Value().kind, b.Value().kind), strings.Compare(a.Value().text, b.Value().text))
}
