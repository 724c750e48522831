package results

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/jsonvalue"
	"github.com/tenon/tenon/cli/internal/literal"
	"github.com/tenon/tenon/cli/internal/table"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

// Rows writes a line of CSV or JSON for each row that a model scores.
type Rows struct {
	w         *bufio.Writer
	csv       *csv.Writer // nil for JSON
	keptNames []string
	ports     []tenon.Port
	ranker    Ranker
	header    []string
}

// NewRows returns a writer whose lines start with some of the table's own columns.
func NewRows(w io.Writer, asJSON bool, keptNames []string, ports []tenon.Port, ranker Ranker) *Rows {
	rows := &Rows{w: bufio.NewWriter(w), keptNames: keptNames, ports: ports, ranker: ranker}
	if !asJSON {
		rows.csv = csv.NewWriter(rows.w)
	}
	return rows
}

// Write writes the first len(kept) rows of a batch of size rows. If every batch is a single row,
// an output needs no axis of rows.
func (r *Rows) Write(out tenon.Values, kept [][]string, size int, single bool) error {
	whole, err := resultsOf(r.ports, out, r.ranker)
	if err != nil {
		return err
	}
	for _, output := range whole {
		if !single && RowsIn(output.value) != size {
			return fmt.Errorf("output %q is %v, want a row for each of %d; name=file gives the table as one input", output.name, output.value, size)
		}
	}
	row := slices.Clone(whole)
	for i, cells := range kept {
		for k, output := range whole {
			if RowsIn(output.value) == size {
				share := len(output.ranking) / size
				row[k].value, row[k].ranking = RowOf(output.value, i), nil
				if share > 0 && !isVector(output.value) {
					row[k].ranking = output.ranking[i*share:][:share]
				}
			}
		}
		if err := r.writeRow(cells, row); err != nil {
			return err
		}
	}
	return r.w.Flush()
}

// isVector reports whether a value has one element for each row, which is no set of classes.
func isVector(value tensor.Value) bool {
	t, ok := value.(*tensor.Tensor)
	return ok && t.Rank() == 1
}

// RowsIn returns the length of a tensor's first axis or of a sequence, or else 0.
func RowsIn(value tensor.Value) int {
	switch v := value.(type) {
	case *tensor.Tensor:
		if v.Rank() > 0 {
			return v.Dims()[0]
		}
	case tensor.Sequence:
		return len(v.Items)
	}
	return 0
}

// RowOf returns a view of one of those rows.
func RowOf(value tensor.Value, i int) tensor.Value {
	t, ok := value.(*tensor.Tensor)
	if !ok {
		return value.(tensor.Sequence).Items[i]
	}
	return tensor.Wrap(t.DType(), unsafe.Add(t.Pointer(), i*(t.Len()/t.Dims()[0])*t.DType().Size()), t.Dims()[1:])
}

func (r *Rows) writeRow(kept []string, row []result) error {
	if r.csv == nil {
		members := make([]jsonvalue.Member, len(kept))
		for i, cell := range kept {
			members[i] = jsonvalue.Member{Name: r.keptNames[i], Value: []byte(jsonvalue.Quote(cell))}
		}
		return writeObject(r.w, members, row, true)
	}
	line := cells{names: slices.Clone(r.keptNames), texts: lists.Map(kept, table.Text)}
	for _, output := range row {
		if output.ranking == nil {
			line.addValue(output.name, output.value)
		}
		line.addRanking(output.name, output.ranking)
	}
	if r.header == nil {
		r.header = line.names
		_ = r.csv.Write(lists.Map(line.names, table.Text)) // an error comes again below
	} else if !slices.Equal(line.names, r.header) {
		return fmt.Errorf("a row has %d columns, and the first had %d others; use --format json", len(line.names), len(r.header))
	}
	return r.csv.Write(line.texts)
}

// cells is a line of CSV, and its header.
type cells struct{ names, texts []string }

func (c *cells) add(name, text string) {
	c.names, c.texts = append(c.names, name), append(c.texts, text)
}

func (c *cells) addValue(name string, value tensor.Value) {
	switch v := value.(type) {
	case *tensor.Tensor:
		for i, text := range cellTexts(v) {
			c.add(numbered(name, i, v.Len()), text)
		}
	case tensor.Map:
		keys := literal.Texts(v.Keys)
		for i, text := range cellTexts(v.Values) {
			c.add(name+"_"+keys[i], text)
		}
	case tensor.Sequence:
		for i, item := range v.Items {
			c.addValue(numbered(name, i, len(v.Items)), item)
		}
	case tensor.Optional:
		c.addValue(name, v.Value)
	default:
		c.add(name, "")
	}
}

func (c *cells) addRanking(name string, ranking [][]Class) {
	for i, row := range ranking {
		for place, class := range row {
			column := fmt.Sprint(numbered(name, i, len(ranking)), "_top", place+1)
			c.add(column, table.Text(cmp.Or(class.Label, class.Key)))
			c.add(column+"_score", strings.TrimPrefix(literal.Float(class.Score, tensor.Float32), "+"))
		}
	}
}

func numbered(name string, i, count int) string {
	if count == 1 {
		return name
	}
	return name + "_" + strconv.Itoa(i)
}

func cellTexts(t *tensor.Tensor) []string {
	texts := literal.Texts(t)
	for i, text := range texts {
		if t.DType() == tensor.String {
			texts[i] = table.Text(text)
		} else if text == "+Inf" {
			texts[i] = "Inf" // a spreadsheet takes the plus for a formula
		}
	}
	return texts
}
