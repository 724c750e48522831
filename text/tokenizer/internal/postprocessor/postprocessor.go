// Package postprocessor puts special tokens around one sequence or two, and gives each token its type id.
package postprocessor

import (
	"encoding/json"
	"slices"

	"github.com/tenon/tenon/text/tokenizer/internal/aligned"
	"github.com/tenon/tenon/text/tokenizer/internal/config"
)

// Piece is a part of the result: special tokens, or one of the two sequences.
type Piece struct {
	Sequence int // 0 or 1; -1 for special tokens
	IDs      []uint32
	TypeID   uint32
}

// Layout is the pieces of a result, in order.
type Layout []Piece

// Specials returns the number of special tokens.
func (l Layout) Specials() (n int) {
	for _, piece := range l {
		n += len(piece.IDs)
	}
	return n
}

// PostProcessor is what the file's post-processors come to, worked out at load.
type PostProcessor struct {
	layouts [2][2]Layout // by the number of sequences less one, and without or with special tokens
	trims   []trim
}

// An arrangement is one post-processor's work on groups of pieces. The first gets a group for each sequence.
type arrangement func(groups []Layout, specials bool) ([]Layout, error)

// Parse builds the "post_processor" of a tokenizer.json.
func Parse(raw json.RawMessage) (*PostProcessor, error) {
	var pp PostProcessor
	var arrangements []arrangement
	err := config.Each(raw, "processors", func(p *config.Part) {
		switch p.Type {
		case "TemplateProcessing":
			arrangements = append(arrangements, template(p))
		case "BertProcessing":
			arrangements = append(arrangements, bert(p, false))
		case "RobertaProcessing":
			arrangements = append(arrangements, bert(p, true))
			pp.addTrim(p)
		case "ByteLevel":
			pp.addTrim(p)
		default:
			p.Fail(config.ErrUnknownType)
		}
	})
	if err != nil {
		return nil, err
	}
	sequences := []Layout{{{Sequence: 0}}, {{Sequence: 1, TypeID: 1}}}
	for last := range pp.layouts {
		for with := range pp.layouts[last] {
			pp.layouts[last][with], err = arrange(arrangements, sequences[:last+1], with == 1)
			if err != nil {
				return nil, err
			}
		}
	}
	return &pp, nil
}

func arrange(arrangements []arrangement, groups []Layout, specials bool) (_ Layout, err error) {
	for _, a := range arrangements {
		groups, err = a(groups, specials)
		if err != nil {
			return nil, err
		}
	}
	return slices.Concat(groups...), nil
}

// Layout returns the layout for one sequence or two.
func (pp *PostProcessor) Layout(sequences int, specials bool) Layout {
	if specials {
		return pp.layouts[sequences-1][1]
	}
	return pp.layouts[sequences-1][0]
}

// Trims reports whether Trim can change a span.
func (pp *PostProcessor) Trims() bool { return len(pp.trims) > 0 }

// Trim takes a token's spaces out of its span in text. first says whether the token starts its sequence.
func (pp *PostProcessor) Trim(text string, span aligned.Span, spaces Spaces, first bool) aligned.Span {
	for _, t := range pp.trims {
		span = t.apply(text, span, spaces, first)
	}
	return span
}
