package tensor

import (
	"math"
	"strconv"
	"sync/atomic"
	"unique"
)

// Dim is the size of an axis, or any integer computed from sizes: a number, an
// expression over symbols such as past+seq, or unknown. Symbols stand for
// numbers that are not negative. Equal expressions are ==, and the zero Dim is 0.
//
// Arithmetic that overflows, or whose expression grows large, gives [Unknown].
type Dim struct {
	constant int
	terms    termList
}

var (
	unknown    = Dim{terms: unique.Make(termNode{})}
	freshCount atomic.Uint64
)

// Fixed returns the number n.
func Fixed(n int) Dim { return Dim{constant: n} }

// Symbol returns the dim with the given name.
func Symbol(name string) Dim { return atom{kind: atomSymbol, text: name}.dim() }

// Fresh returns a symbol that no other call has returned, named ?1, ?2 and so on.
func Fresh() Dim { return Symbol("?" + strconv.FormatUint(freshCount.Add(1), 10)) }

// Unknown returns the dim of which nothing is known. Arithmetic on it gives it again.
func Unknown() Dim { return unknown }

func (d Dim) fixed() bool { return d.terms == termList{} }

// Int returns d if it is a number.
func (d Dim) Int() (int, bool) {
	if !d.fixed() {
		return 0, false
	}
	return d.constant, true
}

// Is reports whether d is the number n.
func (d Dim) Is(n int) bool { return d == Dim{constant: n} }

// IsUnknown reports whether d is [Unknown].
func (d Dim) IsUnknown() bool { return d == unknown }

// Same reports whether d and e are certain to be equal.
func (d Dim) Same(e Dim) bool { return d == e && d != unknown }

// Name returns the name of d if it is a lone symbol.
func (d Dim) Name() (string, bool) {
	if a, ok := d.lone(); ok && d.constant == 0 && a.kind == atomSymbol {
		return a.text, true
	}
	return "", false
}

// Add returns d+e.
func (d Dim) Add(e Dim) Dim {
	sum, ok := add(d.constant, e.constant)
	switch {
	case !ok || d == unknown || e == unknown:
		return unknown
	case e.fixed():
		return Dim{sum, d.terms}
	case d.fixed():
		return Dim{sum, e.terms}
	}
	return append(d.expand(), e.expand()...).dim()
}

// Sub returns d-e.
func (d Dim) Sub(e Dim) Dim {
	if difference := d.constant - e.constant; d.terms == e.terms && d != unknown && (difference < d.constant) == (e.constant > 0) {
		return Fixed(difference)
	}
	return d.Add(e.Mul(Fixed(-1)))
}

// Mul returns d*e.
func (d Dim) Mul(e Dim) Dim {
	switch {
	case d.fixed() && e.fixed():
		if product, ok := multiply(d.constant, e.constant); ok {
			return Fixed(product)
		}
		return unknown
	case d == unknown || e == unknown:
		return unknown
	case d.Is(1):
		return e
	case e.Is(1):
		return d
	}
	return d.expand().times(e.expand())
}

// Div returns d/e rounded down, or [Unknown] if e is 0.
func (d Dim) Div(e Dim) Dim {
	switch {
	case e.Is(0) || d == unknown || e == unknown:
		return unknown
	case e.Is(-1):
		return d.Mul(e)
	case d.fixed() && e.fixed():
		return Fixed(floorDiv(d.constant, e.constant))
	case e.fixed() && e.constant < 0:
		return d.Mul(Fixed(-1)).Div(e.Mul(Fixed(-1)))
	case e.fixed():
		return d.divideByNumber(e.constant)
	}
	return d.divideByExpression(e)
}

// Min returns the smaller of d and e.
func (d Dim) Min(e Dim) Dim {
	switch {
	case d == unknown || e == unknown:
		return unknown
	case d.atMost(e):
		return d
	case e.atMost(d):
		return e
	}
	return opaque(atomMin, d, e)
}

// Max returns the larger of d and e.
func (d Dim) Max(e Dim) Dim {
	switch {
	case d == unknown || e == unknown:
		return unknown
	case d.atMost(e):
		return e
	case e.atMost(d):
		return d
	}
	return opaque(atomMax, d, e)
}

func (d Dim) atMost(e Dim) bool {
	if d.terms == e.terms {
		return d.constant <= e.constant
	}
	// Exporters write "to the end" as the largest int, which no dim can pass.
	return e.Is(math.MaxInt) || d.Is(math.MinInt) || e.Sub(d).NonNegative()
}

// NonNegative reports whether d is provably 0 or more.
func (d Dim) NonNegative() bool {
	const caseSplits = 4
	return d.nonNegative(caseSplits)
}

// Eval returns the value of d, given those of its symbols. It fails if d is
// unknown, a symbol has no value, or the arithmetic overflows or divides by 0.
func (d Dim) Eval(symbol func(name string) (int, bool)) (int, bool) {
	if d == unknown {
		return 0, false
	}
	var ok bool
	sum := d.constant
	for t := d.terms; t != (termList{}); t = t.Value().next {
		product := t.Value().coefficient
		for f := t.Value().factors; f != (factorList{}); f = f.Value().next {
			x, known := f.Value().atom.Value().eval(symbol)
			product, ok = multiply(product, x)
			if !ok || !known {
				return 0, false
			}
		}
		sum, ok = add(sum, product)
		if !ok {
			return 0, false
		}
	}
	return sum, true
}

// String gives the expression, such as "12*batch+1"; [Unknown] is "?".
func (d Dim) String() string {
	switch {
	case d.fixed():
		return strconv.Itoa(d.constant)
	case d == unknown:
		return "?"
	}
	return d.expand().String()
}

func add(a, b int) (int, bool) {
	sum := a + b
	return sum, (sum > a) == (b > 0)
}

func multiply(a, b int) (int, bool) {
	product := a * b
	return product, a|b == (a|b)&math.MaxInt16 || a == 0 || product/a == b && (a != -1 || b != math.MinInt)
}

func floorDiv(a, b int) int {
	if a%b != 0 && (a < 0) != (b < 0) {
		return a/b - 1
	}
	return a / b
}
