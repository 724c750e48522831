package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// class reads what follows an opening bracket.
func (p *parser) class() set {
	defer p.nest()()
	negated := p.accept("^")
	var s set
	if p.accept("]") {
		s = single(']')
	}
	s = union(s, p.members())
	for p.accept("&&") {
		s = s.intersect(p.members())
	}
	if !p.accept("]") {
		p.fail(errors.New("a bracket is not closed"))
	}
	if negated {
		return p.cased(s).complement()
	}
	return p.cased(s)
}

var posixClass = regexp.MustCompile(`^\[:(\^?[a-z]+):\]`)

// members reads up to && or a closing bracket.
func (p *parser) members() set {
	var s set
	for p.rest != "" && p.rest[0] != ']' && !strings.HasPrefix(p.rest, "&&") {
		s = append(s, p.member()...)
	}
	return union(s)
}

func (p *parser) member() set {
	if match := posixClass.FindStringSubmatch(p.rest); match != nil {
		p.accept(match[0])
		return p.named(strings.Replace(match[1], "punct", "posixpunct", 1), false)
	}
	if p.accept("[") {
		return p.class()
	}
	var lo rune
	if !p.accept(`\`) {
		lo = p.next()
	} else if s, ok := p.escapedClass(); ok {
		return s
	} else {
		lo = p.escapedRune()
	}
	if strings.HasPrefix(p.rest, "-]") || strings.HasPrefix(p.rest, "-&&") || !p.accept("-") {
		return single(lo)
	}
	hi := p.next()
	if hi == '\\' {
		hi = p.escapedRune()
	}
	if hi < lo {
		p.fail(fmt.Errorf("the range from %q to %q is empty", lo, hi))
	}
	return set{{lo, hi}}
}

// escapedClass reads what follows a backslash, if that is a class such as \s or \p{L}.
func (p *parser) escapedClass() (set, bool) {
	switch {
	case p.accept("p{"):
		return p.named(p.until("}"), false), true
	case p.accept("P{"):
		return p.named(p.until("}"), true), true
	}
	r, _ := utf8.DecodeRuneInString(p.rest)
	name, ok := shorthands[unicode.ToLower(r)]
	if !ok {
		return nil, false
	}
	p.next()
	return p.named(name, unicode.IsUpper(r)), true
}

func (p *parser) named(name string, negated bool) set {
	name, caret := strings.CutPrefix(name, "^")
	s, ok := property(name)
	if !ok {
		p.fail(fmt.Errorf("the property %q is not supported", name))
	}
	if negated != caret {
		return s.complement()
	}
	return s
}

var (
	controlEscapes = map[rune]rune{'a': '\a', 'b': '\b', 'e': 0x1B, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}
	// \x80 to \xFF are left out: they are bytes to Oniguruma, not characters.
	numericEscape = regexp.MustCompile(`^(?:x\{([[:xdigit:]]{1,8})\}|u([[:xdigit:]]{4})|x([0-7][[:xdigit:]])|(0[0-7]{0,2}))`)
)

// escapedRune reads what follows a backslash, as one character.
func (p *parser) escapedRune() rune {
	if match := numericEscape.FindStringSubmatch(p.rest); match != nil {
		p.accept(match[0])
		base := 16
		if match[4] != "" {
			base = 8
		}
		code, err := strconv.ParseUint(strings.Join(match[1:], ""), base, 32)
		if err != nil || code > unicode.MaxRune {
			p.fail(fmt.Errorf(`\%s is no character`, match[0]))
			return 0
		}
		return rune(code)
	}
	r := p.next()
	if control, ok := controlEscapes[r]; ok {
		return control
	}
	if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		p.fail(fmt.Errorf(`\%c is not supported`, r))
	}
	return r
}
