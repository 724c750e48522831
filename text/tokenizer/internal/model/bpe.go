package model

import (
	"encoding/json"
	"fmt"
	"hash/maphash"
	"strings"
	"unicode/utf8"
)

// bpe starts from characters and merges neighbours, the pair of lowest rank first.
type bpe struct {
	*Vocabulary
	merges         map[pair]merge
	prefix, suffix string // on each character but the first, and on the last
	namesUnknown   bool   // if not, a character without a token is dropped
	fuseUnknown    bool
	fallback       *byteTokens
	ignoreMerges   bool // a word that is a token is not split
	dropout        float64
	common         [0x180]int32  // the ids of the first characters, which hold the byte-level alphabet
	cutsAfter      map[rune]bool // the characters that no merge joins to a space mark after them
	cache          *wordCache
}

// pair is two ids in one word, which maps hash fastest.
type pair uint64

func pairOf(left, right int32) pair { return pair(left)<<32 | pair(right) }

type merge struct{ rank, id int32 }

func newBPE(c *Config) (*Model, error) {
	v, err := parseVocabulary(c)
	if err != nil {
		return nil, err
	}
	if c.Dropout < 0 || c.Dropout > 1 {
		return nil, fmt.Errorf("dropout is %v, want 0 to 1", c.Dropout)
	}
	m := &bpe{
		Vocabulary:   v,
		suffix:       c.Suffix,
		namesUnknown: c.UnkToken != nil,
		fuseUnknown:  c.FuseUnk,
		ignoreMerges: c.IgnoreMerges && c.Dropout == 0,
		fallback:     newByteTokens(c, v),
		dropout:      c.Dropout,
		cache:        &wordCache{seed: maphash.MakeSeed()},
	}
	if c.Prefix != nil {
		m.prefix = *c.Prefix
	}
	for r := range m.common {
		m.common[r] = v.lookup([]byte(string(rune(r))))
	}
	return &Model{v, m.tokenize}, m.readMerges(c.Merges)
}

func (m *bpe) readMerges(raw json.RawMessage) error {
	list, err := parseMerges(raw)
	if err != nil {
		return err
	}
	m.merges = make(map[pair]merge, len(list))
	for rank, p := range list {
		var ids [3]int32
		for i, token := range [3]string{p[0], p[1], p[0] + p[1][min(len(m.prefix), len(p[1])):]} {
			id, ok := m.ID(token)
			if !ok {
				return fmt.Errorf("merge %d, of %q and %q: the vocabulary lacks %q", rank, p[0], p[1], token)
			}
			ids[i] = id
		}
		m.merges[pairOf(ids[0], ids[1])] = merge{int32(rank), ids[2]}
	}
	m.findCuts(list)
	return nil
}

// parseMerges reads [["a", "b"]], or the older ["a b"].
func parseMerges(raw json.RawMessage) (list [][]string, err error) {
	if raw == nil {
		return nil, errMissing("merges")
	}
	var lines []string
	if strings.HasPrefix(strings.TrimLeft(string(raw[1:min(len(raw), 256)]), " \t\r\n"), `"`) {
		err = json.Unmarshal(raw, &lines)
	} else {
		err = json.Unmarshal(raw, &list)
	}
	if err != nil {
		return nil, fmt.Errorf(`field "merges": %w`, err)
	}
	for _, line := range lines {
		if !strings.HasPrefix(line, "#version") {
			list = append(list, strings.Split(line, " "))
		}
	}
	for rank, p := range list {
		if len(p) != 2 {
			return nil, fmt.Errorf("merge %d is %q, want two tokens", rank, p)
		}
	}
	return list, nil
}

func (m *bpe) tokenize(tokens []Token, word []byte, s *Scratch) ([]Token, error) {
	if m.ignoreMerges {
		if id := m.lookup(word); id != absent {
			return append(tokens, Token{id, 0, len(word)}), nil
		}
	}
	start := 0
	for rest := word; len(rest) > 0; {
		cut := m.firstCut(rest)
		pieces, err := m.split(rest[:cut], s)
		if err != nil {
			return tokens, err
		}
		for _, p := range pieces {
			end := start + int(p.size)
			// Byte fallback spells a prefix or suffix too, so the sizes can add up to more than the word.
			tokens = append(tokens, Token{p.id, min(start, len(word)-1), min(end, len(word))})
			start = end
		}
		rest = rest[cut:]
	}
	return tokens, nil
}

// split returns the pieces of a word, which the caller must not change.
func (m *bpe) split(word []byte, s *Scratch) ([]piece, error) {
	cacheable := len(word) <= maxCachedWord && m.dropout == 0
	if cacheable {
		if pieces, ok := m.cache.get(word); ok {
			return pieces, nil
		}
	}
	if err := m.spell(word, s); err != nil {
		return nil, err
	}
	m.mergeAll(s)
	s.pieces = s.pieces[:0]
	for i := 0; i < len(s.symbols); i = int(s.symbols[i].next) {
		s.pieces = append(s.pieces, s.symbols[i].piece)
	}
	if cacheable {
		m.cache.put(word, s.pieces)
	}
	return s.pieces, nil
}

// spell sets s.symbols to the word's characters.
func (m *bpe) spell(word []byte, s *Scratch) error {
	s.symbols = s.symbols[:0]
	unknownSize := 0 // of an unknown token that may yet grow
	endUnknown := func() {
		if unknownSize > 0 {
			s.addSymbol(m.unknown, unknownSize)
			unknownSize = 0
		}
	}
	for start := 0; start < len(word); {
		id, spelling, size := m.character(word, start, s)
		start += size
		switch {
		case id != absent:
			endUnknown()
			s.addSymbol(id, size)
		case m.fallback.covers(spelling):
			for _, b := range spelling {
				s.addSymbol(m.fallback[b], 1)
			}
		case !m.namesUnknown:
		case m.unknown == absent:
			return errNoUnknown(spelling)
		default:
			if !m.fuseUnknown {
				endUnknown()
			}
			unknownSize += size
		}
	}
	endUnknown()
	return nil
}

// character returns the id of the character at start, its spelling with any prefix and suffix, and its size in the word.
func (m *bpe) character(word []byte, start int, s *Scratch) (id int32, spelling []byte, size int) {
	r, size := utf8.DecodeRune(word[start:])
	spelling = word[start : start+size]
	var prefix, suffix string
	if start > 0 {
		prefix = m.prefix
	}
	if start+size == len(word) {
		suffix = m.suffix
	}
	if prefix != "" || suffix != "" {
		s.spelling = append(s.spelling[:0], prefix...)
		s.spelling = append(s.spelling, spelling...)
		s.spelling = append(s.spelling, suffix...)
		spelling = s.spelling
	} else if int(r) < len(m.common) {
		return m.common[r], spelling, size
	}
	return m.lookup(spelling), spelling, size
}
