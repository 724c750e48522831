package command

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/cli/internal/records"
)

var recordFormats = map[string]string{".txt": "text", ".json": "json", ".jsonl": "json", ".ndjson": "json", ".csv": "csv", ".npy": "npy"}

// textOutputFlags say where the results for texts go.
type textOutputFlags struct {
	formats      []string // that the command has
	format, path string
}

func (f *textOutputFlags) register(cmd *cobra.Command, moreFormats ...string) {
	f.formats = append([]string{"text", "json", "csv"}, moreFormats...)
	cmd.Flags().StringVar(&f.format, "format", "", strings.Join(f.formats, ", ")+" (default: by the extension of --output, or text)")
	cmd.Flags().StringVarP(&f.path, "output", "o", "", "write to a `FILE`, which appears whole or not at all")
	complete(cmd, "format", f.formats...)
}

func (f *textOutputFlags) settle(cmd *cobra.Command, keeps bool) error {
	if f.path == "-" {
		f.path = ""
	}
	if f.format == "" && f.path != "" {
		f.format = recordFormats[strings.ToLower(filepath.Ext(f.path))]
		if !slices.Contains(f.formats, f.format) {
			return usagef("--output is %s, whose extension names none of the formats %s; add --format", f.path, strings.Join(f.formats, ", "))
		}
	}
	f.format = cmp.Or(f.format, "text")
	switch {
	case !slices.Contains(f.formats, f.format):
		return usagef("--format is %q, want one of %s", f.format, strings.Join(f.formats, ", "))
	case f.format == "npy" && keeps:
		return usagef("--keep has no place in .npy, whose rows are in the input's order")
	case f.format == "npy" && f.path == "" && isTerminal(cmd.OutOrStdout()):
		return usagef("--format npy needs --output FILE")
	}
	return nil
}

// write gives fill a writer for records that have these columns.
func (f *textOutputFlags) write(cmd *cobra.Command, kept, columns []string, fill func(records.Writer) error) error {
	return writeTo(cmd, f.path, func(w io.Writer) error {
		var writer records.Writer
		switch f.format {
		case "npy":
			return f.writeMatrix(w, len(columns), fill)
		case "json":
			writer = records.NewJSON(w, kept)
		case "csv":
			writer = records.NewCSV(w, slices.Concat(kept, columns))
		default:
			writer = records.NewText(w)
		}
		if err := fill(writer); err != nil {
			return err
		}
		return writer.Flush()
	})
}

func (f *textOutputFlags) writeMatrix(w io.Writer, width int, fill func(records.Writer) error) (err error) {
	var folder string
	if info, err := os.Stat(f.path); f.path != "" && (err != nil || info.Mode().IsRegular()) {
		folder = filepath.Dir(f.path) // the system's temporary folder may be memory
	}
	matrix, err := records.NewMatrix(folder, width)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, matrix.Close()) }()
	if err := fill(matrix); err != nil {
		return err
	}
	return matrix.Finish(w)
}

func formatFloat(x float32) string { return strconv.FormatFloat(float64(x), 'g', -1, 32) }

// excerpt returns the start of a text or of each of a pair, on one line and with nothing that a terminal would obey.
func excerpt(parts ...string) string {
	const most = 60
	var shown []string
	for _, part := range parts {
		count := 0
		for at := range part {
			if count == most {
				part = part[:at] + "…"
				break
			}
			count++
		}
		shown = append(shown, strconv.QuoteToGraphic(part))
	}
	return strings.Join(shown, " ")
}
