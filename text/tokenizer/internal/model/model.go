// Package model splits a word into the tokens of a vocabulary, by WordPiece, BPE, Unigram or WordLevel.
package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// Token is an id and the bytes of the word that it covers.
type Token struct {
	ID         int32
	Start, End int
}

// Model is safe for concurrent use, given a Scratch for each goroutine.
type Model struct {
	*Vocabulary
	// Tokenize appends the tokens of a word, which is valid UTF-8 and not empty.
	Tokenize func(tokens []Token, word []byte, s *Scratch) ([]Token, error)
}

// Scratch is memory that a model reuses from word to word.
type Scratch struct {
	symbols  []symbol
	queue    queue
	pieces   []piece
	spelling []byte
	paths    []path
}

// Config is the "model" of a tokenizer.json. It has the fields of all four types, so that the file is read once.
type Config struct {
	Type         string          `json:"type"`
	Vocab        json.RawMessage `json:"vocab"`
	Merges       json.RawMessage `json:"merges"`
	UnkToken     *string         `json:"unk_token"`
	UnkID        *int32          `json:"unk_id"`
	Prefix       *string         `json:"continuing_subword_prefix"`
	Suffix       string          `json:"end_of_word_suffix"`
	MaxWordChars *int            `json:"max_input_chars_per_word"`
	Dropout      float64         `json:"dropout"`
	FuseUnk      bool            `json:"fuse_unk"`
	ByteFallback bool            `json:"byte_fallback"`
	IgnoreMerges bool            `json:"ignore_merges"`
}

var constructors = map[string]func(*Config) (*Model, error){"WordPiece": newWordPiece, "BPE": newBPE, "Unigram": newUnigram, "WordLevel": newWordLevel}

// New builds the model that c describes.
func New(c *Config) (*Model, error) {
	if c == nil {
		return nil, errors.New("the file has none")
	}
	name := c.typeName()
	if constructors[name] == nil {
		return nil, fmt.Errorf("%q: unknown type", name)
	}
	m, err := constructors[name](c)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	return m, nil
}

// typeName returns the type, which older files leave to be told from the fields.
func (c *Config) typeName() string {
	switch {
	case c.Type != "":
		return c.Type
	case c.Merges != nil:
		return "BPE"
	case c.MaxWordChars != nil:
		return "WordPiece"
	case bytes.HasPrefix(c.Vocab, []byte("[")):
		return "Unigram"
	}
	return "WordLevel"
}

func errMissing(field string) error { return fmt.Errorf("field %q is missing", field) }

// errNoUnknown arises only when a text needs the unknown token: published byte-level models name one that they lack.
func errNoUnknown(text []byte) error {
	return fmt.Errorf("the vocabulary has neither a token for %.40q nor an unknown token", text)
}
