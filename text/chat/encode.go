package chat

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tenon/tenon/text/tokenizer"
)

// Encode returns the tokens of what [Template.Render] gives. Only the template and the variables make special tokens,
// so a message cannot end its own turn and begin another's. That is the one difference from transformers.
func (t *Template) Encode(ctx context.Context, tok *tokenizer.Tokenizer, messages []Message, variables map[string]any) ([]int64, error) {
	// A template may trim, split and repeat a message, so the places of its special tokens travel in the text itself.
	// The mark is random so that no message has it, and has no letters for a filter to change.
	mark := fmt.Sprintf("\uFDD0%d\uFDD1", rand.Uint64())
	marked := make([]Message, len(messages))
	for i, m := range messages {
		for _, field := range []*string{&m.Role, &m.Content} {
			var err error
			*field, err = markSpecialTokens(tok, *field, mark)
			if err != nil {
				return nil, fmt.Errorf("message %d: %w", i, err)
			}
		}
		marked[i] = m
	}
	rendered, err := t.Render(ctx, marked, variables)
	if err != nil {
		return nil, err
	}
	text, untrusted := removeMarks(rendered, mark)
	e, err := tok.EncodeUntrusted(text, untrusted, tokenizer.Options{NoSpecialTokens: true})
	return e.IDs, err
}

// markSpecialTokens puts the mark after the first character of each special token in text.
func markSpecialTokens(tok *tokenizer.Tokenizer, text, mark string) (string, error) {
	e, err := tok.Encode(text, tokenizer.Options{NoSpecialTokens: true})
	if err != nil {
		return "", err
	}
	var marked strings.Builder
	done := 0
	for i, span := range e.Offsets {
		if !tok.IsSpecial(e.IDs[i]) {
			continue
		}
		spelling := strings.TrimLeftFunc(text[span.Start:span.End], unicode.IsSpace)
		_, size := utf8.DecodeRuneInString(spelling)
		at := max(done, span.End-len(spelling)+size)
		marked.WriteString(text[done:at])
		marked.WriteString(mark)
		done = at
	}
	return marked.String() + text[done:], nil
}

// removeMarks also returns the byte that came before each mark.
func removeMarks(marked, mark string) (string, []tokenizer.Span) {
	parts := strings.Split(marked, mark)
	var spans []tokenizer.Span
	at := 0
	for _, part := range parts[:len(parts)-1] {
		at += len(part)
		spans = append(spans, tokenizer.Span{Start: at - 1, End: at})
	}
	return strings.Join(parts, ""), spans
}
