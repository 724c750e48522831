package tokenizer

import (
	"bytes"
	"iter"
	"sort"
	"unicode"
	"unicode/utf8"

	"github.com/tenon/tenon/text/tokenizer/internal/aligned"
	"github.com/tenon/tenon/text/tokenizer/internal/chars"
	"github.com/tenon/tenon/text/tokenizer/internal/model"
	"github.com/tenon/tenon/text/tokenizer/internal/normalizer"
	"github.com/tenon/tenon/text/tokenizer/internal/trie"
)

// addedToken is found in the text before the model sees it.
type addedToken struct {
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"` // not inside a word
	LStrip     bool   `json:"lstrip"`      // takes the white space before it
	RStrip     bool   `json:"rstrip"`      // takes the white space after it
	Normalized bool   `json:"normalized"`  // found after the normalizer has run
	Special    bool   `json:"special"`

	pattern string // Content, normalized if the token is
}

type addedTokens struct {
	byID            map[int32]addedToken
	byContent       map[string]int32
	raw, normalized *trie.Trie
	limit           int64 // one more than the greatest id
}

// noToken marks a segment of plain text.
const noToken = -1

// newAddedTokens numbers the tokens as the reference does, which ignores the ids in the file: a token keeps the
// model's id if it has one, and else takes the next after the vocabulary.
func newAddedTokens(list []addedToken, vocabulary *model.Vocabulary, n normalizer.Normalizer) *addedTokens {
	a := &addedTokens{byID: map[int32]addedToken{}, byContent: map[string]int32{}}
	next := int32(vocabulary.Len())
	var text aligned.Text
	var scratch normalizer.Scratch
	for _, token := range list {
		if token.Content == "" {
			continue
		}
		id, known := a.byContent[token.Content]
		if !known {
			id, known = vocabulary.ID(token.Content)
		}
		if !known {
			id = next
			next++
		}
		token.pattern = token.Content
		if token.Normalized {
			text.Set(token.Content)
			token.pattern = string(n.Apply(text, &scratch).Bytes)
		}
		token.Special = token.Special || a.byID[id].Special
		a.byID[id] = token
		a.byContent[token.Content] = id
		a.limit = max(a.limit, int64(id)+1)
	}
	a.raw = a.newTrie(false)
	a.normalized = a.newTrie(true)
	return a
}

func (a *addedTokens) newTrie(normalized bool) *trie.Trie {
	ids := map[string]int32{}
	for id, token := range a.byID {
		other, taken := ids[token.pattern]
		if token.Normalized == normalized && (!taken || id < other) {
			ids[token.pattern] = id
		}
	}
	return trie.New(ids)
}

// segments cuts text at the leftmost, longest tokens of a trie. It yields each part that is not empty with its id, or noToken.
func (a *addedTokens) segments(text aligned.Text, tokens *trie.Trie, untrusted spans) iter.Seq2[aligned.Text, int32] {
	return func(yield func(aligned.Text, int32) bool) {
		b := text.Bytes
		done := 0      // the end of the last segment
		spacesEnd := 0 // kept, so that many tokens in one stretch of white space scan it once
		for at := tokens.Skip(b); at < len(b); at += tokens.Skip(b[at:]) {
			id, length := tokens.Longest(trie.Root, b[at:])
			start, end := at, at+length
			at += max(length, 1)
			if length == 0 {
				continue
			}
			token := a.byID[id]
			if token.Special && untrusted.overlap(text.Source(start, end)) || token.SingleWord && touchesWord(b, start, end) {
				continue
			}
			if token.LStrip {
				start = done + len(bytes.TrimRightFunc(b[done:max(done, start)], unicode.IsSpace))
			}
			if token.RStrip {
				spacesEnd = len(b) - len(bytes.TrimLeftFunc(b[max(end, spacesEnd):], unicode.IsSpace))
				end = spacesEnd
			}
			if done < start && !yield(text.Slice(done, start), noToken) {
				return
			}
			if start < end && !yield(text.Slice(start, end), id) {
				return
			}
			done = end
		}
		if done < len(b) {
			yield(text.Slice(done, len(b)), noToken)
		}
	}
}

// spans are in order, and none lies inside another.
type spans []Span

func (s spans) overlap(source aligned.Span) bool {
	next := sort.Search(len(s), func(i int) bool { return s[i].End > int(source.Start) })
	return next < len(s) && s[next].Start < int(source.End)
}

func touchesWord(text []byte, start, end int) bool {
	before, _ := utf8.DecodeLastRune(text[:start])
	after, _ := utf8.DecodeRune(text[end:])
	return chars.IsWord(before) || chars.IsWord(after)
}

// isSpecial goes by spelling, as the reference does: a special token that the normalizer changes is not skipped in decoding.
func (a *addedTokens) isSpecial(token string) bool {
	id, ok := a.byContent[token]
	return ok && a.byID[id].Special
}
