// Package chat turns a conversation into a model's prompt, with the Jinja template that its publisher wrote.
//
//	template, err := chat.Load(os.DirFS("Qwen3-0.6B"))
//	ids, err := template.Encode(ctx, t, []chat.Message{{Role: "user", Content: "Hello"}}, nil)
//
// Messages are data: nothing in them is run, and [Template.Encode] reads a special token that one spells as plain text.
package chat

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/tenon/tenon/internal/lists"
)

// Message is one turn of a conversation.
type Message struct {
	Role    string `json:"role"` // such as "system", "user" or "assistant"
	Content string `json:"content"`
}

// Template is a compiled chat template. It is safe for concurrent use.
type Template struct {
	compiled  *jinja.Template
	variables map[string]any
}

// Parse compiles a template. Every rendering sees the variables, such as "bos_token".
func Parse(source string, variables map[string]any) (t *Template, err error) {
	defer catch(&err)
	if len(source) > maxSource {
		return nil, fmt.Errorf("the chat template has %d bytes, want at most %d", len(source), maxSource)
	}
	// Jinja reads all line ends alike, and drops the last.
	source = strings.TrimSuffix(strings.ReplaceAll(source, "\r\n", "\n"), "\n")
	source, err = instrument(source)
	if err != nil {
		return nil, fmt.Errorf("chat template: %w", err)
	}
	compiled, err := jinja.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("chat template: %w", err)
	}
	return &Template{compiled, maps.Clone(variables)}, nil
}

// Render returns the prompt for the assistant's next turn. The variables, such as "enable_thinking", have the types
// that encoding/json decodes to, or int. With "add_generation_prompt" false, the text ends with the last message.
func (t *Template) Render(ctx context.Context, messages []Message, variables map[string]any) (text string, err error) {
	defer catch(&err)
	if len(messages) == 0 {
		return "", errors.New("the conversation has no messages, want one or more")
	}
	values := map[string]jinja.Value{"add_generation_prompt": jinja.NewBool(true), "tools": jinja.None(), "documents": jinja.None()}
	for _, given := range []map[string]any{t.variables, variables} {
		for name, value := range given {
			values[name] = jinja.FromGoValue(withInts(value))
		}
	}
	list := make([]jinja.Value, len(messages))
	for i, m := range messages {
		list[i] = jinja.NewDict()
		list[i].AsDict().Set("role", jinja.NewString(m.Role))
		list[i].AsDict().Set("content", jinja.NewString(m.Content))
	}
	values["messages"] = jinja.NewList(list)
	addMeter(ctx, values)
	text, err = t.compiled.RenderValues(values)
	if err != nil {
		return "", fmt.Errorf("chat template: %w", err)
	}
	return text, nil
}

// withInts makes whole numbers int, as Python would have read them: encoding/json gives float64 for all.
func withInts(value any) any {
	switch v := value.(type) {
	case float64:
		if v == math.Trunc(v) && math.Abs(v) <= 1<<53 {
			return int64(v)
		}
	case []any:
		return lists.Map(v, withInts)
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, item := range v {
			object[key] = withInts(item)
		}
		return object
	}
	return value
}

// catch reports a panic, which is how the parser meets a fault, and the engine some operands of the wrong type.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("chat template: %v", cause)
	}
}
