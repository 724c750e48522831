package table

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

// ReadCells gives use each row's line, its chosen cells and its kept ones, as they are written in a table in UTF-8.
// With no columns in the options, it takes the one that has the usual name, or the only one.
func ReadCells(text io.Reader, options Options, usual string, use func(line int, cells, kept []string) error) error {
	wanted := options.Columns
	if len(wanted) == 0 {
		wanted = []string{usual}
	}
	rows, kept, err := options.open(text, slices.Concat(wanted, options.Keep), tensor.Unknown())
	if err != nil {
		return err
	}
	columns, err := rows.findAll(wanted)
	switch {
	case err == nil:
	case len(options.Columns) > 0:
		return fmt.Errorf("--columns: %w", err)
	case rows.width == 1:
		columns = []int{0}
	default:
		return fmt.Errorf("%w; say with --columns which holds the text", err)
	}
	for {
		r, err := rows.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if rows.header != nil && r.filled() > rows.named { // a text would lose what follows its first comma
			return fmt.Errorf("line %d has the cells %s, but the header has %d; put a text that holds %q in quotes, or say --separator",
				r.line, brief(r.cells), rows.named, rows.scanner.separator)
		}
		if err := use(r.line, lists.Map(columns, r.text), lists.Map(kept, r.text)); err != nil {
			return err
		}
	}
}

// Lines returns text in which every line ends in LF, however the system that wrote it ends them.
func Lines(text io.Reader) *bufio.Reader { return bufio.NewReader(lineEnds{bufio.NewReader(text)}) }
