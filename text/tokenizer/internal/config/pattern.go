package config

import (
	"errors"

	"github.com/tenon/tenon/text/tokenizer/internal/pattern"
)

// Pattern returns the field "pattern", which is {"String": ...} or {"Regex": ...}. literal is empty for the latter.
func (p *Part) Pattern() (find pattern.Pattern, literal string) {
	var field struct{ String, Regex *string }
	p.Need("pattern", &field)
	switch {
	case field.String != nil:
		return pattern.Literal(*field.String), *field.String
	case field.Regex != nil:
		find, err := pattern.Compile(*field.Regex)
		p.Fail(err)
		return find, ""
	}
	p.Fail(errors.New("the pattern is neither a String nor a Regex"))
	return nil, ""
}
