package command

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/cli/internal/texts"
)

// textsHelp ends the help of each command that reads texts.
const textsHelp = `MODEL is a folder in the Hugging Face layout, or hf:OWNER/NAME[@REVISION] to
download one. An INPUT is a text, a file, or - for standard input, which is the
default. In a .txt each line is a text. In a .jsonl each line, and in a .json
each item, is a string, a pair of strings, or an object with the field "text".
A .csv or .tsv has the column "text", or only one. --columns names others.`

// textSource is an argument: a text itself, or a file of them.
type textSource struct {
	arg    string
	isText bool
	format texts.Format
	size   int64
}

// textInput is a text, and where it came from.
type textInput struct {
	texts.Text
	index int   // among all the texts
	read  int64 // about how many bytes of all the sources come before its end
}

// textInputFlags say where a command's texts are.
type textInputFlags struct {
	textFlags
	format  texts.Format
	literal bool
}

func (f *textInputFlags) register(cmd *cobra.Command) {
	f.registerForm(cmd, "the `COLUMNS` of a table, or fields of JSON, that hold the text or the pair (default text)")
	choice(cmd, "input-format", "take every input for a file of this `FORMAT` (default: by its extension)", func(format texts.Format) { f.format = format },
		map[string]texts.Format{"lines": texts.Lines, "jsonl": texts.JSONLines, "json": texts.JSON, "table": texts.Table})
	cmd.Flags().BoolVar(&f.literal, "text", false, "take every input for a text, even one that names a file")
	cmd.MarkFlagsMutuallyExclusive("text", "input-format")
}

// sources checks the arguments, so that a mistake is found before a model is fetched or opened.
func (f *textInputFlags) sources(cmd *cobra.Command, args []string) ([]textSource, error) {
	if len(args) == 0 {
		if f.literal || isTerminal(cmd.InOrStdin()) {
			return nil, usagef("no text given; give texts, files, or - for standard input")
		}
		args = []string{"-"}
	}
	sources := make([]textSource, len(args))
	for i, arg := range args {
		var err error
		sources[i], err = f.sourceOf(arg)
		if err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(sources, func(s textSource) bool { return s.format == texts.Table }) {
		if err := refuseIdle(cmd, "a table", "separator", "header", "empty-rows"); err != nil {
			return nil, err
		}
	}
	for _, s := range sources {
		if len(f.table.Columns)+len(f.table.Keep) > 0 && (s.format == texts.Unknown || s.format == texts.Lines) {
			return nil, usagef("--columns and --keep are for a table or JSON, but %.60q is read as plain text; --input-format says otherwise", s.arg)
		}
	}
	return sources, nil
}

func (f *textInputFlags) sourceOf(arg string) (textSource, error) {
	text := textSource{arg: arg, isText: true, size: int64(len(arg))}
	file := textSource{arg: arg, format: f.format}
	if f.literal {
		return text, nil
	}
	if arg == "-" {
		return file, nil
	}
	if file.format == texts.Unknown {
		file.format = texts.FormatOf(arg)
	}
	info, err := os.Stat(arg)
	switch {
	case err != nil && file.format == texts.Unknown:
		return text, nil
	case err != nil && f.format == texts.Unknown:
		return file, fmt.Errorf("%w; if that is the text itself, say --text", err)
	case err != nil:
		return file, err
	case file.format == texts.Unknown && (info.Mode().IsRegular() || info.IsDir()):
		return file, usagef("%q may be a text or a file; say --text, or for a file --input-format lines, jsonl, json or table", arg)
	}
	file.size = info.Size()
	return file, nil
}

// read gives use each of a source's texts, and about how many bytes come before its end.
func (f *textInputFlags) read(ctx context.Context, stdin io.Reader, s textSource, notes func(string), use func(texts.Text, int64) error) error {
	name, reader := "standard input", stdin
	if s.arg != "-" {
		file, err := os.Open(s.arg)
		if err != nil {
			return err
		}
		defer file.Close()
		name, reader = s.arg, file
	}
	options := f.table
	options.Notes = func(note string) { notes(name + ": " + note) }
	if options.Separator == 0 && strings.EqualFold(filepath.Ext(s.arg), ".tsv") {
		options.Separator = '\t' // prose is full of the other marks
	}
	counted := &progressReader{Reader: interruptible{ctx, reader}, report: noProgress}
	for t, err := range texts.Read(f.decode(counted), s.format, options) {
		if err != nil {
			return inFile(name, err)
		}
		t.Place = name + ", " + t.Place
		if err := use(t, int64(counted.done)); err != nil {
			return err
		}
	}
	return nil
}
