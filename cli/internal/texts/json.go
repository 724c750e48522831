package texts

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon/tenon/cli/internal/table"
	"github.com/tenon/tenon/text/chat"
)

func readJSONLines(file *bufio.Reader, options table.Options, emit func(Text) error) error {
	return eachLine(file, func(n int, line string) error {
		line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")) // files that were joined keep their marks
		if line == "" {
			return nil
		}
		var value json.RawMessage
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			return fmt.Errorf("%w; want one JSON value on each line", err)
		}
		t, err := textOf(value, options)
		if err != nil {
			return err
		}
		t.Place = atLine(n)
		return emit(t)
	})
}

// readJSON reads an array. Some programs give JSON Lines the same extension, so it takes a row of objects or strings too.
func readJSON(file *bufio.Reader, options table.Options, emit func(Text) error) error {
	start, _ := file.Peek(file.Size()) // an error comes again from the next read
	isArray := bytes.HasPrefix(bytes.TrimSpace(start), []byte("["))
	decoder := json.NewDecoder(file)
	if isArray {
		if _, err := decoder.Token(); err != nil {
			return err
		}
	}
	for n := 1; decoder.More(); n++ {
		var value json.RawMessage
		var t Text
		err := decoder.Decode(&value)
		if err == nil {
			t, err = textOf(value, options)
		}
		t.Place = fmt.Sprint("item ", n)
		if err == nil {
			err = emit(t)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", t.Place, err)
		}
	}
	if isArray {
		if _, err := decoder.Token(); err != nil {
			return fmt.Errorf("the array does not end: %w", err)
		}
	}
	_, err := decoder.Token()
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil:
		return errors.New("more follows the array; if each line is a pair, say --input-format jsonl")
	}
	return err
}

func textOf(value json.RawMessage, options table.Options) (t Text, err error) {
	parts := []json.RawMessage{value}
	switch {
	case value[0] == '{':
		parts, t.Kept, err = fieldsOf(value, options)
	case len(options.Columns)+len(options.Keep) > 0:
		err = fmt.Errorf("got %.40s, want an object with the fields of --columns and --keep", value)
	case value[0] == '[':
		parts = nil
		err = json.Unmarshal(value, &parts)
	}
	if err != nil {
		return t, err
	}
	if len(parts) == 1 && parts[0][0] == '[' && value[0] == '{' {
		value = parts[0]
	}
	if value[0] == '[' && bytes.HasPrefix(bytes.TrimSpace(value[1:]), []byte("{")) {
		t.Messages, err = messagesOf(value)
		return t, err
	}
	t.Parts = make([]string, len(parts))
	for i, part := range parts {
		if part[0] != '"' || json.Unmarshal(part, &t.Parts[i]) != nil {
			return t, fmt.Errorf("got %.40s, want a string", part)
		}
	}
	return t, nil
}

// roleName matches the roles of chat templates, which have more than the usual three.
var roleName = regexp.MustCompile(`^[a-z_]+$`)

func messagesOf(list json.RawMessage) (messages []chat.Message, err error) {
	var items []json.RawMessage
	if err := json.Unmarshal(list, &items); err != nil {
		return nil, err
	}
	for i, item := range items {
		var m struct{ Role, Content *string }
		decoder := json.NewDecoder(bytes.NewReader(item))
		decoder.DisallowUnknownFields()
		if decoder.Decode(&m) != nil || m.Role == nil || m.Content == nil {
			return nil, fmt.Errorf(`message %d is %.80s, want just the strings "role" and "content"`, i+1, item)
		}
		// A template would write "User" into the prompt as it is, or pass over the message.
		role := strings.ToLower(strings.TrimSpace(*m.Role))
		if !roleName.MatchString(role) {
			return nil, fmt.Errorf("message %d has the role %.40q, want one such as system, user or assistant", i+1, *m.Role)
		}
		messages = append(messages, chat.Message{Role: role, Content: *m.Content})
	}
	return messages, nil
}

func fieldsOf(object json.RawMessage, options table.Options) (parts, kept []json.RawMessage, err error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(object, &fields); err != nil {
		return nil, nil, err
	}
	names := options.Columns
	if len(names) == 0 {
		names = []string{usualName}
	}
	var values []json.RawMessage
	for _, name := range slices.Concat(names, options.Keep) {
		if fields[name] == nil {
			has := slices.Sorted(maps.Keys(fields))
			return nil, nil, fmt.Errorf("there is no field %q, only %.40q; --columns and --keep name them", name, has[:min(len(has), 12)])
		}
		values = append(values, fields[name])
	}
	return values[:len(names)], values[len(names):], nil
}
