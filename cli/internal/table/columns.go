package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

func sameName(a, b string) bool { return strings.EqualFold(norm.NFC.String(a), norm.NFC.String(b)) }

// find returns the column that has a name, in the same letter case if there is one, or a number from 1.
func (r *reader) find(name string) (int, error) {
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, sameName} {
		is := func(cell string) bool { return same(cell, name) }
		if at := slices.IndexFunc(r.header, is); at >= 0 {
			if slices.ContainsFunc(r.header[at+1:], is) {
				return 0, fmt.Errorf("two columns are named %q, want one", name)
			}
			return at, nil
		}
	}
	if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= r.width {
		return n - 1, nil
	}
	return 0, fmt.Errorf("no column is named %q; %s", name, r.describe())
}

func (r *reader) findAll(names []string) (columns []int, err error) {
	columns = make([]int, len(names))
	for i, name := range names {
		columns[i], err = r.find(name)
		if err != nil {
			return nil, err
		}
	}
	return columns, nil
}

func (r *reader) name(column int) string {
	if r.header == nil || r.header[column] == "" {
		return strconv.Itoa(column + 1)
	}
	return r.header[column]
}

func (r *reader) describe() string {
	if r.header == nil {
		return fmt.Sprintf("the file has no header, and columns 1 to %d when split at %q", r.width, r.scanner.separator)
	}
	return "the header has " + brief(r.header)
}

// A message shows so many of a row's cells, and of a column's categories.
const mostCells, mostCategories = 8, 20

func brief(cells []string) string { return briefly(cells, mostCells) }

func briefly(words []string, most int) string {
	if len(words) > most {
		return fmt.Sprintf("%.40q and %d more", words[:most], len(words)-most)
	}
	return fmt.Sprintf("%.40q", words)
}
