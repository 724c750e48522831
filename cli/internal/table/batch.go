package table

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/literal"
	"github.com/tenon/tenon/internal/batch"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

// Batch is some rows of a table.
type Batch struct {
	Kept  [][]string // for each row
	Lines []int      // for each row

	feeds   []*feed
	tensors []*tensor.Tensor // for each feed, with an axis of rows
}

// Len returns the number of rows.
func (b Batch) Len() int { return len(b.Lines) }

// Slice returns the rows from start up to end, of which there must be some.
func (b Batch) Slice(start, end int) Batch {
	part := Batch{Kept: b.Kept[start:end], Lines: b.Lines[start:end], feeds: b.feeds}
	for _, t := range b.tensors {
		part.tensors = append(part.tensors, batch.Rows(t, start, end))
	}
	return part
}

// Values returns the rows as the model's inputs. If there are fewer than size, copies of the last make it up.
func (b Batch) Values(size int) tenon.Values {
	values := tenon.Values{}
	for i, f := range b.feeds {
		t := b.tensors[i]
		if rows := b.Len(); rows < size {
			copies := slices.Repeat([]*tensor.Tensor{batch.Rows(t, rows-1, rows)}, size-rows)
			t = batch.Join(slices.Insert(copies, 0, t), slices.Concat([]int{size}, f.dims))
		}
		if !f.batched && t.Dims()[0] == 1 {
			t = t.Reshape(f.dims...)
		}
		values[f.Name] = t
	}
	return values
}

// Next returns at most n rows, or io.EOF.
func (in *Inputs) Next(n int) (Batch, error) {
	b := Batch{feeds: in.feeds}
	for b.Len() < n {
		next, err := in.rows.next()
		if errors.Is(err, io.EOF) && b.Len() > 0 {
			break
		}
		if err == nil {
			err = in.add(next)
		}
		if err != nil {
			return Batch{}, err
		}
		b.Kept = append(b.Kept, lists.Map(in.kept, next.text))
		b.Lines = append(b.Lines, next.line)
	}
	for _, f := range in.feeds {
		t, err := f.elements.Take(slices.Concat([]int{b.Len()}, f.dims)...)
		if err != nil {
			return Batch{}, fmt.Errorf("input %q: %w", f.Name, err)
		}
		b.tensors = append(b.tensors, t)
	}
	return b, nil
}

// add appends a row to the feeds.
func (in *Inputs) add(r row) error {
	err := in.addCells(r)
	if err != nil && r.filled() == 0 && len(r.cells) > 1 {
		return fmt.Errorf("%w; the row is empty, and --empty-rows skip gives it no result", err)
	}
	if !in.rows.ended() {
		return err
	}
	switch label := r.label(); {
	case label != "" && err != nil:
		return fmt.Errorf("%w; the row starts with %q, so remove it if it holds totals", err, label)
	case err != nil:
		return err
	case label != "" && holdTotals(in.tallies):
		return fmt.Errorf("line %d starts with %q and holds the totals of the rows above, not data; remove it", r.line, label)
	case label != "":
		in.notes(fmt.Sprintf("line %d starts with %q but does not sum the rows above, so it is taken as data", r.line, label))
	}
	in.noteUnknown()
	return nil
}

func (in *Inputs) addCells(r row) error {
	tallies := in.tallies
	for _, f := range in.feeds {
		for i, column := range f.columns {
			var err error
			if f.Type.DType == tensor.String {
				err = in.addText(f, f.vocabularies[i], r, column)
			} else {
				err = in.addNumber(f, f.vocabularies[i], &tallies[i], r, column)
			}
			if err != nil {
				return fmt.Errorf("line %d, column %s: %w", r.line, in.rows.name(column), err)
			}
		}
		tallies = tallies[len(f.columns):]
	}
	return nil
}

func (in *Inputs) addText(f *feed, v *vocabulary, r row, column int) error {
	if v != nil {
		found := v.match(r.written[column].text)
		if len(found) == 1 {
			f.elements.AddText(found[0])
			return nil
		}
		if err := in.meetUnknown(v, found, r, column); err != nil {
			return err
		}
	}
	f.elements.AddText(norm.NFC.String(r.text(column)))
	return nil
}

func (in *Inputs) addNumber(f *feed, v *vocabulary, total *tally, r row, column int) (err error) {
	text := "NaN"
	if !f.Type.DType.IsFloat() || !isMissing(r.cells[column]) {
		text, err = in.rows.numbers.plain(r.cells[column])
		if err != nil {
			return err
		}
	}
	x, err := literal.Add(f.elements, text)
	if err != nil {
		return err
	}
	total.add(x)
	if v != nil && !v.numbers[bitsOf(x)] {
		return in.meetUnknown(v, nil, r, column)
	}
	return nil
}

// meetUnknown refuses a cell that is not one of its column's categories, or counts it.
func (in *Inputs) meetUnknown(v *vocabulary, found []string, r row, column int) error {
	if err := v.refuse(r.text(column), found, in.unknown); err != nil {
		return err
	}
	if v.unknown == 0 {
		v.first = fmt.Sprintf("%.40q on line %d", r.text(column), r.line)
	}
	v.unknown++
	return nil
}

func (in *Inputs) noteUnknown() {
	for _, f := range in.feeds {
		for i, v := range f.vocabularies {
			if v != nil && v.unknown > 0 {
				in.notes(fmt.Sprintf("column %s: values that the model does not know: %d, the first %s; it knows %s",
					in.rows.name(f.columns[i]), v.unknown, v.first, briefly(v.Known, mostCategories)))
			}
		}
	}
}
