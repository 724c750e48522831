// Package table reads CSV as people and spreadsheets save it, a row at a time, and makes a model's inputs of it.
package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
)

// Dialect settles what a file may leave in doubt. What is zero is found from the file's first rows.
type Dialect struct {
	Separator rune
	Decimal   rune
	Header    *bool
	// EmptyRows says whether those within the table are data. By default a row of
	// empty cells is, and a blank line is not.
	EmptyRows *bool
}

// entry is a row that is not empty, and the empty ones just above it.
type entry struct {
	row
	gaps []gap
}

// gap is a run of empty rows. A spreadsheet may save a million, so they are only counted.
type gap struct {
	line, count int
	blank       bool // they have no separators
}

type reader struct {
	scanner   *scanner
	numbers   numbers
	emptyRows *bool
	header    []string // nil if there is none
	named     int      // the cells in the header's row
	width     int
	fields    int     // the cells in most rows, with any empty ones at the end
	skipped   int     // rows above the table
	ahead     []entry // read, and not yet returned
	gaps      []gap   // that follow ahead
	err       error   // what follows those
}

// A file's form is judged by this many lines, or by fewer long ones.
const sampleLines, leastSampleLines, sampleBytes = 200, 10, 1 << 18

// excelHint is a first line that names the separator.
var excelHint = regexp.MustCompile(`^"?sep=(.)"?\n`)

// newReader reads up to the first row of data. names are columns that a header is expected to have.
func newReader(text io.Reader, dialect Dialect, names []string) (*reader, error) {
	rest := Lines(text)
	sample, err := readSample(rest)
	if err != nil {
		return nil, err
	}
	if hint := excelHint.FindSubmatch(sample); hint != nil {
		sample = sample[len(hint[0])-1:]
		if dialect.Separator == 0 {
			dialect.Separator = bytes.Runes(hint[1])[0]
		}
	}
	if dialect.Separator == 0 {
		dialect.Separator = findSeparator(sample)
	}
	sampled, _ := split(sample, dialect.Separator)
	r := &reader{
		scanner:   newScanner(io.MultiReader(bytes.NewReader(sample), rest), dialect.Separator),
		numbers:   numbers{decimal: dialect.Decimal, doubtPoints: dialect.Separator == ';'},
		emptyRows: dialect.EmptyRows,
		fields:    usualLength(sampled),
	}
	for lines := bytes.Count(sample, []byte("\n")); r.err == nil && r.scanner.lines <= lines; {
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

func readSample(text *bufio.Reader) (sample []byte, err error) {
	for lines := 0; lines < leastSampleLines || lines < sampleLines && len(sample) < sampleBytes; lines++ {
		line, err := text.ReadBytes('\n')
		sample = append(sample, line...)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("line %d: %w", lines+1, err)
		}
	}
	return sample, nil
}

// readAhead adds an entry, or sets err.
func (r *reader) readAhead() {
	for r.err == nil {
		var next row
		next, r.err = r.scanner.next()
		if r.err != nil {
			return
		}
		if r.scanner.separator == " " && next.line == 1 && next.cells[0] == "#" && len(next.cells) > 1 {
			next.cells, next.written = next.cells[1:], next.written[1:] // numpy.savetxt marks its header so
		}
		// pandas writes "" for a missing value in a single column.
		if next.filled() > 0 || r.fields <= 1 && len(next.cells) == 1 && next.written[0].quoted {
			r.ahead = append(r.ahead, entry{next, r.gaps})
			r.gaps = nil
			return
		}
		blank := len(next.cells) == 1
		if last := len(r.gaps) - 1; last >= 0 && r.gaps[last].blank == blank {
			r.gaps[last].count++
		} else {
			r.gaps = append(r.gaps, gap{next.line, 1, blank})
		}
	}
}

// next returns a row of data with a cell for each column, or io.EOF.
func (r *reader) next() (row, error) {
	if len(r.ahead) < 2 {
		r.readAhead()
	}
	if len(r.ahead) == 0 {
		return row{}, r.err
	}
	next := &r.ahead[0]
	for ; len(next.gaps) > 0; next.gaps = next.gaps[1:] {
		g := &next.gaps[0]
		isData := !g.blank
		if r.emptyRows != nil {
			isData = *r.emptyRows
		} else if g.blank && r.fields == 1 {
			return row{}, fmt.Errorf("line %d is blank, which in a single column may be a missing value or no row; say --empty-rows score or --empty-rows skip", g.line)
		}
		if isData && g.count > 0 {
			g.line++
			g.count--
			return row{g.line - 1, make([]string, r.width), make([]written, r.width)}, nil
		}
	}
	r.ahead = r.ahead[1:]
	if len(next.cells) < r.width || next.filled() > r.width {
		err := fmt.Errorf("line %d has the cells %s, want %d like the rest of the table", next.line, brief(next.cells), r.width)
		if next.filled() > r.width && !next.isData() {
			err = fmt.Errorf("%w; put a text that holds %q in quotes, or say --separator", err, r.scanner.separator)
		}
		return row{}, err
	}
	return next.row, nil
}

// ended reports whether next has returned the last row.
func (r *reader) ended() bool { return len(r.ahead) == 0 && errors.Is(r.err, io.EOF) }
