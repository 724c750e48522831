package classify

import (
	"context"
	"slices"
	"strings"

	"github.com/tenon/tenon/text/internal/activation"
	"github.com/tenon/tenon/text/internal/encoder"
	"github.com/tenon/tenon/text/internal/folder"
	"github.com/tenon/tenon/text/tokenizer"
)

// outside is the label of tokens that are in no entity.
const outside = "O"

// Tagger is an open model that finds entities, such as names and places. It is safe for concurrent use.
type Tagger struct{ network }

// OpenTagger opens a model for token classification.
func OpenTagger(path string, options ...Option) (*Tagger, error) {
	t := new(Tagger)
	softmax := func(*folder.Folder, int) (activation.Func, error) { return activation.Softmax, nil }
	if err := t.open(path, options, true, softmax); err != nil {
		return nil, err
	}
	return t, nil
}

// Entity is a run of tokens of one kind.
type Entity struct {
	Label      string  // without B- or I-
	Text       string  // which is text[Start:End]
	Start, End int     // in bytes
	Score      float32 // the mean of its tokens' probabilities
}

// Tagged is a text's entities, in order. There are none in a part that was cut off.
type Tagged struct {
	Entities []Entity
	Length
}

// Tag finds the entities in each text. Each token takes its likeliest label, and continues the entity before it
// if that is of its kind and the label does not start with B-. That is the "simple" aggregation of transformers.
func (t *Tagger) Tag(ctx context.Context, texts []string) ([]Tagged, error) {
	read := func(i int, tokens tokenizer.Encoding, logits []float32) (Tagged, error) {
		entities, err := t.entities(texts[i], tokens, logits)
		return Tagged{entities, encoder.LengthOf(tokens)}, err
	}
	return encoder.Map(ctx, t.encoder, len(texts), t.encodeEach(texts), read)
}

func (t *Tagger) entities(text string, tokens tokenizer.Encoding, logits []float32) ([]Entity, error) {
	var entities []Entity
	var kind string // of the last entity
	var count int   // its tokens
	for i, span := range tokens.Offsets {
		if tokens.Special[i] {
			continue
		}
		scores := logits[i*len(t.labels):][:len(t.labels)]
		if err := t.activate(scores); err != nil {
			return nil, err
		}
		at := best(scores)
		next, begins := strings.CutPrefix(t.labels[at], "B-")
		if !begins {
			next = strings.TrimPrefix(next, "I-")
		}
		if begins || next != kind || entities == nil {
			entities = append(entities, Entity{Label: withoutPrefix(t.labels[at]), Start: span.Start})
			kind = next
			count = 0
		}
		count++
		e := &entities[len(entities)-1]
		e.End = max(e.Start, span.End)
		e.Text = text[e.Start:e.End]
		e.Score += (scores[at] - e.Score) / float32(count)
	}
	return slices.DeleteFunc(entities, func(e Entity) bool { return e.Label == outside }), nil
}

// withoutPrefix drops the E- and S- of other schemes too, as transformers does.
func withoutPrefix(label string) string {
	if _, rest, found := strings.Cut(label, "-"); found {
		return rest
	}
	return label
}
