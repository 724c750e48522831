// Package texts reads the texts in a file one at a time, be they its lines, JSON or a table's cells.
package texts

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/tenon/tenon/cli/internal/table"
	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/text/chat"
)

// usualName is the column or field that holds the text, unless another is named.
const usualName = "text"

// Format is how a file holds its texts.
type Format string

// The formats.
const (
	Unknown   Format = ""      // lines, unless the first is JSON
	Lines     Format = "lines" // each is a text
	JSONLines Format = "jsonl" // each line is a string, a pair of strings, or an object
	JSON      Format = "json"  // an array of those
	Table     Format = "table"
)

var extensions = map[string]Format{".txt": Lines, ".jsonl": JSONLines, ".ndjson": JSONLines, ".json": JSON, ".csv": Table, ".tsv": Table}

// FormatOf returns the format that a file's name says.
func FormatOf(path string) Format { return extensions[strings.ToLower(filepath.Ext(path))] }

// Text is a text or a pair of them, with what goes along to its result.
type Text struct {
	Parts    []string
	Messages []chat.Message    // in place of Parts, for a conversation
	Kept     []json.RawMessage // a value for each of the options' Keep
	Place    string            // such as "line 3"
}

var errStopped = errors.New("no more texts are wanted")

// Read yields the texts of a file in UTF-8, and stops after an error. The options' columns name the fields of JSON's objects too.
func Read(file io.Reader, format Format, options table.Options) iter.Seq2[Text, error] {
	return func(yield func(Text, error) bool) {
		emit := func(t Text) error {
			if !yield(t, nil) {
				return errStopped
			}
			return nil
		}
		var err error
		switch format {
		case Table:
			err = readTable(file, options, emit)
		case JSONLines:
			err = readJSONLines(table.Lines(file), options, emit)
		case JSON:
			err = readJSON(table.Lines(file), options, emit)
		default:
			err = readLines(table.Lines(file), format == Unknown, emit)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(Text{}, err)
		}
	}
}

func atLine(n int) string { return fmt.Sprint("line ", n) }

// checkText refuses what a tokenizer would take, and make nonsense of.
func checkText(text string) error {
	if !utf8.ValidString(text) {
		return encoding.ErrInvalidUTF8
	}
	if strings.Contains(text, "\x00") {
		return errors.New("there is a zero byte, so this is no text or is UTF-16; for that, say --encoding utf-16le or utf-16be")
	}
	return nil
}

func readTable(file io.Reader, options table.Options, emit func(Text) error) error {
	return table.ReadCells(file, options, usualName, func(line int, cells, kept []string) error {
		if err := checkText(strings.Join(cells, " ")); err != nil {
			return fmt.Errorf("%s: %w", atLine(line), err)
		}
		quoted := lists.Map(kept, func(cell string) json.RawMessage { return codec.AppendJSONString(nil, cell) })
		return emit(Text{Parts: cells, Kept: quoted, Place: atLine(line)})
	})
}
