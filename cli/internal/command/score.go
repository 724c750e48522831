package command

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/results"
)

// score runs the model on the rows of a table, a batch at a time, so that the table may be of any length.
func (f *runFlags) score(cmd *cobra.Command, model *tenon.Model, path string) error {
	text := f.inputs.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		text = file
		// Rows that are printed to the terminal show progress themselves.
		bar := progressBar(cmd.ErrOrStderr())
		if info, err := file.Stat(); err == nil && bar != nil && (f.output != "" || !isTerminal(cmd.OutOrStdout())) {
			text = &progressReader{Reader: file, total: int(info.Size()), report: bar}
			defer bar(1, 1)
		}
	}
	rows, err := f.inputs.openTable(path, text, model.Inputs())
	if err != nil {
		return inFile(path, err)
	}
	size, out := cmp.Or(rows.Fixed, f.batch), tenon.Values{}
	return f.emit(cmd, func(w io.Writer) error {
		writer := results.NewRows(w, f.format == "json", rows.KeptNames, model.Outputs(), f.ranker)
		for {
			batch, err := rows.Next(size, rows.Fixed > 0)
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return inFile(path, err)
			}
			count := len(batch.Kept)
			if err = model.RunInto(cmd.Context(), batch.Values, out); err == nil {
				err = writer.Write(out, batch.Kept, max(rows.Fixed, count), size == 1)
			}
			if err != nil {
				return fmt.Errorf("%s, %d rows from line %d: %w", path, count, batch.Line, err)
			}
		}
	})
}
