package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/results"
	"github.com/tenon/tenon/cli/internal/table"
	"github.com/tenon/tenon/internal/pool/clock"
	"github.com/tenon/tenon/internal/valuediff"
)

// scorer runs a model on the rows of a table so that none affects another.
type scorer struct {
	model *tenon.Model
	path  string
	rows  *table.Inputs
	step  int   // the most rows of the table in a run
	mixes error // why that is 1, if the model would take more
}

// withScorer opens a table for as long as use takes.
func (f *runFlags) withScorer(cmd *cobra.Command, model *tenon.Model, path string, use func(*scorer) error) error {
	return f.inputs.withTable(path, model.Inputs(), resultsBar(cmd, f.output), func(rows *table.Inputs, mixes error) error {
		s := &scorer{model: model, path: path, rows: rows, step: cmp.Or(rows.Fixed, f.batch)}
		if mixes != nil && rows.Fixed != 1 {
			s.step, s.mixes = 1, mixes
		}
		return use(s)
	})
}

func (s *scorer) noteMixing(w io.Writer) {
	if s.mixes != nil {
		fmt.Fprintf(w, "tenon: each row is scored alone, since %v; name=file gives the table as one tensor\n", s.mixes)
	}
}

// size returns the number of rows in the run for a part of the table, with those that fill a fixed batch.
func (s *scorer) size(part table.Batch) int { return max(s.rows.Fixed, part.Len()) }

func (s *scorer) run(ctx context.Context, part table.Batch, out tenon.Values) error {
	size := s.size(part)
	if err := s.model.RunInto(ctx, part.Values(size), out); err != nil || s.mixes == nil || size == 1 {
		return err
	}
	// Copies of one row have filled the batch. Their results stand for the row's only if they are alike.
	for _, port := range s.model.Outputs() {
		value := out[port.Name]
		if results.RowsIn(value) == size && valuediff.Compare(results.RowOf(value, size-1), results.RowOf(value, 0), valuediff.Elementwise) != nil {
			return fmt.Errorf("output %q depends on a row's place among the model's %d; name=file gives the table as one tensor", port.Name, size)
		}
	}
	return nil
}

// within adds to an error the rows at which it arose.
func (s *scorer) within(part table.Batch, err error) error {
	if part.Len() == 1 {
		return fmt.Errorf("%s, line %d: %w", s.path, part.Lines[0], err)
	}
	return fmt.Errorf("%s, %d rows from line %d: %w", s.path, part.Len(), part.Lines[0], err)
}

// streamTable writes a line for each row as it goes, so that the table may be of any length.
func (f *runFlags) streamTable(cmd *cobra.Command, model *tenon.Model, path string) error {
	return f.withScorer(cmd, model, path, func(s *scorer) error {
		s.noteMixing(cmd.ErrOrStderr())
		return writeTo(cmd, f.output, func(w io.Writer) error {
			writer := results.NewRows(w, f.format == "json", s.rows.KeptNames, model.Outputs(), f.ranker)
			for out := (tenon.Values{}); ; {
				part, err := s.rows.Next(s.step)
				if errors.Is(err, io.EOF) {
					return nil
				} else if err != nil {
					return inFile(path, err)
				}
				err = s.run(cmd.Context(), part, out)
				if err == nil {
					err = writer.Write(out, part.Kept, s.size(part), s.step == 1 && s.size(part) == 1)
				}
				if err != nil {
					return s.within(part, err)
				}
			}
		})
	})
}

// runTable gives the results of all rows as one value for each output.
func (f *runFlags) runTable(cmd *cobra.Command, model *tenon.Model, path string) (out tenon.Values, running time.Duration, err error) {
	err = f.withScorer(cmd, model, path, func(s *scorer) error {
		all, err := s.rows.Next(math.MaxInt)
		if err != nil {
			return inFile(path, err)
		}
		start := clock.Now()
		defer func() { running = clock.Since(start) }()
		if s.rows.Fixed == 0 || s.rows.Fixed == all.Len() {
			// If no output has a result for each row, the table is one thing, such as an image.
			out, err = model.Run(cmd.Context(), all.Values(0))
			if s.mixes == nil || all.Len() == 1 || err == nil && !hasRows(out, all.Len()) {
				return err
			}
		}
		s.noteMixing(cmd.ErrOrStderr())
		out, err = s.gather(cmd.Context(), all)
		return err
	})
	return out, running, err
}

func hasRows(out tenon.Values, count int) bool {
	for _, value := range out {
		if results.RowsIn(value) == count {
			return true
		}
	}
	return false
}

func (s *scorer) gather(ctx context.Context, all table.Batch) (tenon.Values, error) {
	stack := results.Stack{}
	for start := 0; start < all.Len(); start += s.step {
		part, out := all.Slice(start, min(start+s.step, all.Len())), tenon.Values{}
		err := s.run(ctx, part, out)
		if err == nil {
			err = stack.Add(out, part.Len(), s.size(part))
		}
		if err != nil {
			return nil, s.within(part, err)
		}
	}
	return stack.Values(), nil
}
