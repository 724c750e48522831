package command

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenon/tenon/cli/internal/table"
	"github.com/tenon/tenon/internal/lists"
)

// textFlags say how files of text are read.
type textFlags struct {
	encoding encoding.Encoding
	table    table.Options
}

func (f *textFlags) register(cmd *cobra.Command) {
	f.registerForm(cmd, "the table's `COLUMNS` that fill the inputs, in order, by name or number from 1")
	choice(cmd, "decimal", "a table's decimal `MARK` (default: detect)", func(r rune) { f.table.Decimal = r }, map[string]rune{".": '.', ",": ','})
	choice(cmd, "unknown", "`WHAT` to do at a category that the model does not know (default: stop, unless it was made to take any)",
		func(score bool) { f.table.Unknown = &score }, map[string]bool{"score": true, "stop": false})
}

// registerForm adds the flags that do not depend on what the cells hold.
func (f *textFlags) registerForm(cmd *cobra.Command, columnsUsage string) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.table.Columns, "columns", nil, columnsUsage)
	flags.StringSliceVar(&f.table.Keep, "keep", nil, "copy the table's `COLUMNS` to the output, such as an id")
	choice(cmd, "separator", "the `MARK` between a table's cells (default: detect)", func(r rune) { f.table.Separator = r },
		map[string]rune{",": ',', ";": ';', "|": '|', "tab": '\t', "space": ' '})
	flags.BoolFunc("header", "whether a table has a header: --header=true or --header=false (default: detect)", func(text string) error {
		has, err := strconv.ParseBool(text)
		f.table.Header = &has
		return err
	})
	choice(cmd, "empty-rows", "`WHAT` to do with those within a table (default: score a row of empty cells, skip a blank line)",
		func(score bool) { f.table.EmptyRows = &score }, map[string]bool{"score": true, "skip": false})
	flags.Func("encoding", "the `NAME` of the encoding of text with no byte-order mark, such as windows-1252 (default utf-8)", func(name string) (err error) {
		f.encoding, err = htmlindex.Get(name)
		return err
	})
}

// decode gives text as UTF-8.
func (f *textFlags) decode(r io.Reader) io.Reader {
	if f.encoding == nil {
		return transform.NewReader(r, unicode.BOMOverride(encoding.UTF8Validator))
	}
	return transform.NewReader(r, unicode.BOMOverride(f.encoding.NewDecoder()))
}

// inFile adds to an error the file in which it arose, and the cure for a wrong encoding.
func inFile(path string, err error) error {
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		return fmt.Errorf("%s: %w; save it as UTF-8, or name its encoding, as in --encoding windows-1252", path, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (f *textFlags) readFile(path string) ([]byte, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(f.decode(bytes.NewReader(file)))
	return text, inFile(path, err)
}

// readLabels returns a file's lines. An empty one is a class too, but not at the end.
func (f *textFlags) readLabels(path string) ([]string, error) {
	file, err := f.readFile(path)
	if err != nil {
		return nil, err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(file))
	return lists.Map(strings.Split(strings.TrimRight(text, " \t\n"), "\n"), strings.TrimSpace), nil
}
