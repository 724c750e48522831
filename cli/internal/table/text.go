package table

import "strings"

// Text keeps a spreadsheet from running a cell as a formula, by an apostrophe before it. A number stays as it is.
func Text(cell string) string {
	start := strings.TrimLeft(cell, " \t\r\n")
	if start != "" && strings.ContainsAny(start[:1], "=+-@") && !isNumber(cell) {
		return "'" + cell
	}
	return cell
}
