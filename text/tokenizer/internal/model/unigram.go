package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/tenon/tenon/text/tokenizer/internal/trie"
)

// unknownPenalty is how far below the worst token SentencePiece scores an unknown character.
const unknownPenalty = 10

// unigram finds the tokens whose scores have the greatest sum, by the Viterbi algorithm.
type unigram struct {
	*Vocabulary
	trie         *trie.Trie
	scores       []float64
	unknownScore float64
	fallback     *byteTokens
}

// path is the best way to reach a byte of the word.
type path struct {
	score    float64
	id, size int32 // of its last token; a size of 0 means that there is no way yet
}

func newUnigram(c *Config) (*Model, error) {
	if c.Vocab == nil {
		return nil, errMissing("vocab")
	}
	var entries [][]any
	decoder := json.NewDecoder(bytes.NewReader(c.Vocab))
	decoder.UseNumber() // which leaves the scores as they are written
	if err := decoder.Decode(&entries); err != nil {
		return nil, fmt.Errorf(`field "vocab": %w`, err)
	}
	v := &Vocabulary{ids: make(map[string]int32, len(entries)), limit: int64(len(entries)), unknown: absent, verbatim: true}
	m := &unigram{Vocabulary: v, unknownScore: math.Inf(1)}
	for id, entry := range entries {
		token, score, ok := parseEntry(entry)
		if !ok {
			return nil, fmt.Errorf("entry %d of the vocabulary is %v, want a token and its score", id, entry)
		}
		v.ids[token] = int32(id)
		v.dense = append(v.dense, token)
		m.scores = append(m.scores, score)
		m.unknownScore = min(m.unknownScore, score-unknownPenalty)
	}
	if c.UnkID != nil {
		m.unknown = *c.UnkID
		if m.unknown < 0 || int(m.unknown) >= v.Len() {
			return nil, fmt.Errorf("unk_id is %d, but the vocabulary has %d tokens", m.unknown, v.Len())
		}
	}
	m.fallback = newByteTokens(c, v)
	m.trie = trie.New(v.ids)
	return &Model{v, m.tokenize}, nil
}

func parseEntry(entry []any) (token string, score float64, ok bool) {
	if len(entry) != 2 {
		return "", 0, false
	}
	token, isToken := entry[0].(string)
	number, _ := entry[1].(json.Number)
	score, err := parseScore(string(number))
	return token, score, isToken && err == nil
}

func (m *unigram) tokenize(tokens []Token, word []byte, s *Scratch) ([]Token, error) {
	best := m.search(word, s)
	first := len(tokens)
	for end := len(word); end > 0; {
		id := best[end].id
		start := end - int(best[end].size)
		if id != m.unknown {
			tokens = append(tokens, Token{id, start, end})
			end = start
			continue
		}
		for start > 0 && best[start].id == m.unknown {
			start -= int(best[start].size)
		}
		if m.unknown == absent {
			return tokens, errNoUnknown(word[start:end])
		}
		tokens = m.appendUnknownReversed(tokens, word, start, end)
		end = start
	}
	slices.Reverse(tokens[first:])
	return tokens, nil
}

// search returns the best path to each character's end.
func (m *unigram) search(word []byte, s *Scratch) []path {
	s.paths = slices.Grow(s.paths[:0], len(word)+1)
	best := s.paths[:len(word)+1]
	clear(best)
	for start := 0; start < len(word); {
		_, size := utf8.DecodeRune(word[start:])
		known := false
		at := trie.Root
		for end := start + 1; end <= len(word); end++ {
			at = m.trie.Next(at, word[end-1])
			if at == trie.None {
				break
			}
			if id := m.trie.ID(at); id >= 0 {
				best[end].improve(path{best[start].score + m.scores[id], id, int32(end - start)})
				known = known || end-start == size
			}
		}
		if !known {
			best[start+size].improve(path{best[start].score + m.unknownScore, m.unknown, int32(size)})
		}
		start += size
	}
	return best
}

func (p *path) improve(other path) {
	if p.size == 0 || other.score > p.score {
		*p = other
	}
}

// appendUnknownReversed appends the tokens of a row of unknown characters, the last first. Each covers the whole row.
func (m *unigram) appendUnknownReversed(tokens []Token, word []byte, start, end int) []Token {
	row := word[start:end]
	if id := m.lookup(row); id != absent {
		return append(tokens, Token{id, start, end})
	}
	if !m.fallback.covers(row) {
		return append(tokens, Token{m.unknown, start, end})
	}
	for _, b := range slices.Backward(row) {
		tokens = append(tokens, Token{m.fallback[b], start, end})
	}
	return tokens
}
