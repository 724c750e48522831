package chat

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// ErrNoTemplate is the error of a folder that has no chat template, as a base model's has not.
var ErrNoTemplate = errors.New("the model has no chat template, in chat_template.jinja or tokenizer_config.json, so it takes only plain prompts")

// Load reads the template of a folder in the Hugging Face layout, and the special tokens that it may name.
func Load(folder fs.FS) (*Template, error) {
	config := map[string]any{}
	for _, name := range []string{"special_tokens_map.json", "tokenizer_config.json"} {
		data, err := fs.ReadFile(folder, name)
		if err == nil {
			err = json.Unmarshal(data, &config)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	data, err := fs.ReadFile(folder, "chat_template.jinja")
	source := string(data)
	if errors.Is(err, fs.ErrNotExist) {
		source, err = defaultSource(config["chat_template"])
	}
	if err != nil {
		return nil, err
	}
	return Parse(source, specialTokens(config))
}

// defaultSource reads a "chat_template", which is a text or a list of named ones.
func defaultSource(setting any) (string, error) {
	switch setting := setting.(type) {
	case nil:
		return "", ErrNoTemplate
	case string:
		return setting, nil
	case []any:
		for _, item := range setting {
			named, _ := item.(map[string]any)
			if source, ok := named["template"].(string); ok && named["name"] == "default" {
				return source, nil
			}
		}
	}
	return "", errors.New(`tokenizer_config.json: want "chat_template" to be a text, or a list that has one named "default"`)
}

func specialTokens(config map[string]any) map[string]any {
	tokens := map[string]any{}
	for name, value := range config {
		if added, ok := value.(map[string]any); ok {
			value = added["content"]
		}
		if spelling, ok := value.(string); ok && strings.HasSuffix(name, "_token") {
			tokens[name] = spelling
		}
	}
	return tokens
}
