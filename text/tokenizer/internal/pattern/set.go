package pattern

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// set is characters as ranges in order, which neither touch nor overlap.
type set []runeRange

type runeRange struct{ lo, hi rune }

func single(r rune) set { return set{{r, r}} }

func setOf(tables ...*unicode.RangeTable) (s set) {
	add := func(lo, hi, stride rune) {
		if stride == 1 {
			s = append(s, runeRange{lo, hi})
			return
		}
		for r := lo; r <= hi; r += stride {
			s = append(s, runeRange{r, r})
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return union(s)
}

// union takes ranges in any order.
func union(sets ...set) (s set) {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b runeRange) int { return cmp.Compare(a.lo, b.lo) })
	for _, r := range all {
		if last := len(s) - 1; last >= 0 && r.lo <= s[last].hi+1 {
			s[last].hi = max(s[last].hi, r.hi)
		} else {
			s = append(s, r)
		}
	}
	return s
}

func (s set) complement() (out set) {
	next := rune(0)
	for _, r := range s {
		if next < r.lo {
			out = append(out, runeRange{next, r.lo - 1})
		}
		next = r.hi + 1
	}
	if next <= unicode.MaxRune {
		out = append(out, runeRange{next, unicode.MaxRune})
	}
	return out
}

func (s set) intersect(t set) set { return union(s.complement(), t.complement()).complement() }

// lastCased is beyond every character that has another case.
const lastCased = 0x1EFFF

// fold adds the other cases of each character.
func (s set) fold() set {
	var cases set
	for _, span := range s {
		for r := span.lo; r <= min(span.hi, lastCased); r++ {
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				cases = append(cases, runeRange{other, other})
			}
		}
	}
	return union(s, cases)
}

// String returns the set as a class that both engines read.
func (s set) String() string {
	if len(s) == 0 {
		return `[^\x{0}-\x{10FFFF}]`
	}
	var b strings.Builder
	for _, r := range s {
		fmt.Fprintf(&b, `\x{%X}`, r.lo)
		if r.lo < r.hi {
			fmt.Fprintf(&b, `-\x{%X}`, r.hi)
		}
	}
	return "[" + b.String() + "]"
}
