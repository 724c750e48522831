package table

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// findSeparator picks the one that sets the most numbers apart, or else that splits the most lines alike.
// A comma loses a tie, since it may be a decimal mark.
func findSeparator(sample []byte) rune {
	best, bestScore := ',', []int{0, 0}
	for _, separator := range ";\t|," {
		var rows []row
		r := newCSV(bytes.NewReader(sample), separator)
		for cells, err := r.Read(); err == nil; cells, err = r.Read() {
			rows = append(rows, row{cells: cells})
		}
		score, fields := []int{0, 0}, usualLength(rows)
		for _, row := range rows {
			if len(row.cells) != fields || fields < 2 {
				continue
			}
			score[1]++
			for _, cell := range row.cells {
				if isNumber(strings.TrimSpace(cell)) {
					score[0]++
				}
			}
		}
		if slices.Compare(score, bestScore) > 0 {
			best, bestScore = separator, score
		}
	}
	if bestScore[1] == 0 && isSpaced(sample) {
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
		if counts[len(r.cells)]++; counts[len(r.cells)] >= counts[usual] {
			usual = len(r.cells)
		}
	}
	return usual
}

func (r row) hasNumber() bool { return slices.ContainsFunc(r.cells, isNumber) }

// isData reports whether the row is surely no title: it has nothing but numbers and gaps.
func (r row) isData() bool {
	return !slices.ContainsFunc(r.cells, func(cell string) bool { return !isNumber(cell) && !isMissing(cell) })
}

// namesColumns reports whether the row has a word for each column. The first may lack one, as an index does.
func (r row) namesColumns(width int) bool {
	return r.filled() >= width && !r.hasNumber() && !r.isData() && !slices.Contains(r.cells[1:width], "")
}

// countsColumns reports whether the row is 0, 1, 2 and so on, which is how pandas names columns by default.
func (r row) countsColumns() bool {
	cells := r.cells[:r.filled()]
	if cells[0] == "" {
		cells = cells[1:]
	}
	for i, cell := range cells {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return len(cells) > 1
}

// findHeader sets the header and the width, and drops the rows above the data.
func (r *reader) findHeader(wanted *bool, names []string) error {
	r.fields = usualLength(r.ahead)
	for _, row := range r.ahead {
		if len(row.cells) == r.fields {
			r.width = max(r.width, row.filled())
		}
	}
	at := headerOf(r.ahead, r.width, names)
	top := slices.IndexFunc(r.ahead, func(w row) bool { return w.filled() > 1 || w.isData() || len(w.cells) == r.fields })
	const choose = "may be the header or a row of data; say --header=true or --header=false"
	switch {
	case wanted != nil && !*wanted:
		at = -1
	case wanted != nil && at < 0:
		at = top
	case wanted != nil:
	case at < 0 && r.ahead[top].countsColumns() && len(r.ahead) > top+1:
		return fmt.Errorf("line %d counts from 0, so it %s", r.ahead[top].line, choose)
	case at >= 0 && matches(r.ahead[at], names) == 0 && !slices.ContainsFunc(r.ahead, row.hasNumber) && len(r.ahead) > at+1:
		return fmt.Errorf("the table has only text, such as %s, so line %d %s", brief(r.ahead[at+1].cells), r.ahead[at].line, choose)
	}
	if r.skipped = top; at >= 0 {
		r.skipped = at
		r.width, top = max(r.width, r.ahead[at].filled()), at+1
		r.header = make([]string, r.width)
		copy(r.header, r.ahead[at].cells)
	}
	if r.ahead = r.ahead[top:]; len(r.ahead) == 0 {
		if r.readAhead(); len(r.ahead) == 0 {
			return fmt.Errorf("the file has a header and no rows of data; %s", r.describe())
		}
	}
	return nil
}

// headerOf returns the row that has the most of the names, or else the first that names each column, or -1.
func headerOf(rows []row, width int, names []string) int {
	named, most, worded, whole := -1, 0, -1, false
	for i, row := range rows {
		if row.isData() {
			break
		}
		// Below a whole row with a number in it, words are a row with mistakes.
		if n := matches(row, names); n > most && (!whole || !row.hasNumber() && 2*row.filled() > width) {
			named, most = i, n
		}
		if worded < 0 && !whole && row.namesColumns(width) {
			worded = i
		}
		whole = whole || row.filled() == width && row.hasNumber() && (width > 2 || isNumber(row.cells[0]))
	}
	if named >= 0 && (worded < 0 || most > 1 || named <= worded) {
		return named
	}
	return worded
}

func matches(r row, names []string) (n int) {
	for _, name := range names {
		if slices.ContainsFunc(r.cells, func(cell string) bool { return sameName(cell, name) }) {
			n++
		}
	}
	return n
}

func sameName(a, b string) bool { return strings.EqualFold(norm.NFC.String(a), norm.NFC.String(b)) }

// find returns the column that has a name, in the same letter case if there is one, or a number from 1.
func (r *reader) find(name string) (int, error) {
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, sameName} {
		is := func(cell string) bool { return same(cell, name) }
		if at := slices.IndexFunc(r.header, is); at >= 0 {
			if slices.ContainsFunc(r.header[at+1:], is) {
				return 0, fmt.Errorf("two columns are named %q, want one", name)
			}
			return at, nil
		}
	}
	if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= r.width {
		return n - 1, nil
	}
	return 0, fmt.Errorf("no column is named %q; %s", name, r.describe())
}

func (r *reader) name(column int) string {
	if r.header == nil || r.header[column] == "" {
		return strconv.Itoa(column + 1)
	}
	return r.header[column]
}

func (r *reader) describe() string {
	if r.header == nil {
		return fmt.Sprintf("the file has no header, and columns 1 to %d when split at %q", r.width, r.csv.Comma)
	}
	return "the header has " + brief(r.header)
}

func brief(words []string) string {
	const most = 8
	if len(words) > most {
		return fmt.Sprintf("%.40q and %d more", words[:most], len(words)-most)
	}
	return fmt.Sprintf("%.40q", words)
}
