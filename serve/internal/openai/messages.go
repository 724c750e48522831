package openai

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tenon/tenon/text/chat"
)

// eachItem decodes an array an item at a time, and stops at the limit, before a body of tiny items has taken many times its size.
func eachItem[T any](array []byte, use func(T) error) error {
	decoder := json.NewDecoder(bytes.NewReader(array))
	if first, _ := decoder.Token(); first != json.Delim('[') {
		return fmt.Errorf("got %.40q, want an array", array)
	}
	for i := 0; decoder.More(); i++ {
		if i == MaxTexts {
			return fmt.Errorf("there are more than %d items, want no more", MaxTexts)
		}
		var item T
		err := decoder.Decode(&item)
		if err == nil {
			err = use(item)
		}
		if err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}

type message struct {
	Role      string
	Content   json.RawMessage
	ToolCalls []struct{} `json:"tool_calls"`
}

func (c *Completion) readMessages(f fields) error {
	defer delete(f, "messages")
	err := eachItem(f["messages"], func(m message) error {
		if m.Role == "developer" { // OpenAI's newer name, which few templates know
			m.Role = "system"
		}
		if m.Role != "system" && m.Role != "user" && m.Role != "assistant" {
			return fmt.Errorf("the role is %.40q, want system, developer, user or assistant", m.Role)
		}
		if len(m.ToolCalls) > 0 {
			return errors.New("tool calls are not supported")
		}
		text, err := textOf(m.Content)
		c.Messages = append(c.Messages, chat.Message{Role: m.Role, Content: text})
		return err
	})
	if err == nil && len(c.Messages) == 0 {
		err = errors.New("there are none, want one or more")
	}
	if err != nil {
		return fmt.Errorf(`"messages": %w`, err)
	}
	return nil
}

// textOf reads a message's content: a text, or parts that are texts.
func textOf(content json.RawMessage) (text string, err error) {
	if bytes.HasPrefix(content, []byte(`"`)) {
		err = json.Unmarshal(content, &text)
		return text, err
	}
	var parts []string
	err = eachItem(content, func(part struct{ Type, Text string }) error {
		if part.Type != "text" {
			return fmt.Errorf("the type is %.40q, want text", part.Type)
		}
		parts = append(parts, part.Text)
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("the content is no text: %w", err)
	}
	return strings.Join(parts, "\n"), nil
}
