package decoder

import (
	"strings"
	"unicode/utf8"
)

// After Fuse or ByteLevel the text is one token, and the stages here get it in pieces of whole characters.

// gather holds all the pieces, for a stage that needs the whole token.
type gather struct{ text []byte }

func (g *gather) push(out []string, piece string) []string {
	g.text = append(g.text, piece...)
	return out
}

func (g *gather) flush(out []string) []string { return append(out, string(g.text)) }

// fusedStrip is strip on pieces. It holds back the characters that could be the last.
type fusedStrip struct {
	strip
	held string
}

func (s *fusedStrip) push(out []string, piece string) []string {
	rest := trimUpTo(piece, s.content, s.start, strings.CutPrefix)
	s.start -= (len(piece) - len(rest)) / len(s.content)
	if rest == "" {
		return out
	}
	s.start = 0
	text := s.held + rest
	final := trimUpTo(text, s.content, s.stop, strings.CutSuffix)
	s.held = text[len(final):]
	return append(out, final)
}

func (*fusedStrip) flush(out []string) []string { return out }

// fusedReplace replaces a string that is not empty. It holds back an end that could start one.
type fusedReplace struct{ old, content, held string }

func (r *fusedReplace) push(out []string, piece string) []string {
	parts := strings.Split(r.held+piece, r.old)
	last := &parts[len(parts)-1]
	r.held = *last
	for !strings.HasPrefix(r.old, r.held) {
		_, size := utf8.DecodeRuneInString(r.held)
		r.held = r.held[size:]
	}
	*last = strings.TrimSuffix(*last, r.held)
	return append(out, strings.Join(parts, r.content))
}

func (r *fusedReplace) flush(out []string) []string { return append(out, r.held) }
