package command

import (
	"bufio"
	"cmp"
	"fmt"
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

// write writes records that have these columns.
func (f *textOutputFlags) write(w *bufio.Writer, kept, columns []string, source records.Source) error {
	switch f.format {
	case "json":
		return records.WriteJSON(w, kept, source)
	case "csv":
		return records.WriteCSV(w, slices.Concat(kept, columns), source)
	case "npy":
		var folder string
		if info, err := os.Stat(f.path); f.path != "" && (err != nil || info.Mode().IsRegular()) {
			folder = filepath.Dir(f.path) // the system's temporary folder may be memory
		}
		return records.WriteMatrix(w, folder, len(columns), source)
	}
	return records.WriteText(w, source)
}

func formatFloat(x float32) string { return strconv.FormatFloat(float64(x), 'g', -1, 32) }

// excerpt returns the start of a text or of each of a pair, on one line and with nothing that a terminal would obey.
func excerpt(parts ...string) string {
	const most = 60
	var shown []string
	for _, part := range parts {
		if start := fmt.Sprintf("%.*s", most, part); start != part {
			part = start + "…"
		}
		shown = append(shown, strconv.QuoteToGraphic(part))
	}
	return strings.Join(shown, " ")
}
