package model

import "fmt"

// byteTokens are the ids of <0x00> to <0xFF>, which spell what the vocabulary lacks. Nil has none.
type byteTokens [256]int32

func newByteTokens(c *Config, v *Vocabulary) *byteTokens {
	if !c.ByteFallback {
		return nil
	}
	var t byteTokens
	for b := range t {
		t[b] = v.lookup(fmt.Appendf(nil, "<0x%02X>", b))
	}
	return &t
}

func (t *byteTokens) covers(text []byte) bool {
	if t == nil {
		return false
	}
	for _, b := range text {
		if t[b] == absent {
			return false
		}
	}
	return true
}
