package table

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Categories are the only values that a model tells apart in a column.
type Categories struct {
	Known  []string
	Others Others
}

// Others says what a model makes of a value that is none of its categories. The more tolerant is the greater.
type Others int

// What it may make of them.
const (
	Fails     Others = iota // the run gives an error
	Misread                 // it gives a result that it was not trained for
	Tolerated               // it was made to take them
)

// normalizers lead from the text that a model knows to ever looser forms of it. "" is no form.
var normalizers = []func(string) string{
	tidy,
	func(text string) string { return strings.ToLower(tidy(text)) },
	numberKey,
}

func tidy(text string) string { return strings.Join(strings.Fields(norm.NFC.String(text)), " ") }

// numberKey is the same for 1, 01, 1.0 and 1,0. It works on the digits, since a float would round a long id.
func numberKey(text string) string {
	text = strings.TrimSpace(text)
	if numberPatterns[','].MatchString(text) && !numberPatterns['.'].MatchString(text) && !strings.Contains(text, ".") {
		text = strings.Replace(text, ",", ".", 1)
	}
	digits, negative := strings.CutPrefix(strings.TrimPrefix(text, "+"), "-")
	whole, fraction, _ := strings.Cut(digits, ".")
	if whole+fraction == "" || strings.Trim(whole+fraction, "0123456789") != "" {
		return ""
	}
	return fmt.Sprint(negative, strings.TrimLeft(whole, "0"), ".", strings.TrimRight(fraction, "0"))
}

// vocabulary finds a column's cells among its categories, and counts those that are not.
type vocabulary struct {
	Categories
	exact   map[string]bool
	loose   []map[string][]string // for each of normalizers
	numbers map[uint64]bool

	unknown int
	first   string // where the first of those is
}

func newVocabulary(c Categories) *vocabulary {
	v := &vocabulary{Categories: c, exact: map[string]bool{}, numbers: map[uint64]bool{}}
	for range normalizers {
		v.loose = append(v.loose, map[string][]string{})
	}
	for _, text := range c.Known {
		v.exact[text] = true
		for i, normalize := range normalizers {
			if key := normalize(text); key != "" {
				v.loose[i][key] = append(v.loose[i][key], text)
			}
		}
		if x, err := strconv.ParseFloat(text, 64); err == nil {
			v.numbers[bitsOf(x)] = true
		}
	}
	return v
}

// vocabulariesOf returns one for each of an input's columns, or nil if it has no categories.
func vocabulariesOf(input string, columns int, categories map[Column]*Categories) []*vocabulary {
	vocabularies, shared := make([]*vocabulary, columns), map[*Categories]*vocabulary{}
	for i := range vocabularies {
		c := categories[Column{input, i}]
		if c == nil {
			continue
		}
		if shared[c] == nil {
			shared[c] = newVocabulary(*c)
		}
		own := *shared[c] // with a count of its own
		vocabularies[i] = &own
	}
	return vocabularies
}

// refuse returns an error for a value that matches several categories, or none unless the model or the user allows that.
func (v *vocabulary) refuse(text string, found []string, allowed *bool) error {
	if len(found) > 1 {
		return fmt.Errorf("got %.40q, which may be any of the model's %s", text, brief(found))
	}
	goesOn := v.Others == Tolerated
	if allowed != nil && v.Others != Fails {
		goesOn = *allowed
	}
	if goesOn {
		return nil
	}
	err := fmt.Errorf("the model does not know %.40q, only %s", text, briefly(v.Known, mostCategories))
	if v.Others == Misread {
		return fmt.Errorf("%w; --unknown score gives it to the model all the same", err)
	}
	return err
}

// bitsOf is the same for all NaNs, for both zeros, and for a fraction as float32 and as float64.
func bitsOf(x float64) uint64 {
	switch {
	case math.IsNaN(x):
		x = math.NaN()
	case x == 0:
		x = 0
	case x != math.Trunc(x):
		x = float64(float32(x))
	}
	return math.Float64bits(x)
}

// match returns the categories that a cell may stand for, by the closest form that any has.
func (v *vocabulary) match(cell string) []string {
	if v.exact[cell] {
		return []string{cell}
	}
	for i, normalize := range normalizers {
		if found := v.loose[i][normalize(cell)]; found != nil {
			return found
		}
	}
	if isMissing(strings.TrimSpace(cell)) {
		for _, missing := range []string{"", "nan"} { // as scikit-learn's imputers and encoders are exported
			if v.exact[missing] {
				return []string{missing}
			}
		}
	}
	return nil
}
