package results

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/jsonvalue"
	"github.com/tenon/tenon/cli/internal/outline"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

// result is an output, or one row of it.
type result struct {
	name    string
	value   tensor.Value
	ranking [][]Class // shown in place of the value, unless nil
}

// resultsOf ranks the outputs that hold scores, if that is asked for.
func resultsOf(ports []tenon.Port, out tenon.Values, r Ranker) ([]result, error) {
	list, types := make([]result, len(ports)), make([]string, len(ports))
	for i, port := range ports {
		list[i], types[i] = result{name: port.Name, value: out[port.Name]}, fmt.Sprintf("%q %v", port.Name, out[port.Name])
		if r.Top > 0 {
			list[i].ranking = r.Rank(list[i].value)
		}
	}
	if r.Top == 0 || slices.ContainsFunc(list, func(r result) bool { return r.ranking != nil }) {
		return list, nil
	} else if r.Labels != nil {
		return nil, fmt.Errorf("got %d labels, but no output has as many scores: %s", len(r.Labels), strings.Join(types, ", "))
	}
	return nil, fmt.Errorf("no output has scores for classes: %s", strings.Join(types, ", "))
}

// WriteText writes a glimpse of each output, for people.
func WriteText(w io.Writer, ports []tenon.Port, out tenon.Values, r Ranker) error {
	list, err := resultsOf(ports, out, r)
	for _, r := range list {
		fmt.Fprintf(w, "%s: %v\n", outline.Printable(r.name), r.value)
		lines := rankingLines(r.ranking)
		if lines == nil {
			lines = glimpse(r.value)
		}
		for _, line := range lines {
			fmt.Fprintln(w, "  "+line)
		}
	}
	return err
}

func rankingLines(ranking [][]Class) (lines []string) {
	for i, row := range ranking {
		if i == shownElements {
			return append(lines, "...")
		} else if len(ranking) > 1 {
			lines = append(lines, fmt.Sprintf("row %d", i))
		}
		for _, c := range row {
			lines = append(lines, outline.Printable(strings.TrimRight(fmt.Sprintf("%10.4g  %4s  %s", c.Score, c.Key, c.Label), " ")))
		}
	}
	return lines
}

// WriteJSON writes one object, by output.
func WriteJSON(w io.Writer, ports []tenon.Port, out tenon.Values, r Ranker) error {
	list, err := resultsOf(ports, out, r)
	if err != nil {
		return err
	}
	return writeObject(w, nil, list, false)
}

// writeObject writes a line. With oneRow, a single ranking is not put in an array of rows.
func writeObject(w io.Writer, members []jsonvalue.Member, list []result, oneRow bool) error {
	for _, r := range list {
		var text []byte
		if r.ranking == nil {
			text = jsonvalue.Append(nil, r.value)
		} else if rows := rankingJSON(r.ranking); oneRow && len(rows) == 1 {
			text = []byte(rows[0])
		} else {
			text = []byte("[" + strings.Join(rows, ",") + "]")
		}
		members = append(members, jsonvalue.Member{Name: r.name, Value: text})
	}
	_, err := w.Write(append(jsonvalue.AppendObject(nil, members), '\n'))
	return err
}

func rankingJSON(ranking [][]Class) (rows []string) {
	for _, row := range ranking {
		objects := make([]string, len(row))
		for i, c := range row {
			if math.IsNaN(c.Score) {
				objects[i] = `{"class":null,"label":null,"score":"NaN"}`
				continue
			}
			key := c.Key
			if !c.Numbered {
				key = jsonvalue.Quote(key)
			}
			objects[i] = fmt.Sprintf(`{"class":%s,"label":%s,"score":%s}`, key, jsonvalue.Quote(cmp.Or(c.Label, c.Key)), jsonvalue.Append(nil, tensor.Scalar(float32(c.Score))))
		}
		rows = append(rows, "["+strings.Join(objects, ",")+"]")
	}
	return rows
}

// WriteCSV writes a row for each place on the outputs' first axis, or one row if they do not share it.
func WriteCSV(w io.Writer, ports []tenon.Port, out tenon.Values, r Ranker) error {
	count := 0
	counts := lists.Map(ports, func(port tenon.Port) int { return RowsIn(out[port.Name]) })
	if len(slices.Compact(counts)) == 1 {
		count = counts[0]
	}
	return NewRows(w, false, nil, ports, r).Write(out, make([][]string, max(count, 1)), max(count, 1), count <= 1)
}
