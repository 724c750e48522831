package tokenizer

import (
	"sync"

	"github.com/tenon/tenon/text/tokenizer/internal/aligned"
	"github.com/tenon/tenon/text/tokenizer/internal/model"
	"github.com/tenon/tenon/text/tokenizer/internal/normalizer"
	"github.com/tenon/tenon/text/tokenizer/internal/postprocessor"
	"github.com/tenon/tenon/text/tokenizer/internal/pretokenizer"
)

// token is a token of one text, before truncation and post-processing.
type token struct {
	id, word int32
	span     aligned.Span
	spaces   postprocessor.Spaces // counted only if the post-processor trims
	added    bool
}

// sequence is the tokens of one text.
type sequence struct {
	tokens []token
	words  int32
}

// workspace is the memory of one call, so that encoding allocates little but its result.
type workspace struct {
	text       aligned.Text
	normalizer normalizer.Scratch
	words      pretokenizer.Words
	model      model.Scratch
	pieces     []model.Token
	sequences  [2]sequence
}

// maxPooledText keeps one huge text from holding its memory for as long as small ones follow.
const maxPooledText = 1 << 18

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (w *workspace) release() {
	if cap(w.text.Bytes) <= maxPooledText {
		workspaces.Put(w)
	}
}

// tokenize sets s to the tokens of text.
func (t *Tokenizer) tokenize(w *workspace, s *sequence, text string, untrusted spans) error {
	*s = sequence{tokens: s.tokens[:0]}
	w.text.Set(text)
	for raw, id := range t.added.segments(w.text, t.added.raw, untrusted) {
		if id != noToken {
			t.appendAdded(s, raw, id)
			continue
		}
		normalized := t.normalizer.Apply(raw, &w.normalizer)
		for segment, id := range t.added.segments(normalized, t.added.normalized, untrusted) {
			if id != noToken {
				t.appendAdded(s, segment, id)
			} else if err := t.appendWords(w, s, segment); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Tokenizer) appendAdded(s *sequence, text aligned.Text, id int32) {
	added := token{id: id, word: s.words, span: text.Source(0, text.Len()), added: true}
	if t.postProcessor.Trims() {
		added.spaces = postprocessor.CountSpaces(string(text.Bytes))
	}
	s.tokens = append(s.tokens, added)
	s.words++
}

func (t *Tokenizer) appendWords(w *workspace, s *sequence, text aligned.Text) (err error) {
	t.preTokenizer.Split(&w.words, text)
	trims := t.postProcessor.Trims()
	for _, r := range w.words.Ranges {
		word := w.words.Text.Slice(r.Start, r.End)
		w.pieces, err = t.model.Tokenize(w.pieces[:0], word.Bytes, &w.model)
		if err != nil {
			return err
		}
		for _, piece := range w.pieces {
			next := token{id: piece.ID, word: s.words, span: word.Source(piece.Start, piece.End)}
			if trims {
				next.spaces = postprocessor.CountSpaces(t.model.Spelling(piece, word.Bytes))
			}
			s.tokens = append(s.tokens, next)
		}
		s.words++
	}
	return nil
}
