package generate

import (
	"slices"
	"strings"

	"github.com/tenon/tenon/text/tokenizer"
)

// anchor is a word that is decoded before an answer, since many decoders drop the space before their first token.
// The prompt's own end would not do: a decoder may hold part of it back, and then give it with the answer.
type anchor struct {
	ids  []int64
	text string
}

func newAnchor(t *tokenizer.Tokenizer) anchor {
	e, _ := t.Encode("a", tokenizer.Options{NoSpecialTokens: true}) // a vocabulary that cannot spell it does without
	return anchor{e.IDs, t.Decode(e.IDs, tokenizer.SkipSpecialTokens)}
}

// detokenizer turns an answer's tokens into pieces of text, and holds back what may be the start of a stop string.
type detokenizer struct {
	stream *tokenizer.Stream
	skip   int // the bytes of the anchor that the stream has yet to give
	stops  []string
	held   string
}

func (g *Generator) newDetokenizer(stops []string) *detokenizer {
	d := &detokenizer{stream: g.tokenizer.NewStream(tokenizer.SkipSpecialTokens), skip: len(g.anchor.text), stops: stops}
	for _, id := range g.anchor.ids {
		d.skip -= len(d.stream.Next(id))
	}
	return d
}

func (d *detokenizer) next(id int64) (text string, stopped bool) { return d.add(d.stream.Next(id)) }

func (d *detokenizer) flush() (text string, stopped bool) {
	text, stopped = d.add(d.stream.Flush())
	return text + d.held, stopped
}

func (d *detokenizer) add(piece string) (text string, stopped bool) {
	skipped := min(d.skip, len(piece))
	d.skip -= skipped
	text = d.held + piece[skipped:]
	end := len(text)
	for _, stop := range d.stops {
		if at := strings.Index(text, stop); at >= 0 {
			end, stopped = min(end, at), true
		}
	}
	if stopped {
		d.held = ""
		return text[:end], true
	}
	for _, stop := range d.stops {
		for at := max(0, len(text)-len(stop)); at < end; at++ {
			if strings.HasPrefix(stop, text[at:]) {
				end = at
			}
		}
	}
	d.held = text[end:]
	return text[:end], false
}

// TokenBytes returns what a token adds to a text, which may be part of a character. A special token adds nothing.
func (g *Generator) TokenBytes(id int64) []byte {
	whole := g.tokenizer.Decode(append(slices.Clip(g.anchor.ids), id), tokenizer.SkipSpecialTokens)
	if strings.Contains(whole, "\uFFFD") {
		return g.tokenizer.RawBytes(id)
	}
	return []byte(strings.TrimPrefix(whole, g.anchor.text))
}
