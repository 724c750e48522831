package table

import (
	"bytes"
	"slices"
	"strings"
)

// split returns the rows of a sample that are not blank, and how many quotes are out of place in them.
func split(sample []byte, separator rune) (rows []row, strays int) {
	s := newScanner(bytes.NewReader(sample), separator)
	for r, err := s.next(); err == nil; r, err = s.next() {
		if len(r.cells) > 1 || r.filled() > 0 {
			rows = append(rows, r)
		}
	}
	return rows, s.strays
}

// findSeparator picks the one that leaves the fewest quotes out of place, then that sets the most numbers
// apart, then that splits the most lines alike. A comma loses a tie, since it may be a decimal mark.
func findSeparator(sample []byte) rune {
	best := ','
	var bestScore []int
	for _, separator := range ";\t|," {
		rows, strays := split(sample, separator)
		fields := usualLength(rows)
		if fields < 2 {
			continue
		}
		rows = slices.DeleteFunc(rows, func(r row) bool { return len(r.cells) != fields })
		numbers := 0
		for _, r := range rows {
			numbers += count(r.cells, isNumber)
		}
		if score := []int{-strays, numbers, len(rows)}; slices.Compare(score, bestScore) > 0 {
			best, bestScore = separator, score
		}
	}
	if bestScore == nil && isSpaced(sample) {
		return ' '
	}
	return best
}

// isSpaced reports whether at least half the lines are numbers with spaces between them, as numpy.savetxt
// writes. A line such as "1 234" may be one number, and does not count.
func isSpaced(sample []byte) bool {
	lines, spaced := 0, 0
	for line := range strings.Lines(string(sample)) {
		cells := strings.Fields(line)
		if len(cells) > 0 {
			lines++
		}
		if len(cells) > 1 && (row{cells: cells}).isData() && !isNumber(strings.TrimSpace(line)) {
			spaced++
		}
	}
	return spaced > 0 && 2*spaced >= lines
}

// usualLength returns the most frequent number of cells. A tie goes to the rows further down, below any title.
func usualLength(rows []row) (usual int) {
	counts := map[int]int{}
	for _, r := range rows {
		counts[len(r.cells)]++
		if counts[len(r.cells)] >= counts[usual] {
			usual = len(r.cells)
		}
	}
	return usual
}

func count[T any](list []T, is func(T) bool) (n int) {
	for _, item := range list {
		if is(item) {
			n++
		}
	}
	return n
}
