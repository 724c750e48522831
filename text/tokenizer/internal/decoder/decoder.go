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
	fused  bool // the text is one token by now, and comes in pieces
}

func (b *builder) add(p *config.Part) {
	switch p.Type {
	case "WordPiece":
		b.addOnTokens(eachToken(wordPiece(p)))
	case "BPEDecoder":
		b.addOnTokens(copyOf(endOfWord{suffix: p.Text("suffix")}))
	case "CTC":
		b.addOnTokens(copyOf(ctc{pad: p.Text("pad_token"), delimiter: p.Text("word_delimiter_token"), clean: p.Bool("cleanup")}))
	case "ByteFallback":
		b.addOnTokens(copyOf(byteFallback{}))
	case "ByteLevel":
		b.addOnTokens(copyOf(byteLevel{}))
		b.fused = true
	case "Fuse":
		b.fused = true
	case "Metaspace":
		replacement, firstSpace := p.Char("replacement"), ""
		if p.PrependScheme() == config.Never {
			firstSpace = " "
		}
		b.addEither(metaspace(replacement, firstSpace), copyOf(fusedReplace{old: replacement, content: firstSpace}))
	case "Strip":
		s := strip{content: p.Char("content"), start: p.Count("start"), stop: p.Count("stop")}
		b.addEither(s.rewrite, copyOf(fusedStrip{strip: s}))
	case "Replace":
		find, literal := p.Pattern()
		content := p.Text("content")
		if literal == "" {
			b.addOnTokens(eachToken(replace(find, content)))
		} else {
			b.addEither(replace(find, content), copyOf(fusedReplace{old: literal, content: content}))
		}
	default:
		p.Fail(config.ErrUnknownType)
	}
}

// addOnTokens adds a stage that needs whole tokens.
func (b *builder) addOnTokens(s func() stage) {
	if b.fused {
		b.stages = append(b.stages, copyOf(gather{}))
		b.fused = false
	}
	b.stages = append(b.stages, s)
}

func (b *builder) addEither(onTokens rewrite, onPieces func() stage) {
	if b.fused {
		b.stages = append(b.stages, onPieces)
	} else {
		b.stages = append(b.stages, eachToken(onTokens))
	}
}

// copyOf gives each stream its own copy of a stage's first state.
func copyOf[S any, P interface {
	*S
	stage
}](initial S) func() stage {
	return func() stage {
		s := initial
		return P(&s)
	}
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
