package tokenizer

import (
	"github.com/tenon/tenon/text/tokenizer/internal/chars"
	"github.com/tenon/tenon/text/tokenizer/internal/decoder"
)

// DecodeMode says what decoding does with special tokens.
type DecodeMode int

// The modes of decoding.
const (
	KeepSpecialTokens DecodeMode = iota
	SkipSpecialTokens
)

// Decode returns the text of ids, as valid UTF-8. An id that is not in the vocabulary gives nothing:
// models often have more outputs than their tokenizer has tokens.
func (t *Tokenizer) Decode(ids []int64, mode DecodeMode) string {
	s := t.NewStream(mode)
	text := make([]byte, 0, 4*len(ids))
	for _, id := range ids {
		text = s.append(text, id)
	}
	return string(s.decoder.Flush(text))
}

// RawBytes returns the bytes of a token that is not whole characters, for which [Tokenizer.Decode] gives U+FFFD:
// a byte-fallback token such as "<0xE4>", or one of a byte-level vocabulary. Any other comes back as it is spelled.
func (t *Tokenizer) RawBytes(id int64) []byte {
	token, _ := t.Token(id)
	if b, ok := chars.FallbackByte(token); ok {
		return []byte{b}
	}
	return chars.AppendBytes(nil, token)
}

// Stream decodes ids as they come. What Next and then Flush return, joined, is what [Tokenizer.Decode] returns.
// It is for one goroutine at a time.
type Stream struct {
	tokenizer *Tokenizer
	mode      DecodeMode
	decoder   *decoder.Stream
	text      []byte
}

// NewStream starts to decode a text. Many decoders drop the space before the first token, so to continue
// a prompt, pass its ids to Next first and discard their text.
func (t *Tokenizer) NewStream(mode DecodeMode) *Stream {
	return &Stream{tokenizer: t, mode: mode, decoder: t.decoder.NewStream()}
}

// Next returns the text that id completes. It never splits a character, and is empty while later ids could change the text.
func (s *Stream) Next(id int64) string {
	s.text = s.append(s.text[:0], id)
	return string(s.text)
}

// Flush returns the text that was held back, with U+FFFD for an unfinished character. The stream then starts a new text.
func (s *Stream) Flush() string {
	s.text = s.decoder.Flush(s.text[:0])
	s.decoder = s.tokenizer.decoder.NewStream()
	return string(s.text)
}

func (s *Stream) append(text []byte, id int64) []byte {
	token, ok := s.tokenizer.Token(id)
	if !ok || s.mode == SkipSpecialTokens && s.tokenizer.added.isSpecial(token) {
		return text
	}
	return s.decoder.Push(text, token)
}
