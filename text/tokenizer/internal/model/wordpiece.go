package model

import (
	"unicode/utf8"

	"github.com/tenon/tenon/text/tokenizer/internal/trie"
)

// wordPiece takes the longest token that fits, again and again. If none fits somewhere, the whole word is unknown.
type wordPiece struct {
	*Vocabulary
	trie     *trie.Trie
	prefix   trie.Node // where the tokens that continue a word start
	maxChars int
}

func newWordPiece(c *Config) (*Model, error) {
	v, err := parseVocabulary(c)
	switch {
	case err != nil:
		return nil, err
	case c.UnkToken == nil:
		return nil, errMissing("unk_token")
	case c.Prefix == nil:
		return nil, errMissing("continuing_subword_prefix")
	case c.MaxWordChars == nil:
		return nil, errMissing("max_input_chars_per_word")
	}
	t := trie.New(v.ids)
	m := &wordPiece{Vocabulary: v, trie: t, prefix: t.Find(*c.Prefix), maxChars: *c.MaxWordChars}
	return &Model{v, m.tokenize}, nil
}

func (m *wordPiece) tokenize(tokens []Token, word []byte, _ *Scratch) ([]Token, error) {
	if len(word) > m.maxChars && utf8.RuneCount(word) > m.maxChars {
		return m.appendUnknown(tokens, word)
	}
	before := len(tokens)
	from := trie.Root
	for start := 0; start < len(word); from = m.prefix {
		id, length := m.trie.Longest(from, word[start:])
		if length == 0 {
			return m.appendUnknown(tokens[:before], word)
		}
		tokens = append(tokens, Token{id, start, start + length})
		start += length
	}
	return tokens, nil
}
