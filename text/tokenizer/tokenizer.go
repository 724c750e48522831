// Package tokenizer turns text into a model's token ids and back, as Hugging Face's tokenizers library does
// with the same tokenizer.json.
//
//	t, err := tokenizer.Open("all-MiniLM-L6-v2")
//	e, err := t.Encode("Hello, world", tokenizer.Options{MaxLength: 256})
//	text := t.Decode(e.IDs, tokenizer.SkipSpecialTokens)
//
// Encoding has five steps, each described by a part of the file. Added tokens such as [MASK] are found first.
// The normalizer rewrites the text between them, the pre-tokenizer splits it into words, and the model (WordPiece,
// BPE, Unigram or WordLevel) splits each word into tokens. The post-processor adds special tokens such as [CLS].
//
// Any bytes are a text: one that is not UTF-8 is read as U+FFFD. Offsets count bytes of the text as given.
// Nothing is padded, and nothing is truncated unless [Options] asks for it.
package tokenizer

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/tenon/tenon/text/tokenizer/internal/decoder"
	"github.com/tenon/tenon/text/tokenizer/internal/model"
	"github.com/tenon/tenon/text/tokenizer/internal/normalizer"
	"github.com/tenon/tenon/text/tokenizer/internal/postprocessor"
	"github.com/tenon/tenon/text/tokenizer/internal/pretokenizer"
)

// Tokenizer encodes and decodes text. It is safe for concurrent use.
type Tokenizer struct {
	added         *addedTokens
	normalizer    normalizer.Normalizer
	preTokenizer  pretokenizer.PreTokenizer
	model         *model.Model
	postProcessor *postprocessor.PostProcessor
	decoder       decoder.Decoder
	fileOptions   Options
}

// file is a tokenizer.json, less its padding.
type file struct {
	Version       string          `json:"version"`
	Truncation    *fileTruncation `json:"truncation"`
	AddedTokens   []addedToken    `json:"added_tokens"`
	Normalizer    json.RawMessage `json:"normalizer"`
	PreTokenizer  json.RawMessage `json:"pre_tokenizer"`
	Model         *model.Config   `json:"model"`
	PostProcessor json.RawMessage `json:"post_processor"`
	Decoder       json.RawMessage `json:"decoder"`
}

// Open reads a tokenizer.json, given its path or that of its folder.
func Open(path string) (*Tokenizer, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "tokenizer.json")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// Parse reads the contents of a tokenizer.json. A part that it does not know is an error.
func Parse(data []byte) (*Tokenizer, error) {
	var f file
	err := json.Unmarshal(data, &f)
	if err != nil {
		return nil, fmt.Errorf("not a tokenizer.json: %w", err)
	}
	if f.Version != "" && f.Version != "1.0" {
		return nil, fmt.Errorf("the version is %q, want 1.0", f.Version)
	}
	var t Tokenizer
	t.normalizer, err = normalizer.Parse(f.Normalizer)
	if err != nil {
		return nil, fmt.Errorf("normalizer: %w", err)
	}
	t.preTokenizer, err = pretokenizer.Parse(f.PreTokenizer)
	if err != nil {
		return nil, fmt.Errorf("pre_tokenizer: %w", err)
	}
	t.postProcessor, err = postprocessor.Parse(f.PostProcessor)
	if err != nil {
		return nil, fmt.Errorf("post_processor: %w", err)
	}
	t.decoder, err = decoder.Parse(f.Decoder)
	if err != nil {
		return nil, fmt.Errorf("decoder: %w", err)
	}
	t.fileOptions, err = f.Truncation.options()
	if err != nil {
		return nil, fmt.Errorf("truncation: %w", err)
	}
	t.model, err = model.New(f.Model)
	if err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	t.added = newAddedTokens(f.AddedTokens, t.model.Vocabulary, t.normalizer)
	return &t, nil
}

// FileOptions returns the truncation that the file asks for, if any. It applies only if it is passed to Encode.
func (t *Tokenizer) FileOptions() Options { return t.fileOptions }

// VocabSize returns one more than the greatest id, added tokens included.
func (t *Tokenizer) VocabSize() int { return int(max(t.model.Limit(), t.added.limit)) }

// ID returns the id of a token, spelled as in the vocabulary: "##ing", "Ġthe" or "[CLS]".
func (t *Tokenizer) ID(token string) (id int64, ok bool) {
	if added, ok := t.added.byContent[token]; ok {
		return int64(added), true
	}
	found, ok := t.model.ID(token)
	return int64(found), ok
}

// Token returns the token with an id, spelled as in the vocabulary.
func (t *Tokenizer) Token(id int64) (token string, ok bool) {
	if id < 0 || id > math.MaxInt32 {
		return "", false
	}
	if added, ok := t.added.byID[int32(id)]; ok {
		return added.pattern, true
	}
	return t.model.Token(int32(id))
}

// IsSpecial reports whether the file marks the token with an id as special.
func (t *Tokenizer) IsSpecial(id int64) bool {
	return 0 <= id && id <= math.MaxInt32 && t.added.byID[int32(id)].Special
}
