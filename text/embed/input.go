package embed

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/tenon/tenon/hub/layout"
	"github.com/tenon/tenon/text/internal/encoder"
	"github.com/tenon/tenon/text/internal/folder"
)

// input is what happens to a text before it is tokenized.
type input struct {
	prompts       map[string]string
	defaultPrompt string
	lower         bool
}

// transformerConfig is sentence_bert_config.json.
type transformerConfig struct {
	MaxLength int  `json:"max_seq_length"`
	Lower     bool `json:"do_lower_case"`
	Tokenizer struct {
		folder.TokenizerConfig
		PaddingSide string `json:"padding_side"`
		RemoteCode  bool   `json:"trust_remote_code"`
	} `json:"tokenizer_args"`

	// These shaped the network, and so are in the ONNX file.
	Model  json.RawMessage `json:"model_args"`
	Config json.RawMessage `json:"config_args"`
}

func (in *input) read(f *folder.Folder) (encoder.Task, error) {
	if err := in.readPrompts(f); err != nil {
		return encoder.Task{}, err
	}
	var c transformerConfig
	for _, name := range layout.LengthFiles() {
		err := f.ReadStrictly(f.Beside(name), &c)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil && c.MaxLength < 0 {
			err = f.Errorf(f.Beside(name), "max_seq_length is %d, want 1 or more", c.MaxLength)
		}
		in.lower = c.Lower
		return encoder.Task{MaxTokens: c.MaxLength, Tokenizer: c.Tokenizer.TokenizerConfig}, err
	}
	return encoder.Task{}, nil
}

func (in *input) readPrompts(f *folder.Folder) error {
	const name = "config_sentence_transformers.json"
	var c struct {
		Type    string            `json:"model_type"`
		Prompts map[string]string `json:"prompts"`
		Default string            `json:"default_prompt_name"`
	}
	if err := folder.Optional(f.Read(name, &c)); err != nil {
		return err
	}
	if c.Type != "" && c.Type != "SentenceTransformer" {
		return f.Errorf(name, "model_type is %q, want SentenceTransformer", c.Type)
	}
	in.prompts = map[string]string{"query": ""}
	maps.Copy(in.prompts, c.Prompts)
	in.prompts["document"] = cmp.Or(c.Prompts["document"], c.Prompts["passage"], c.Prompts["corpus"])
	prompt, known := in.prompts[c.Default]
	if !known && c.Default != "" {
		return f.Errorf(name, "default_prompt_name is %q, want one of %q", c.Default, in.promptNames())
	}
	in.defaultPrompt = prompt
	return nil
}

func (in *input) promptNames() []string { return slices.Sorted(maps.Keys(in.prompts)) }

func (in *input) promptFor(r Request) (string, error) {
	if r.PromptName == "" {
		return cmp.Or(r.Prompt, in.defaultPrompt), nil
	}
	prompt, known := in.prompts[r.PromptName]
	switch {
	case r.Prompt != "":
		return "", errors.New("both a prompt and a prompt's name are given, want one")
	case !known:
		return "", fmt.Errorf("there is no prompt %.100q, want one of %q", r.PromptName, in.promptNames())
	}
	return prompt, nil
}

// prepare does what Python's strip and lower do.
func (in *input) prepare(text string) string {
	text = strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f })
	if in.lower {
		return cases.Lower(language.Und).String(text)
	}
	return text
}
