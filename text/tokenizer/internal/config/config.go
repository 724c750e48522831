// Package config reads the typed parts of a tokenizer.json, such as one normalizer or one decoder.
package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

// maxDepth bounds the nesting of Sequences, each level of which parses the rest again.
const maxDepth = 32

// ErrUnknownType is for a part that this package's caller does not implement.
var ErrUnknownType = errors.New("unknown type")

// Part is a JSON object with a type. Reading its fields keeps the first error for [Each] to report.
type Part struct {
	Type   string
	fields map[string]json.RawMessage
	err    error
}

// Each calls build on the part in raw, or on each member of a Sequence, which lists them in the field members.
// Null has no parts.
func Each(raw json.RawMessage, members string, build func(*Part)) error {
	if IsNull(raw) {
		return nil
	}
	return each(raw, members, build, 0)
}

func each(raw json.RawMessage, members string, build func(*Part), depth int) error {
	var p Part
	if err := json.Unmarshal(raw, &p.fields); err != nil {
		return fmt.Errorf("got %.40s, want an object", raw)
	}
	p.Need("type", &p.Type)
	switch {
	case p.err != nil:
		return p.err
	case depth > maxDepth:
		return fmt.Errorf("nested more than %d deep", maxDepth)
	case p.Type == "Sequence":
		var list []json.RawMessage
		p.Need(members, &list)
		for _, member := range list {
			if err := each(member, members, build, depth+1); err != nil {
				return err
			}
		}
	default:
		build(&p)
	}
	if p.err != nil {
		return fmt.Errorf("%q: %w", p.Type, p.err)
	}
	return nil
}

// IsNull reports whether a value is missing or null.
func IsNull(raw json.RawMessage) bool { return len(raw) == 0 || string(raw) == "null" }

// Fail keeps err, unless it is nil or an earlier error is kept.
func (p *Part) Fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// Optional reads a field into value, which stays as it is if the field is missing or null.
func (p *Part) Optional(name string, value any) {
	if IsNull(p.fields[name]) {
		return
	}
	if err := json.Unmarshal(p.fields[name], value); err != nil {
		p.Fail(fmt.Errorf("field %q: %w", name, err))
	}
}

// Need reads a field that must be there.
func (p *Part) Need(name string, value any) {
	if IsNull(p.fields[name]) {
		p.Fail(fmt.Errorf("field %q is missing", name))
	}
	p.Optional(name, value)
}

// Bool returns a field that must be there.
func (p *Part) Bool(name string) (value bool) {
	p.Need(name, &value)
	return value
}

// Text returns a string field that must be there.
func (p *Part) Text(name string) (value string) {
	p.Need(name, &value)
	return value
}

// Count returns a field that must be a whole number, 0 or more.
func (p *Part) Count(name string) (value int) {
	p.Need(name, &value)
	if value < 0 {
		p.Fail(fmt.Errorf("field %q is %d, want 0 or more", name, value))
	}
	return value
}

// Char returns a field that must be a string of one character.
func (p *Part) Char(name string) string {
	value := p.Text(name)
	if utf8.RuneCountInString(value) != 1 {
		p.Fail(fmt.Errorf("field %q is %q, want one character", name, value))
	}
	return value
}
