package tensor

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unique"
)

// A Dim is a polynomial over atoms. It is stored as interned lists in a
// canonical order, which makes equality a pointer comparison and lets the
// collector free expressions that nobody holds. Arithmetic expands it to slices.
type (
	termList = unique.Handle[termNode]
	termNode struct {
		coefficient int
		factors     factorList
		next        unique.Handle[termNode]
	}
	factorList = unique.Handle[factorNode]
	factorNode struct {
		atom unique.Handle[atom]
		next unique.Handle[factorNode]
	}

	polynomial []term
	term       struct {
		coefficient int
		factors     []unique.Handle[atom] // sorted, and repeated for powers
	}
)

// Limits past which an expression becomes unknown.
const (
	maxTerms    = 16
	maxDegree   = 12
	maxAtomText = 1024
)

// expand lists the terms of d, highest degree first.
func (d Dim) expand() polynomial {
	var p polynomial
	for t := d.terms; t != (termList{}); t = t.Value().next {
		next := term{coefficient: t.Value().coefficient}
		for f := t.Value().factors; f != (factorList{}); f = f.Value().next {
			next.factors = append(next.factors, f.Value().atom)
		}
		p = append(p, next)
	}
	if d.constant != 0 {
		p = append(p, term{coefficient: d.constant})
	}
	return p
}

// dim sorts p in place, adds up like terms and interns the result.
func (p polynomial) dim() Dim {
	slices.SortFunc(p, func(s, t term) int {
		return cmp.Or(len(t.factors)-len(s.factors), slices.CompareFunc(s.factors, t.factors, compareAtoms))
	})
	var d Dim
	for end, count := len(p), 0; end > 0; {
		factors, sum, ok := p[end-1].factors, 0, true
		for ; ok && end > 0 && slices.Equal(p[end-1].factors, factors); end-- {
			sum, ok = add(sum, p[end-1].coefficient)
		}
		switch {
		case !ok:
			return unknown
		case len(factors) == 0:
			d.constant = sum
		case sum != 0:
			count++
			if count > maxTerms || len(factors) > maxDegree {
				return unknown
			}
			var list factorList
			for _, a := range slices.Backward(factors) {
				list = unique.Make(factorNode{a, list})
			}
			d.terms = unique.Make(termNode{sum, list, d.terms})
		}
	}
	return d
}

func (p polynomial) times(q polynomial) Dim {
	product := make(polynomial, 0, len(p)*len(q))
	for _, s := range p {
		for _, t := range q {
			coefficient, ok := multiply(s.coefficient, t.coefficient)
			if !ok {
				return unknown
			}
			factors := slices.Concat(s.factors, t.factors)
			slices.SortFunc(factors, compareAtoms)
			product = append(product, term{coefficient, factors})
		}
	}
	return product.dim()
}

// over returns s/t if that is a term.
func (s term) over(t term) (term, bool) {
	factors := slices.Clone(s.factors)
	for _, a := range t.factors {
		i := slices.Index(factors, a)
		if i < 0 {
			return term{}, false
		}
		factors = slices.Delete(factors, i, i+1)
	}
	quotient, exact := Fixed(s.coefficient).Div(Fixed(t.coefficient)).Int()
	return term{quotient, factors}, exact && s.coefficient%t.coefficient == 0
}

// exactQuotient does long division, and fails if there is a remainder.
func (d Dim) exactQuotient(divisor polynomial) (Dim, bool) {
	var quotient polynomial
	for !d.Is(0) {
		if d == unknown || len(quotient) > maxTerms {
			return unknown, false
		}
		next, ok := d.expand()[0].over(divisor[0])
		if !ok {
			return unknown, false
		}
		quotient = append(quotient, next)
		d = d.Sub(divisor.times(polynomial{next}))
	}
	return quotient.dim(), true
}

func (d Dim) divideByExpression(e Dim) Dim {
	divisor := e.expand()
	common := 0
	for _, t := range divisor {
		common = gcd(common, t.coefficient)
	}
	for i := range divisor {
		divisor[i].coefficient /= common
	}
	if quotient, ok := d.exactQuotient(divisor); ok {
		return quotient.Div(Fixed(common))
	}
	return opaque(atomDiv, d, e)
}

// divideByNumber moves all it can out of a division by k > 0, so that the
// sizes after two chains of strided windows compare equal when they are.
func (d Dim) divideByNumber(k int) Dim {
	whole, rest := polynomial{{coefficient: floorDiv(d.constant, k)}}, polynomial{}
	common := k
	for _, t := range (Dim{terms: d.terms}).expand() {
		if t.coefficient%k == 0 {
			whole = append(whole, term{t.coefficient / k, t.factors})
		} else {
			rest, common = append(rest, t), gcd(common, t.coefficient)
		}
	}
	if len(rest) == 0 {
		return whole.dim()
	}
	for i := range rest {
		rest[i].coefficient /= common
	}
	offset := Fixed((d.constant - floorDiv(d.constant, k)*k) / common)
	numerator, divisor := rest.dim().Add(offset), Fixed(k/common)
	if inner, ok := numerator.lone(); ok && inner.kind == atomDiv && inner.y.fixed() {
		return whole.dim().Add(inner.x.Add(offset.Mul(inner.y)).Div(inner.y.Mul(divisor)))
	}
	return whole.dim().Add(opaque(atomDiv, numerator, divisor))
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}

// nonNegative looks at signs, and then splits a min or max into its two cases.
func (d Dim) nonNegative(splits int) bool {
	if d.fixed() || d == unknown {
		return d != unknown && d.constant >= 0
	}
	p := d.expand()
	if !slices.ContainsFunc(p, term.mayBeNegative) {
		return true
	}
	for i, t := range p {
		if splits == 0 || len(t.factors) != 1 {
			continue
		}
		if a := t.factors[0].Value(); a.kind == atomMin || a.kind == atomMax {
			rest, scale := slices.Delete(p, i, i+1).dim(), Fixed(t.coefficient)
			with := func(x Dim) bool { return rest.Add(x.Mul(scale)).nonNegative(splits - 1) }
			if (a.kind == atomMax) == (t.coefficient > 0) {
				return with(a.x) || with(a.y)
			}
			return with(a.x) && with(a.y)
		}
	}
	return false
}

func (s term) mayBeNegative() bool {
	return s.coefficient < 0 || slices.ContainsFunc(s.factors, func(a unique.Handle[atom]) bool { return a.Value().mayBeNegative })
}

func (p polynomial) String() string {
	var b strings.Builder
	for i, t := range p {
		if i > 0 && t.coefficient > 0 {
			b.WriteByte('+')
		}
		var parts []string
		if len(t.factors) == 0 || t.coefficient != 1 && t.coefficient != -1 {
			parts = append(parts, strconv.Itoa(t.coefficient))
		} else if t.coefficient == -1 {
			b.WriteByte('-')
		}
		for _, a := range t.factors {
			parts = append(parts, a.Value().text)
		}
		b.WriteString(strings.Join(parts, "*"))
	}
	return b.String()
}
