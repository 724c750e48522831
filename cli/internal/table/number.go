package table

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// numbers reads cells by the one decimal mark of their file.
type numbers struct {
	decimal     rune // 0 until a cell shows it
	doubtPoints bool // 1.234 may be over a thousand, as where semicolons separate cells
}

// numberPatterns match a number with each decimal mark, and with or without a mark between thousands.
var numberPatterns = map[rune]*regexp.Regexp{'.': numberPattern(`\.`, ","), ',': numberPattern(",", ".")}

func numberPattern(decimal, thousands string) *regexp.Regexp {
	return regexp.MustCompile(`^[-+−]?((\d+|[1-9]\d{0,2}([` + thousands + `'’\p{Zs}]\d{3})+)(` + decimal + `\d*)?|` + decimal + `\d+)([eE][-+]?\d+)?$`)
}

func isNumber(cell string) bool {
	return strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false") || numberPatterns['.'].MatchString(cell) || numberPatterns[','].MatchString(cell)
}

var infinity = regexp.MustCompile(`(?i)^[-+]?inf(inity)?$`)

func isMissing(cell string) bool {
	if len(cell) > len("none") {
		return false
	}
	switch strings.ToLower(cell) {
	case "", "na", "n/a", "#n/a", "nan", "null", "none", "<na>":
		return true
	}
	return false
}

// learn takes the decimal mark from a cell that can be read in one way only.
func (n *numbers) learn(cell string) {
	if n.decimal != 0 || !strings.ContainsAny(cell, ".,") {
		return
	}
	if point, comma := numberPatterns['.'].MatchString(cell), numberPatterns[','].MatchString(cell); point && !comma {
		n.decimal = '.'
	} else if comma && !point {
		n.decimal = ','
	}
}

// plain returns a number as Go spells it, and any other text as it is.
func (n *numbers) plain(cell string) (string, error) {
	n.learn(cell)
	if _, err := strconv.ParseFloat(cell, 32); err == nil && (n.decimal == '.' || !strings.Contains(cell, ".")) {
		return cell, nil
	}
	if !numberPatterns['.'].MatchString(cell) && !numberPatterns[','].MatchString(cell) {
		return cell, nil
	}
	if n.decimal == 0 && strings.ContainsAny(cell, ".,") {
		if n.doubtPoints || strings.Contains(cell, ",") {
			return "", fmt.Errorf("%s may have a decimal mark or a mark between thousands; say --decimal . or --decimal ,", cell)
		}
		n.decimal = '.'
	}
	if n.decimal != 0 && !numberPatterns[n.decimal].MatchString(cell) {
		return "", fmt.Errorf("got %s, but the file's decimal mark is %q", cell, n.decimal)
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == n.decimal:
			return '.'
		case r == '−':
			return '-'
		case strings.ContainsRune("0123456789+-eE", r):
			return r
		}
		return -1
	}, cell), nil
}
