package postprocessor

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/text/tokenizer/internal/config"
)

// bert gives [CLS] A [SEP] B [SEP], or for RoBERTa <s> A </s> </s> B </s>, all of type 0.
func bert(p *config.Part, roberta bool) arrangement {
	cls, sep := special(p, "cls"), special(p, "sep")
	return func(groups []Layout, specials bool) (out []Layout, err error) {
		for i, group := range groups {
			switch {
			case !specials:
			case i == 0:
				group = slices.Concat(cls, group, sep)
			case roberta:
				group = slices.Concat(sep, group, sep)
			default:
				group = slices.Concat(group, withType(sep, 1))
			}
			if roberta {
				group = withType(group, 0)
			}
			out = append(out, group)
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
