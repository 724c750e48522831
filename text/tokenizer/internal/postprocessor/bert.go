package postprocessor

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/text/tokenizer/internal/config"
)

// bert gives [CLS] A [SEP] B [SEP].
func bert(p *config.Part) arrangement {
	cls, sep := special(p, "cls"), special(p, "sep")
	return func(groups []Layout, specials bool) (out []Layout, err error) {
		for i, group := range groups {
			switch {
			case !specials:
			case i == 0:
				group = slices.Concat(cls, group, sep)
			default:
				group = slices.Concat(group, withType(sep, 1))
			}
			out = append(out, group)
		}
		return out, nil
	}
}

// roberta gives <s> A </s> </s> B </s>, all of type 0.
func roberta(p *config.Part) arrangement {
	cls, sep := special(p, "cls"), special(p, "sep")
	return func(groups []Layout, specials bool) (out []Layout, err error) {
		opening := cls
		for _, group := range groups {
			if specials {
				group = slices.Concat(opening, group, sep)
			}
			out = append(out, withType(group, 0))
			opening = sep
		}
		return out, nil
	}
}

// special reads a field such as ["[SEP]", 102].
func special(p *config.Part, name string) Layout {
	var token string
	var id uint32
	field := []any{&token, &id}
	p.Need(name, &field)
	if len(field) != 2 || field[1] == nil {
		p.Fail(fmt.Errorf("field %q is not a token and its id", name))
	}
	return Layout{{Sequence: -1, IDs: []uint32{id}}}
}
