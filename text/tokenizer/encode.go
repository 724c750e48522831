package tokenizer

import (
	"fmt"

	"github.com/tenon/tenon/text/tokenizer/internal/postprocessor"
)

// maxText keeps offsets within 32 bits, which halves the memory that alignment takes.
const maxText = 1 << 30

// Options says how to encode. The zero value adds special tokens and does not truncate.
type Options struct {
	// NoSpecialTokens leaves out what the post-processor would add, such as [CLS] and [SEP].
	NoSpecialTokens bool
	// SplitSpecialTokens reads "[SEP]" or "<|im_end|>" in the text as ordinary characters, for text that is not trusted.
	SplitSpecialTokens bool
	// MaxLength is the most tokens to give, special ones included. 0 means no limit.
	MaxLength int
	// Strategy says which text of a pair loses tokens to MaxLength.
	Strategy Strategy
	// TruncateLeft drops tokens from the start of a text instead of its end.
	TruncateLeft bool
}

// Span is a range of bytes: text[Start:End].
type Span struct{ Start, End int }

// Encoding is the tokens of a text or a pair. Each slice has an element for each token.
type Encoding struct {
	IDs     []int64
	TypeIDs []int64 // a model's token_type_ids
	// Offsets are the bytes of its own text that a token came from. Tokens that share a character each cover all of it.
	Offsets []Span
	// WordIDs number the pre-tokenizer's words, from 0 in each text.
	WordIDs []int
	// SequenceIDs are 0 for the first text and 1 for the second.
	SequenceIDs []int
	// Special marks the tokens that the post-processor added. They have empty offsets, and -1 as word and sequence.
	Special []bool
	// Dropped is the number of tokens lost to MaxLength.
	Dropped int
}

// Truncated reports whether tokens were lost to MaxLength.
func (e Encoding) Truncated() bool { return e.Dropped > 0 }

// Encode returns the tokens of a text. It fails if the options cannot be met, or if the text needs an unknown token
// and the vocabulary has none.
func (t *Tokenizer) Encode(text string, o Options) (Encoding, error) {
	return t.encode([]string{text}, nil, o)
}

// EncodePair returns the tokens of two texts as one input, such as a query and a passage for a reranker.
func (t *Tokenizer) EncodePair(first, second string, o Options) (Encoding, error) {
	return t.encode([]string{first, second}, nil, o)
}

// EncodeUntrusted is [Tokenizer.Encode] for a text of which only parts are trusted. A special token that overlaps
// one of the spans is read as ordinary characters. The spans must be in order, and none inside another.
func (t *Tokenizer) EncodeUntrusted(text string, untrusted []Span, o Options) (Encoding, error) {
	return t.encode([]string{text}, untrusted, o)
}

var everything = spans{{-1, maxText + 1}}

func (t *Tokenizer) encode(texts []string, untrusted spans, o Options) (Encoding, error) {
	if o.SplitSpecialTokens {
		untrusted = everything
	}
	w := workspaces.Get().(*workspace)
	defer w.release()
	var sequences [2][]token
	for i, text := range texts {
		if len(text) > maxText {
			return Encoding{}, fmt.Errorf("the text has %d bytes, want at most %d", len(text), maxText)
		}
		if err := t.tokenize(w, &w.sequences[i], text, untrusted); err != nil {
			return Encoding{}, err
		}
		sequences[i] = w.sequences[i].tokens
	}
	layout := t.postProcessor.Layout(len(texts), !o.NoSpecialTokens)
	dropped, err := o.truncate(sequences[:len(texts)], layout.Specials())
	if err != nil {
		return Encoding{}, err
	}
	if t.postProcessor.Trims() {
		for i, text := range texts {
			for j, token := range sequences[i] {
				sequences[i][j].span = t.postProcessor.Trim(text, token.span, token.spaces, j == 0)
			}
		}
	}
	e := assemble(layout, sequences)
	e.Dropped = dropped
	return e, nil
}

func assemble(layout postprocessor.Layout, sequences [2][]token) Encoding {
	n := layout.Specials()
	for _, piece := range layout {
		if piece.Sequence >= 0 {
			n += len(sequences[piece.Sequence])
		}
	}
	e := Encoding{
		IDs:         make([]int64, n),
		TypeIDs:     make([]int64, n),
		Offsets:     make([]Span, n),
		WordIDs:     make([]int, n),
		SequenceIDs: make([]int, n),
		Special:     make([]bool, n),
	}
	i := 0
	for _, piece := range layout {
		start := i
		for _, id := range piece.IDs {
			e.IDs[i] = int64(id)
			e.WordIDs[i] = -1
			e.Special[i] = true
			i++
		}
		if piece.Sequence >= 0 {
			for _, token := range sequences[piece.Sequence] {
				e.IDs[i] = int64(token.id)
				e.WordIDs[i] = int(token.word)
				e.Offsets[i] = Span{int(token.span.Start), int(token.span.End)}
				i++
			}
		}
		for j := start; j < i; j++ {
			e.TypeIDs[j] = int64(piece.TypeID)
			e.SequenceIDs[j] = piece.Sequence
		}
	}
	return e
}
