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

// Writer takes a record, with the values that were kept from its input.
type Writer func(r Record, kept []json.RawMessage) error

// Source gives a writer all the records, in order, and stops at an error.
type Source func(Writer) error

// WriteText writes records for people.
func WriteText(w io.Writer, source Source) error {
	return source(func(r Record, kept []json.RawMessage) error {
		_, err := fmt.Fprintln(w, strings.Join(append(cellsOf(kept), r.String()), "\t"))
		return err
	})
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

// WriteJSON writes JSON Lines.
func WriteJSON(w io.Writer, keptNames []string, source Source) error {
	return source(func(r Record, kept []json.RawMessage) error {
		var line Object
		for i, value := range kept {
			line = append(line, Field{keptNames[i], value})
		}
		for _, field := range r.Fields() {
			if slices.Contains(keptNames, field.Name) {
				return fmt.Errorf("--keep names %q, which is a field of the result too", field.Name)
			}
			line = append(line, field)
		}
		return newEncoder(w).Encode(line)
	})
}

// WriteCSV writes a table, whose header has the kept names and then those of the records' cells.
func WriteCSV(w *bufio.Writer, header []string, source Source) error {
	rows := csv.NewWriter(w)                      // it takes w for its own buffer, so the caller's Flush is enough
	_ = rows.Write(lists.Map(header, table.Text)) // an error comes again from that
	return source(func(r Record, kept []json.RawMessage) error {
		for _, row := range r.Rows() {
			if err := rows.Write(lists.Map(append(cellsOf(kept), row...), table.Text)); err != nil {
				return err
			}
		}
		return nil
	})
}
