package generate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tenon/tenon/text/schema"
)

// ErrCutShort is the error of [Decode] when the answer reaches MaxTokens or the end of the context.
var ErrCutShort = errors.New("the answer was cut short before its JSON ended")

// Decode generates JSON under the schema of T, as [schema.For] makes it, and decodes that.
// The model does not see the schema, so the prompt should say what is wanted.
func Decode[T any](ctx context.Context, g *Generator, prompt []int64, s Settings) (value T, err error) {
	s.Schema, err = schema.For[T]()
	if err != nil {
		return value, err
	}
	r, err := g.Generate(ctx, prompt, s)
	if err != nil {
		return value, err
	}
	if r.Finish == CutShort {
		return value, ErrCutShort
	}
	err = json.Unmarshal([]byte(r.Text), &value)
	return value, err
}

// spelling is a token in a list that is sorted by bytes, so that tokens with one start are tried together.
type spelling struct {
	id     int64
	bytes  []byte
	shared int // the length of the start that it has in common with the one before
}

func (g *Generator) sortVocabulary() []spelling {
	list := make([]spelling, 0, g.network.vocabulary)
	for id := range int64(g.network.vocabulary) {
		if !slices.Contains(g.config.endTokens, id) {
			list = append(list, spelling{id: id, bytes: g.TokenBytes(id)})
		}
	}
	slices.SortFunc(list, func(a, b spelling) int { return bytes.Compare(a.bytes, b.bytes) })
	for i := 1; i < len(list); i++ {
		list[i].shared = sharedLength(list[i-1].bytes, list[i].bytes)
	}
	return list
}

// constraint holds an answer to a schema.
type constraint struct {
	*Generator
	states []schema.State // after the answer so far, and then after each byte of the token that is being tried
}

// mask rules out the tokens after which the answer could not become valid.
func (c *constraint) mask(scores []float32) {
	depth := 0
	for _, token := range c.sortedVocabulary() {
		depth = min(depth, token.shared)
		for ; depth < len(token.bytes) && c.states[depth].Alive(); depth++ {
			if depth+1 == len(c.states) {
				c.states = append(c.states, schema.State{})
			}
			c.states[depth+1] = c.states[depth].Next(token.bytes[depth], c.states[depth+1])
		}
		if len(token.bytes) == 0 || !c.states[depth].Alive() {
			scores[token.id] = ruledOut
		}
	}
	for _, id := range c.config.endTokens {
		if 0 <= id && id < int64(len(scores)) && !c.states[0].Valid() {
			scores[id] = ruledOut
		}
	}
}

// accept moves past a token, and reports whether the answer must end there.
func (c *constraint) accept(id int64) bool {
	c.states[0] = c.states[0].After(c.TokenBytes(id))
	return c.states[0].Finished()
}
