package table

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/lists"
)

func (r row) hasNumber() bool { return slices.ContainsFunc(r.cells, isNumber) }

// quotesNumbers reports whether the row has numbers, and all in quotes, as R writes names.
func (r row) quotesNumbers() bool {
	for i, cell := range r.cells {
		if isNumber(cell) && !r.written[i].quoted {
			return false
		}
	}
	return r.hasNumber()
}

// isData reports whether the row is surely no title: it has nothing but numbers and gaps.
func (r row) isData() bool {
	return !slices.ContainsFunc(r.cells, func(cell string) bool { return !isNumber(cell) && !isMissing(cell) && !infinity.MatchString(cell) })
}

// namesColumns reports whether the row has a word for each column. The first may lack one, as an index does.
// One NA may be a name, but two are gaps.
func (r row) namesColumns(width int) bool {
	return r.filled() >= width && !r.hasNumber() && !r.isData() && !slices.Contains(r.cells[1:width], "") &&
		count(r.cells[1:width], isMissing) < 2
}

// findHeader sets the header and the width, and drops the rows above the data.
func (r *reader) findHeader(wanted *bool, names []string) error {
	rows := lists.Map(r.ahead, func(e entry) row { return e.row })
	filled := slices.DeleteFunc(slices.Clone(rows), func(w row) bool { return w.filled() == 0 })
	r.fields = max(usualLength(filled), 1)
	r.width = 1
	for _, w := range rows {
		if len(w.cells) == r.fields {
			r.width = max(r.width, w.filled())
		}
	}
	at := headerOf(rows, r.width, names)
	top := slices.IndexFunc(rows, func(w row) bool { return w.filled() > 1 || w.isData() || len(w.cells) == r.fields })
	var doubt string
	switch {
	case wanted != nil && !*wanted:
		at = -1
	case wanted != nil && at < 0:
		at = top
	case wanted != nil:
	case at < 0:
		doubt = doubtData(rows[top], rows[top+1:])
	case matches(rows[at], names) == 0:
		doubt, top = doubtHeader(rows[at], rows[at+1:]), at
	}
	named := slices.IndexFunc(rows, func(w row) bool { return matches(w, names) > 0 })
	if doubt != "" && r.width == 1 && named > top {
		return fmt.Errorf("line %d has the name %.40q, so what is above it may be a title or data; remove a title, or say of line %d --header=true or --header=false",
			rows[named].line, rows[named].cells[0], rows[top].line)
	}
	if doubt != "" {
		return fmt.Errorf("%s, so line %d may be the header or a row of data; say --header=true or --header=false", doubt, rows[top].line)
	}
	if at < 0 {
		r.ahead = r.ahead[top:]
		r.skipped = top
		for _, g := range r.ahead[0].gaps {
			if !g.blank {
				r.skipped += g.count
			}
		}
		r.ahead[0].gaps = nil
		return nil
	}
	r.skipped = at
	r.width = max(r.width, rows[at].filled())
	r.header = make([]string, r.width)
	r.named = copy(r.header, rows[at].cells)
	r.ahead = r.ahead[at+1:]
	if len(r.ahead) == 0 {
		r.readAhead()
	}
	if len(r.ahead) == 0 {
		return fmt.Errorf("the file has a header and no rows of data; %s", r.describe())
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

func matches(r row, names []string) int {
	return count(names, func(name string) bool {
		return slices.ContainsFunc(r.cells, func(cell string) bool { return sameName(cell, name) })
	})
}

// cellsOf returns the cells of a column that are not missing.
func cellsOf(rows []row, column int) (cells []string) {
	for _, r := range rows {
		if column < len(r.cells) && !isMissing(r.cells[column]) {
			cells = append(cells, r.cells[column])
		}
	}
	return cells
}

// placeholder matches what people and spreadsheets put where a number belongs.
var placeholder = regexp.MustCompile(`(?i)^([^\pL\d]*|#[\pL/\d]+[!?]|missing|unknown|undefined|nil|nat|n\.?[ad]\.?|\\N|[-+−(<>~]*\p{Sc}? ?[\d.,]+ ?[%\p{Sc})]?)$`)

// doubtHeader says why a row of words may be data, or returns "". It is a header if it has a name above numbers.
func doubtHeader(first row, rest []row) string {
	if len(rest) == 0 {
		return ""
	}
	var aboveNumbers []string
	for column, cell := range first.cells {
		below := cellsOf(rest, column)
		if slices.ContainsFunc(below, isNumber) {
			aboveNumbers = append(aboveNumbers, cell)
		} else if slices.Contains(below, cell) {
			return fmt.Sprintf("%.40q comes again in its column", cell)
		}
	}
	if aboveNumbers == nil {
		return "the table has only text, such as " + brief(rest[0].cells)
	}
	names := slices.DeleteFunc(slices.Clone(aboveNumbers), func(cell string) bool {
		return isMissing(cell) || infinity.MatchString(cell) || placeholder.MatchString(cell)
	})
	if len(names) == 0 || len(names) > 1 && len(slices.Compact(names)) == 1 {
		return "the columns of numbers start with " + brief(aboveNumbers)
	}
	return ""
}

// doubtData says why a row with numbers may be a header, or returns "". Numbers that name
// columns differ from each other, and are unlike those below them.
func doubtData(first row, rest []row) string {
	labels := first.series()
	if len(rest) == 0 || len(labels) == 0 {
		return ""
	}
	isRare := func(is func(series) bool) bool {
		return is(labels) && 2*count(rest, func(r row) bool { return is(r.series()) }) <= len(rest)
	}
	switch {
	case len(labels) > 1 && labels.countsFromZero() && count(first.cells, isNumber) == count(first.cells, func(cell string) bool { return cell != "" }):
		return "the first row counts from 0"
	case first.quotesNumbers() && !slices.ContainsFunc(rest, row.quotesNumbers) && slices.ContainsFunc(rest, row.hasNumber):
		return "only the first row has its numbers in quotes"
	case isRare(series.isYears) || isRare(series.isRunOfYears):
		return "the first row has years"
	case isRare(func(s series) bool { return len(s) > 2 && s.isEven() }):
		return "the first row goes in even steps"
	case len(rest) > 1 && (len(labels) > 1 && labels.isDistinct() || labels.countsFromZero()) && standsOut(first, rest):
		return "the numbers of the first row are unlike those below"
	}
	return ""
}

// standsOut reports whether each number of the first row is alone in its column in having no decimals, or in its size.
func standsOut(first row, rest []row) bool {
	for column, cell := range first.cells {
		x, ok := plainNumber(cell)
		if !ok {
			continue
		}
		below := cellsOf(rest, column)
		hasDecimals := func(cell string) bool { return strings.ContainsAny(cell, ".,eE") }
		isFarSmaller := func(cell string) bool {
			y, ok := plainNumber(strings.Replace(cell, ",", ".", 1))
			return ok && 10*math.Abs(y) < math.Abs(x)
		}
		byDecimals := !hasDecimals(cell) && count(below, hasDecimals) == len(below)
		if len(below) == 0 || !byDecimals && count(below, isFarSmaller) < len(below) {
			return false
		}
	}
	return true
}

func plainNumber(cell string) (float64, bool) {
	x, err := strconv.ParseFloat(cell, 64)
	return x, err == nil && isNumber(cell)
}

// series is the numbers of a row.
type series []float64

// series returns nil if the row has a number that no one would name a column by, such as 1,5.
func (r row) series() (s series) {
	for _, cell := range r.cells {
		if x, ok := plainNumber(cell); ok {
			s = append(s, x)
		} else if isNumber(cell) {
			return nil
		}
	}
	return s
}

func (s series) everyStep(is func(step float64) bool) bool {
	for i := 1; i < len(s); i++ {
		if !is(s[i] - s[i-1]) {
			return false
		}
	}
	return len(s) > 0
}

func (s series) isDistinct() bool {
	return len(s) > 0 && len(slices.Compact(slices.Sorted(slices.Values(s)))) == len(s)
}

func (s series) isWhole() bool {
	return !slices.ContainsFunc(s, func(x float64) bool { return x != math.Trunc(x) })
}

func (s series) isEven() bool {
	return s.isWhole() && s.everyStep(func(step float64) bool { return step != 0 && step == s[1]-s[0] })
}

// countsFromZero reports whether the numbers are those by which pandas names columns by default.
func (s series) countsFromZero() bool {
	return s.everyStep(func(step float64) bool { return step == 1 }) && s[0] == 0
}

func (s series) isYears() bool {
	return len(s) > 0 && slices.Min(s) >= 1900 && slices.Max(s) <= 2100 && s.isWhole() && s.isDistinct()
}

func (s series) isRunOfYears() bool {
	return s.isYears() && s.everyStep(func(step float64) bool { return math.Abs(step) == 1 })
}
