// Package decoder turns tokens back into text. Every decoder works on a token at a time, so that
// decoding a stream and decoding a whole list are the same code, and give the same text.
package decoder

import (
	"encoding/json"

	"github.com/tenon/tenon/text/tokenizer/internal/config"
)

// Decoder makes the stages of a stream.
type Decoder []func() stage

// A stage rewrites tokens. It may hold some back until later ones decide them.
type stage interface {
	push(out []string, token string) []string
	flush(out []string) []string
}

// Parse builds the "decoder" of a tokenizer.json. Without one, tokens are joined by spaces.
func Parse(raw json.RawMessage) (Decoder, error) {
	if config.IsNull(raw) {
		return Decoder{eachToken(spaced)}, nil
	}
	var b builder
	err := config.Each(raw, "decoders", b.add)
	return b.stages, err
}

type builder struct {
	stages Decoder
}

func (b *builder) add(p *config.Part) {
	switch p.Type {
	case "WordPiece":
		b.addOnTokens(eachToken(wordPiece(p)))
	default:
		p.Fail(config.ErrUnknownType)
	}
}

func (b *builder) addOnTokens(s func() stage) {
	b.stages = append(b.stages, s)
}

// Stream is the state of one decoding.
type Stream struct {
	stages  []stage
	in, out []string
}

// NewStream starts a decoding.
func (d Decoder) NewStream() *Stream {
	s := &Stream{stages: make([]stage, len(d))}
	for i, newStage := range d {
		s.stages[i] = newStage()
	}
	return s
}

// Push appends to text what token makes final.
func (s *Stream) Push(text []byte, token string) []byte {
	s.in = append(s.in[:0], token)
	return s.run(text, false)
}

// Flush appends to text what was held back, and ends the stream.
func (s *Stream) Flush(text []byte) []byte {
	s.in = s.in[:0]
	return s.run(text, true)
}

func (s *Stream) run(text []byte, last bool) []byte {
	for _, stage := range s.stages {
		s.out = s.out[:0]
		for _, token := range s.in {
			s.out = stage.push(s.out, token)
		}
		if last {
			s.out = stage.flush(s.out)
		}
		s.in, s.out = s.out, s.in
	}
	for _, piece := range s.in {
		text = append(text, piece...)
	}
	return text
}
