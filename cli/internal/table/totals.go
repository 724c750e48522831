package table

import (
	"math"
	"regexp"
	"slices"
)

var totalsLabel = regexp.MustCompile(`(?i)^((grand )?totals?|sum|summe|gesamt):?$`)

// label returns the word by which a row with numbers may call itself one of totals, or "".
func (r row) label() string {
	at := slices.IndexFunc(r.cells, func(cell string) bool { return cell != "" })
	if at < 0 || !totalsLabel.MatchString(r.cells[at]) || !r.hasNumber() {
		return ""
	}
	return r.cells[at]
}

// tally follows a column of numbers.
type tally struct {
	last       float64
	sum, sizes float64 // of those before the last, and of their magnitudes
	count      int
}

func (t *tally) add(x float64) {
	if !math.IsNaN(t.last) {
		t.sum += t.last
		t.sizes += math.Abs(t.last)
	}
	t.last = x
	t.count++
}

// holdTotals reports whether the last row's numbers are mostly sums of those above, or are all missing.
// A spreadsheet saves numbers as it shows them, so a sum may be off by their rounding.
func holdTotals(tallies []tally) bool {
	sums, others := 0, 0
	for _, t := range tallies {
		switch {
		case t.count == 0 || math.IsNaN(t.last):
		case t.count == 1 || math.Abs(t.last-t.sum) > 0.01*math.Abs(t.sum)+1e-6*t.sizes:
			others++
		case t.sizes > 0:
			sums++
		}
	}
	return (sums > others || others == 0) && slices.ContainsFunc(tallies, func(t tally) bool { return t.count > 0 })
}
