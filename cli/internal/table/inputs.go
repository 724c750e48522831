package table

import (
	"fmt"
	"io"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/literal"
	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Options says how a table feeds a model. A column goes by its name, or by its number from 1.
type Options struct {
	Dialect
	Columns []string // those that fill the inputs, in order; by default those named as the inputs, or else all
	Keep    []string // those that come with each batch as text
	// Unknown says whether a value outside a column's categories goes to the model. By default it does if it tolerates them.
	Unknown *bool
	// Notes is told what was assumed or looks wrong, but does not stop the reading.
	Notes func(string)
}

// open reads up to the first row of data, and finds the kept columns. Names are those that a header
// is expected to have, and wanted counts the columns that the caller needs.
func (o Options) open(text io.Reader, names []string, wanted tensor.Dim) (rows *reader, kept []int, err error) {
	rows, err = newReader(text, o.Dialect, slices.DeleteFunc(names, isNumber))
	if err != nil {
		return nil, nil, err
	}
	if rows.skipped > 0 {
		o.Notes(fmt.Sprintf("the data starts at line %d; rows skipped above the table: %d", rows.ahead[0].line, rows.skipped))
	}
	if rows.header == nil && wanted.Is(rows.fields) {
		rows.width = rows.fields // the last columns are wanted, and only empty so far
	}
	kept, err = rows.findAll(o.Keep)
	if err != nil {
		return nil, nil, fmt.Errorf("--keep: %w", err)
	}
	return rows, kept, nil
}

// Inputs reads a table as batches of a model's inputs.
type Inputs struct {
	// Fixed is the number of rows that the model takes at once, or 0 if it takes any.
	Fixed int
	// KeptNames are the names of the kept columns.
	KeptNames []string

	rows    *reader
	feeds   []*feed
	kept    []int
	notes   func(string)
	unknown *bool
	tallies []tally // for each column of each feed
}

// feed fills one input.
type feed struct {
	tenon.Port
	columns      []int
	dims         []int // of one row's share
	batched      bool  // the input's first axis counts rows
	elements     *codec.List
	vocabularies []*vocabulary // for each column; nil if it has no categories
}

// Open reads the first rows of a table in UTF-8, and matches its columns to the ports.
func Open(text io.Reader, ports []tenon.Port, options Options) (*Inputs, error) {
	in, names := &Inputs{notes: options.Notes, unknown: options.Unknown}, slices.Concat(options.Columns, options.Keep)
	wanted := tensor.Fixed(len(options.Keep))
	for _, port := range ports {
		if port.Type.Kind != operator.KindTensor {
			return nil, fmt.Errorf("input %q is a %v, but a table fills tensors; give it as JSON", port.Name, port.Type)
		}
		f := &feed{Port: port, elements: codec.NewList(port.Type.DType, 0)}
		in.feeds = append(in.feeds, f)
		wanted = wanted.Add(f.rowShape().Size())
		if size, fixed := f.rowShape().Size().Int(); !fixed || size == 1 {
			names = append(names, port.Name)
		}
	}
	var err error
	in.rows, in.kept, err = options.open(text, names, wanted)
	if err != nil {
		return nil, err
	}
	in.KeptNames = lists.Map(in.kept, in.rows.name)
	columns, err := in.choose(options.Columns)
	if err == nil {
		err = in.share(columns)
	}
	if err != nil {
		return nil, err
	}
	in.tallies = make([]tally, len(columns))
	for _, f := range in.feeds {
		f.vocabularies = make([]*vocabulary, len(f.columns))
		if len(f.columns) > 1 && in.rows.header != nil && len(options.Columns) == 0 {
			in.notes(fmt.Sprintf("input %q gets the columns in the file's order, %s; --columns sets another", f.Name, brief(lists.Map(f.columns, in.rows.name))))
		}
		for _, row := range in.rows.ahead {
			for _, column := range f.columns {
				if f.Type.DType != tensor.String && column < len(row.cells) {
					in.rows.numbers.learn(row.cells[column])
				}
			}
		}
	}
	return in, nil
}

// choose returns the columns that fill the inputs.
func (in *Inputs) choose(named []string) (columns []int, err error) {
	if len(named) > 0 {
		return in.rows.findAll(named)
	}
	for _, f := range in.feeds {
		if size, fixed := f.rowShape().Size().Int(); fixed && size == 1 && in.rows.header != nil && !isNumber(f.Name) {
			named = append(named, f.Name)
		}
	}
	if len(named) == len(in.feeds) {
		columns, err = in.rows.findAll(named)
		if err == nil || len(named) > 1 {
			return columns, err
		}
	}
	for column := range in.rows.width {
		isIndex := column == 0 && in.rows.header != nil && in.rows.header[0] == ""
		if !isIndex && !slices.Contains(in.kept, column) {
			columns = append(columns, column)
		}
	}
	return columns, nil
}

func (f *feed) rowShape() tensor.Shape {
	if !f.Type.Ranked() {
		return tensor.Shape{tensor.Unknown()}
	}
	return f.Type.Shape[min(1, f.Type.Rank()):]
}

// share deals the columns to the inputs. The last input, if it has an open dim, takes those that are left.
func (in *Inputs) share(columns []int) error {
	rest, wanted := columns, 0
	for _, f := range in.feeds {
		size, fixed := f.rowShape().Size().Int()
		if !fixed {
			size = max(len(rest), 1)
		}
		f.columns, f.dims, f.batched = rest[:min(size, len(rest))], literal.Shape(f.rowShape(), size), !f.Type.Ranked() || f.Type.Rank() > 0
		if dims := in.wholeDims(f, len(rest)); size != len(rest) && dims != nil {
			size, f.columns, f.dims, f.batched = len(rest), rest, dims, false
		}
		if f.dims == nil {
			return fmt.Errorf("cannot give %d columns the dims of input %q, %v", size, f.Name, f.Type)
		}
		rest, wanted = rest[len(f.columns):], wanted+size
		if !f.batched {
			in.Fixed = 1
		} else if f.Type.Ranked() && in.Fixed == 0 {
			in.Fixed, _ = f.Type.Shape[0].Int()
		}
	}
	if wanted != len(columns) {
		return fmt.Errorf("the model takes %d values a row, but got %d; %s; choose with --columns or --keep", wanted, len(columns), in.rows.describe())
	}
	return nil
}

// wholeDims returns the dims of a lone input that one row fills: its dims are fixed, or it is a vector and the table a line of numbers.
func (in *Inputs) wholeDims(f *feed, columns int) []int {
	if len(in.feeds) > 1 || !f.Type.Ranked() {
		return nil
	}
	if f.Type.Sized() || f.Type.Rank() == 1 && in.rows.header == nil && len(in.rows.ahead) == 1 && in.rows.ahead[0].isData() {
		return literal.Shape(f.Type.Shape, columns)
	}
	return nil
}

// Layout gives the dims of an input in a run of the fewest rows, and how many of its elements are a row.
type Layout struct {
	Dims    []int
	Columns int
}

// Layouts returns those of the inputs, by name.
func (in *Inputs) Layouts() map[string]Layout {
	layouts := map[string]Layout{}
	for _, f := range in.feeds {
		dims := f.dims
		if f.batched {
			dims = slices.Concat([]int{max(in.Fixed, 1)}, dims)
		}
		layouts[f.Name] = Layout{dims, len(f.columns)}
	}
	return layouts
}

// Column is one of the columns that fill an input.
type Column struct {
	Input string
	Index int
}

// Expect holds the rows that follow to the categories of the model.
func (in *Inputs) Expect(categories map[Column]*Categories) {
	for _, f := range in.feeds {
		f.vocabularies = vocabulariesOf(f.Name, len(f.columns), categories)
	}
}
