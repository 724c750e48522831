// Package records writes the result for each text as it comes, for people, as JSON Lines or as CSV.
package records

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tenon/tenon/cli/internal/table"
	"github.com/tenon/tenon/internal/lists"
)

// Record is a text's result.
type Record interface {
	// Fields are those of its JSON.
	Fields() Object
	// Rows are its lines of CSV.
	Rows() [][]string
	// String is what people are shown.
	String() string
}

// Object is JSON's, with its fields in order.
type Object []Field

// Field is a name and its value.
type Field struct {
	Name  string
	Value any
}

// MarshalJSON implements [json.Marshaler].
func (o Object) MarshalJSON() ([]byte, error) {
	text := bytes.NewBufferString("{")
	encoder := newEncoder(text)
	for i, field := range o {
		if i > 0 {
			text.WriteByte(',')
		}
		_ = encoder.Encode(field.Name) // any string can be written
		text.WriteByte(':')
		if err := encoder.Encode(field.Value); err != nil {
			return nil, err
		}
	}
	text.WriteByte('}')
	return text.Bytes(), nil
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// Writer takes records, each with the values that were kept from its input.
type Writer interface {
	Write(r Record, kept []json.RawMessage) error
	// Flush passes on what has been written so far, if the format allows that.
	Flush() error
}

type textWriter struct{ *bufio.Writer }

// NewText returns a writer for people.
func NewText(w io.Writer) Writer { return textWriter{bufio.NewWriter(w)} }

func (w textWriter) Write(r Record, kept []json.RawMessage) error {
	_, err := fmt.Fprintln(w.Writer, strings.Join(append(cellsOf(kept), r.String()), "\t"))
	return err
}

// cellsOf takes the quotes off strings.
func cellsOf(values []json.RawMessage) []string {
	cells := make([]string, len(values))
	for i, value := range values {
		if json.Unmarshal(value, &cells[i]) != nil {
			cells[i] = string(value)
		}
	}
	return cells
}

type jsonWriter struct {
	*bufio.Writer
	keptNames []string
}

// NewJSON returns a writer of JSON Lines.
func NewJSON(w io.Writer, keptNames []string) Writer {
	return jsonWriter{bufio.NewWriter(w), keptNames}
}

func (w jsonWriter) Write(r Record, kept []json.RawMessage) error {
	var line Object
	for i, value := range kept {
		line = append(line, Field{w.keptNames[i], value})
	}
	for _, field := range r.Fields() {
		if slices.Contains(w.keptNames, field.Name) {
			return fmt.Errorf("--keep names %q, which is a field of the result too", field.Name)
		}
		line = append(line, field)
	}
	return newEncoder(w.Writer).Encode(line)
}

type csvWriter struct{ rows *csv.Writer }

// NewCSV returns a writer of a table, whose header has the kept names and then those of the records' cells.
func NewCSV(w io.Writer, header []string) Writer {
	writer := csvWriter{csv.NewWriter(w)}
	_ = writer.writeRow(header) // an error comes again from Flush
	return writer
}

func (w csvWriter) Write(r Record, kept []json.RawMessage) error {
	for _, row := range r.Rows() {
		if err := w.writeRow(append(cellsOf(kept), row...)); err != nil {
			return err
		}
	}
	return nil
}

func (w csvWriter) writeRow(cells []string) error {
	return w.rows.Write(lists.Map(cells, table.Text))
}

func (w csvWriter) Flush() error {
	w.rows.Flush()
	return w.rows.Error()
}
