package table

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/tenon/tenon/internal/lists"
)

// Cells reads some columns of a table as they are written, for a model that takes text.
type Cells struct {
	rows          *reader
	columns, kept []int
}

// OpenCells reads the first rows of a table in UTF-8. With no columns in the options, it takes
// the one that has the usual name, or the only one.
func OpenCells(text io.Reader, options Options, usual string) (*Cells, error) {
	wanted := options.Columns
	if len(wanted) == 0 {
		wanted = []string{usual}
	}
	names := slices.DeleteFunc(slices.Concat(wanted, options.Keep), isNumber)
	rows, err := newReader(text, options.Dialect, names)
	if err != nil {
		return nil, err
	}
	rows.noteSkipped(options.Notes)
	c := &Cells{rows: rows}
	c.kept, err = rows.findAll(options.Keep)
	if err != nil {
		return nil, fmt.Errorf("--keep: %w", err)
	}
	c.columns, err = rows.findAll(wanted)
	switch {
	case err == nil:
	case len(options.Columns) > 0:
		return nil, fmt.Errorf("--columns: %w", err)
	case rows.width == 1:
		c.columns = []int{0}
	default:
		return nil, fmt.Errorf("%w; say with --columns which holds the text", err)
	}
	return c, nil
}

// Next returns a row's line, its chosen cells and its kept ones, or [io.EOF].
func (c *Cells) Next() (line int, cells, kept []string, err error) {
	r, err := c.rows.next()
	if err != nil {
		return 0, nil, nil, err
	}
	if c.rows.header != nil && r.filled() > c.rows.named { // a text would lose what follows its first comma
		return 0, nil, nil, fmt.Errorf("line %d has the cells %s, but the header has %d; put a text that holds %q in quotes, or say --separator",
			r.line, brief(r.cells), c.rows.named, c.rows.scanner.separator)
	}
	return r.line, lists.Map(c.columns, r.text), lists.Map(c.kept, r.text), nil
}

// Lines returns text in which every line ends in LF, however the system that wrote it ends them.
func Lines(text io.Reader) *bufio.Reader { return bufio.NewReader(lineEnds{bufio.NewReader(text)}) }
