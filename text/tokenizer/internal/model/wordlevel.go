package model

// newWordLevel returns a model that has one token for each word.
func newWordLevel(c *Config) (*Model, error) {
	v, err := parseVocabulary(c)
	if err != nil {
		return nil, err
	}
	if c.UnkToken == nil {
		return nil, errMissing("unk_token")
	}
	return &Model{v, v.wholeWord}, nil
}

func (v *Vocabulary) wholeWord(tokens []Token, word []byte, _ *Scratch) ([]Token, error) {
	if id := v.lookup(word); id != absent {
		return append(tokens, Token{id, 0, len(word)}), nil
	}
	return v.appendUnknown(tokens, word)
}
