package postprocessor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/text/tokenizer/internal/config"
)

// maxPieces bounds a layout, which templates that follow each other could double again and again.
const maxPieces = 1024

// templateItem has one of its fields set.
type templateItem struct {
	Sequence, SpecialToken *struct {
		ID     string `json:"id"`
		TypeID uint32 `json:"type_id"`
	}
}

type specialTokens map[string]struct {
	IDs []uint32 `json:"ids"`
}

func template(p *config.Part) arrangement {
	var tokens specialTokens
	p.Need("special_tokens", &tokens)
	templates := []Layout{parseTemplate(p, "single", tokens), parseTemplate(p, "pair", tokens)}
	return func(groups []Layout, specials bool) (out []Layout, err error) {
		if len(groups) != 1 && len(groups) != 2 {
			return nil, fmt.Errorf("a template follows one that gives %d pieces, want 1 or 2", len(groups))
		}
		total := 0
		for _, piece := range templates[len(groups)-1] {
			switch {
			case piece.Sequence >= len(groups):
				return nil, errors.New("the template for a single text uses sequence B")
			case piece.Sequence >= 0:
				out = append(out, withType(groups[piece.Sequence], piece.TypeID))
				total += len(groups[piece.Sequence])
			case specials:
				out = append(out, Layout{piece})
			}
			if total > maxPieces {
				return nil, fmt.Errorf("the template has more than %d pieces", maxPieces)
			}
		}
		return out, nil
	}
}

func parseTemplate(p *config.Part, name string, tokens specialTokens) (layout Layout) {
	var items []templateItem
	p.Need(name, &items)
	for i, item := range items {
		switch {
		case item.SpecialToken != nil:
			token, ok := tokens[item.SpecialToken.ID]
			if !ok {
				p.Fail(fmt.Errorf("%q uses %q, which special_tokens lacks", name, item.SpecialToken.ID))
			}
			layout = append(layout, Piece{Sequence: -1, IDs: token.IDs, TypeID: item.SpecialToken.TypeID})
		case item.Sequence != nil && item.Sequence.ID == "A":
			layout = append(layout, Piece{Sequence: 0, TypeID: item.Sequence.TypeID})
		case item.Sequence != nil && item.Sequence.ID == "B":
			layout = append(layout, Piece{Sequence: 1, TypeID: item.Sequence.TypeID})
		default:
			p.Fail(fmt.Errorf("item %d of %q is neither a special token nor sequence A or B", i, name))
		}
	}
	return layout
}

func withType(group Layout, typeID uint32) Layout {
	group = slices.Clone(group)
	for i := range group {
		group[i].TypeID = typeID
	}
	return group
}
