package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// These bound the work that a small hostile pattern can cause.
const (
	maxDepth       = 100
	maxTranslation = 1 << 22
)

// translate rewrites an expression from Oniguruma's Ruby syntax into what regexp and regexp2 both mean the same by.
// The three differ in \w, \s, ^, $, ++, && and nested classes, so every class is spelled out as ranges.
func translate(expr string) (string, error) {
	p := parser{rest: expr}
	out := p.alternatives()
	if p.rest != "" {
		p.fail(errors.New("a parenthesis closes nothing"))
	}
	return out, p.err
}

// parser stops at its first error, by dropping the rest of the expression.
type parser struct {
	rest string
	err  error
	flags
	depth int
}

type flags struct{ ignoreCase, dotAll, extended bool }

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
	p.rest = ""
}

func (p *parser) accept(prefix string) (ok bool) {
	p.rest, ok = strings.CutPrefix(p.rest, prefix)
	return ok
}

func (p *parser) next() rune {
	if p.rest == "" {
		p.fail(errors.New("it ends too soon"))
	}
	r, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	return r
}

// until consumes the text up to and including end, and returns what came before it.
func (p *parser) until(end string) (before string) {
	before, after, found := strings.Cut(p.rest, end)
	p.rest = after
	if !found {
		p.fail(fmt.Errorf("%q is missing", end))
	}
	return before
}

// nest counts one level of nesting until the function that it returns is called.
func (p *parser) nest() func() {
	p.depth++
	if p.depth > maxDepth {
		p.fail(fmt.Errorf("it is nested more than %d deep", maxDepth))
	}
	return func() { p.depth-- }
}

// alternatives reads up to a closing parenthesis or the end.
func (p *parser) alternatives() string {
	defer p.nest()()
	var out strings.Builder
	for p.skipComments(); p.rest != "" && p.rest[0] != ')'; p.skipComments() {
		if p.accept("|") {
			out.WriteByte('|')
		} else {
			out.WriteString(p.quantified(p.atom()))
		}
		if out.Len() > maxTranslation {
			p.fail(errors.New("it is too large"))
		}
	}
	return out.String()
}

func (p *parser) skipComments() {
	for {
		switch {
		case p.accept("(?#"):
			p.until(")")
		case p.extended && p.accept("#"):
			_, p.rest, _ = strings.Cut(p.rest, "\n")
		case p.extended && p.rest != "" && strings.ContainsAny(p.rest[:1], " \t\n\r\f"):
			p.next()
		default:
			return
		}
	}
}

var quantifier = regexp.MustCompile(`^([*+?]|\{\d+,?\d*\}|\{,\d+\})`)

// quantified applies the quantifiers that follow an atom. After {n,m} a + repeats, and after {n} so does a ?.
func (p *parser) quantified(atom string) string {
	for range maxDepth {
		p.skipComments()
		q := quantifier.FindString(p.rest)
		if q == "" {
			break
		}
		p.accept(q)
		atom = "(?:" + atom + ")" + strings.Replace(q, "{,", "{0,", 1)
		switch {
		case len(q) == 1 && p.accept("+"):
			atom = "(?>" + atom + ")"
		case (len(q) == 1 || strings.Contains(q, ",")) && p.accept("?"):
			atom += "?"
		}
	}
	return atom
}

func (p *parser) atom() string {
	if q := quantifier.FindString(p.rest); q != "" {
		p.fail(fmt.Errorf("%s repeats nothing", q))
	}
	r := p.next()
	switch r {
	case '(':
		return p.group()
	case '[':
		return p.class().String()
	case '\\':
		return p.escapedAtom()
	case '^':
		return `(?:\A|(?<=\n)(?!\z))`
	case '$':
		return `(?m:$)`
	case '.':
		if p.dotAll {
			return `(?s:.)`
		}
		return `[^\n]`
	}
	return p.cased(single(r)).String()
}

func (p *parser) cased(s set) set {
	if p.ignoreCase {
		return s.fold()
	}
	return s
}

func (p *parser) group() string {
	defer func(outer flags) { p.flags = outer }(p.flags)
	opening, closes := p.groupOpening()
	body := p.alternatives()
	if closes && !p.accept(")") {
		p.fail(errors.New("a parenthesis is not closed"))
	}
	return opening + body + ")"
}

// groupOpening reads what follows a parenthesis. (?i) opens a group that has no end of its own, but shares the enclosing one's.
func (p *parser) groupOpening() (opening string, closes bool) {
	if !p.accept("?") {
		return "(", true
	}
	for _, kind := range []string{"=", "!", "<=", "<!", ">"} {
		if p.accept(kind) {
			return "(?" + kind, true
		}
	}
	if p.accept("<") {
		p.until(">")
		return "(?:", true
	}
	for on := true; p.err == nil; {
		switch r := p.next(); r {
		case ':', ')':
			return "(?:", r == ':'
		case '-':
			on = false
		case 'i':
			p.ignoreCase = on
		case 'm':
			p.dotAll = on
		case 'x':
			p.extended = on
		default:
			p.fail(fmt.Errorf("the group option %q is not supported", r))
		}
	}
	return "", false
}

var escapedAtoms = map[string]string{
	"A": `\A`,
	"z": `\z`,
	"Z": `(?=\n?\z)`,
	"N": `[^\n]`,
	"O": `(?s:.)`,
	"R": `(?>\r\n|[\n-\r\x{85}\x{2028}\x{2029}])`,
	"X": `\X`,
}

func (p *parser) escapedAtom() string {
	letter := p.rest[:min(1, len(p.rest))]
	var atom string
	switch letter {
	case "w":
		atom = bareWord().String()
	case "W":
		atom = bareWord().complement().String()
	case "b":
		atom = fmt.Sprintf(`(?:(?<=%[1]v)(?!%[1]v)|(?<!%[1]v)(?=%[1]v))`, bareWord())
	case "B":
		atom = fmt.Sprintf(`(?:(?<=%[1]v)(?=%[1]v)|(?<!%[1]v)(?!%[1]v))`, bareWord())
	case "1", "2", "3", "4", "5", "6", "7", "8", "9":
		atom = p.backreference()
	default:
		atom = escapedAtoms[letter]
	}
	if atom != "" {
		p.accept(letter)
		return atom
	}
	if s, ok := p.escapedClass(); ok {
		return s.String()
	}
	return p.cased(single(p.escapedRune())).String()
}

// backreference returns \1 to \9 without consuming it. With more digits it could be a group or an octal number.
func (p *parser) backreference() string {
	digit := p.rest[:1]
	if len(p.rest) > 1 && '0' <= p.rest[1] && p.rest[1] <= '9' {
		p.fail(fmt.Errorf(`\%s is not supported`, p.rest[:2]))
	}
	if p.ignoreCase {
		return `(?i:\` + digit + ")"
	}
	return `(?:\` + digit + ")"
}
