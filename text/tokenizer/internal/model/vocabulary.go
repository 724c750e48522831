package model

import (
	"encoding/json"
	"fmt"
)

// absent stands for a token that the vocabulary lacks.
const absent = -1

// Vocabulary maps tokens to ids and back.
type Vocabulary struct {
	ids       map[string]int32
	dense     []string         // by id
	sparse    map[int32]string // the ids beyond dense, so that one huge id costs no memory
	limit     int64
	sharesIDs bool  // some id may have two tokens
	unknown   int32 // the id of the unknown token, or absent
	verbatim  bool  // that token is spelled as the text that it covers
}

// parseVocabulary reads an object of tokens and their ids.
func parseVocabulary(c *Config) (*Vocabulary, error) {
	if c.Vocab == nil {
		return nil, errMissing("vocab")
	}
	v := &Vocabulary{sparse: map[int32]string{}, unknown: absent}
	if err := json.Unmarshal(c.Vocab, &v.ids); err != nil {
		return nil, fmt.Errorf(`field "vocab": %w`, err)
	}
	v.dense = make([]string, len(v.ids))
	for token, id := range v.ids {
		if id < 0 {
			return nil, fmt.Errorf("token %q has id %d, want 0 or more", token, id)
		}
		v.limit = max(v.limit, int64(id)+1)
		other, taken := v.Token(id)
		v.sharesIDs = v.sharesIDs || taken
		token = max(token, other) // so that the map's order decides nothing
		if int(id) < len(v.dense) {
			v.dense[id] = token
		} else {
			v.sparse[id] = token
		}
	}
	if c.UnkToken != nil {
		v.unknown = v.lookup([]byte(*c.UnkToken))
	}
	return v, nil
}

// Len returns the number of tokens.
func (v *Vocabulary) Len() int { return len(v.dense) }

// Limit returns one more than the greatest id.
func (v *Vocabulary) Limit() int64 { return v.limit }

// ID returns a token's id.
func (v *Vocabulary) ID(token string) (int32, bool) {
	id, ok := v.ids[token]
	return id, ok
}

// Token returns the token with an id.
func (v *Vocabulary) Token(id int32) (string, bool) {
	if id < 0 || int(id) >= len(v.dense) {
		token, ok := v.sparse[id]
		return token, ok
	}
	token := v.dense[id]
	if token == "" {
		empty, ok := v.ids[""]
		return "", ok && empty == id
	}
	return token, true
}

// Spelling returns the string of a token of word.
func (v *Vocabulary) Spelling(t Token, word []byte) string {
	if v.verbatim && t.ID == v.unknown {
		return string(word[t.Start:t.End])
	}
	spelling, _ := v.Token(t.ID)
	return spelling
}

// lookup returns a token's id, or absent.
func (v *Vocabulary) lookup(token []byte) int32 {
	if id, ok := v.ids[string(token)]; ok {
		return id
	}
	return absent
}

// appendUnknown appends a whole word as the unknown token.
func (v *Vocabulary) appendUnknown(tokens []Token, word []byte) ([]Token, error) {
	if v.unknown == absent {
		return tokens, errNoUnknown(word)
	}
	return append(tokens, Token{v.unknown, 0, len(word)}), nil
}
