package model

// wordLevel has one token for each word.
type wordLevel struct {
	vocabulary *Vocabulary
	unknown    int32
}

func newWordLevel(c *Config) (Model, error) {
	v, err := parseVocabulary(c.Vocab)
	if err != nil {
		return nil, err
	}
	if c.UnkToken == nil {
		return nil, errMissing("unk_token")
	}
	return &wordLevel{v, v.lookup([]byte(*c.UnkToken))}, nil
}

func (m *wordLevel) Vocabulary() *Vocabulary { return m.vocabulary }

func (m *wordLevel) Tokenize(tokens []Token, word []byte, _ *Scratch) ([]Token, error) {
	if id := m.vocabulary.lookup(word); id != absent {
		return append(tokens, Token{id, 0, len(word)}), nil
	}
	return appendUnknown(tokens, word, m.unknown)
}
