// Package table reads CSV as people and spreadsheets save it, a row at a time, and makes a model's inputs of it.
package table

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// Dialect settles what a file may leave in doubt. What is zero is found from the file's first rows.
type Dialect struct {
	Separator rune
	Decimal   rune
	Header    *bool
}

// row is a record that is not blank, with its cells trimmed.
type row struct {
	line  int
	cells []string
}

// filled returns the number of cells up to the last that is not empty.
func (r row) filled() int {
	n := len(r.cells)
	for n > 0 && r.cells[n-1] == "" {
		n--
	}
	return n
}

type reader struct {
	csv     *csv.Reader
	numbers numbers
	header  []string // nil if there is none
	width   int
	fields  int   // the cells in most rows, with any empty ones at the end
	skipped int   // rows above the table
	ahead   []row // read, and not yet returned
	err     error // what follows ahead
}

// A file's form is judged by this many lines, or by fewer long ones.
const sampleLines, leastSampleLines, sampleBytes = 200, 10, 1 << 18

// excelHint is a first line that names the separator.
var excelHint = regexp.MustCompile(`^"?sep=(.)"?\n`)

// newReader reads up to the first row of data. names are columns that a header is expected to have.
func newReader(text io.Reader, dialect Dialect, names []string) (*reader, error) {
	rest := bufio.NewReader(&lineEnds{Reader: text})
	var sample []byte
	for lines := 0; lines < leastSampleLines || lines < sampleLines && len(sample) < sampleBytes; lines++ {
		line, err := rest.ReadBytes('\n')
		if sample = append(sample, line...); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("line %d: %w", lines+1, err)
		}
	}
	if hint := excelHint.FindSubmatch(sample); hint != nil {
		if sample = sample[len(hint[0])-1:]; dialect.Separator == 0 {
			dialect.Separator = bytes.Runes(hint[1])[0]
		}
	}
	if dialect.Separator == 0 {
		dialect.Separator = findSeparator(sample)
	}
	r := &reader{
		csv:     newCSV(io.MultiReader(bytes.NewReader(sample), rest), dialect.Separator),
		numbers: numbers{decimal: dialect.Decimal, doubtPoints: dialect.Separator == ';'},
	}
	for r.err == nil && r.csv.InputOffset() < int64(len(sample)) {
		r.readAhead()
	}
	if r.err != nil && !errors.Is(r.err, io.EOF) {
		return nil, r.err
	}
	if len(r.ahead) == 0 {
		return nil, errors.New("the file is empty, want rows of data")
	}
	return r, r.findHeader(dialect.Header, names)
}

func newCSV(text io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	return r
}

func (r *reader) readAhead() {
	for r.err == nil {
		var cells []string
		if cells, r.err = r.csv.Read(); r.err != nil {
			return
		}
		if r.csv.Comma == ' ' && cells[0] == "#" && r.fields == 0 && len(r.ahead) == 0 {
			cells = cells[1:] // numpy.savetxt marks its header so
		}
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		if line, _ := r.csv.FieldPos(0); (row{cells: cells}).filled() > 0 {
			r.ahead = append(r.ahead, row{line, cells})
			return
		}
	}
}

var totals = regexp.MustCompile(`(?i)^((grand )?totals?|sum|summe|gesamt):?$`)

// next returns a row of data with a cell for each column, or io.EOF.
func (r *reader) next() (row, error) {
	if len(r.ahead) < 2 {
		r.readAhead()
	}
	if len(r.ahead) == 0 {
		return row{}, r.err
	}
	next := r.ahead[0]
	r.ahead = r.ahead[1:]
	if len(next.cells) < r.width || next.filled() > r.width {
		return row{}, fmt.Errorf("line %d has the cells %s, want %d like the rest of the table", next.line, brief(next.cells), r.width)
	}
	first := next.cells[slices.IndexFunc(next.cells, func(cell string) bool { return cell != "" })]
	if len(r.ahead) == 0 && errors.Is(r.err, io.EOF) && totals.MatchString(first) && next.hasNumber() {
		return row{}, fmt.Errorf("line %d starts with %q, so it holds totals and no data; remove it", next.line, first)
	}
	return next, nil
}

// lineEnds turns CR LF and a lone CR into LF.
type lineEnds struct {
	io.Reader
	afterCR bool
}

func (l *lineEnds) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	out := p[:0]
	for _, b := range p[:n] {
		if b == '\r' {
			out = append(out, '\n')
		} else if b != '\n' || !l.afterCR {
			out = append(out, b)
		}
		l.afterCR = b == '\r'
	}
	return len(out), err
}
