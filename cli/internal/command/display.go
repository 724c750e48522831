package command

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// duration gives a time to three digits or so.
func duration(d time.Duration) string {
	x, unit := d.Seconds()*1e6, "µs"
	for _, next := range []string{"ms", "s"} {
		if x >= 999.5 {
			x, unit = x/1000, next
		}
	}
	decimals := 0
	for limit := 99.95; x < limit && decimals < 2; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(x, 'f', decimals, 64) + " " + unit
}

// metric gives a number to three digits, with a prefix such as M.
func metric(x float64, unit string) string {
	prefix := ""
	for _, next := range "kMGTP" {
		if x >= 999.5 {
			x, prefix = x/1000, string(next)
		}
	}
	return strings.TrimSpace(fmt.Sprintf("%.3g %s%s", x, prefix, unit))
}

func printColumns(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// wrap breaks text into indented lines that fit a terminal.
func wrap(text string) []byte {
	const width = 100
	lines := []byte(" ")
	for word := range strings.FieldsSeq(text) {
		if len(lines)-bytes.LastIndexByte(lines, '\n')+len(word) > width {
			lines = append(lines, "\n "...)
		}
		lines = append(lines, " "+word...)
	}
	return lines
}
