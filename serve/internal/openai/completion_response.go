package openai

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/serve/internal/wire"
	"github.com/tenon/tenon/text/generate"
)

type object = map[string]any

// Answer makes the JSON of one completion, whole or in chunks.
type Answer struct {
	request    *Completion
	id, model  string
	created    int64
	tokenBytes func(id int64) []byte

	prompt, cached, count int
	characters            int              // in the text that has been given out
	pending               []generate.Token // that have not
}

// NewAnswer starts the answer to a request whose prompt has so many tokens.
func NewAnswer(model string, request *Completion, promptTokens int, tokenBytes func(id int64) []byte) *Answer {
	a := &Answer{request: request, id: "cmpl-" + rand.Text(), model: model, created: time.Now().Unix(), tokenBytes: tokenBytes, prompt: promptTokens}
	if a.isChat() {
		a.id = "chat" + a.id
	}
	return a
}

func (a *Answer) isChat() bool { return a.request.Messages != nil }

// Add takes the next token.
func (a *Answer) Add(t generate.Token) {
	a.pending = append(a.pending, t)
	a.cached = t.CachedTokens
	a.count++
}

// Chunk returns the event for the tokens that have been added since the last one.
func (a *Answer) Chunk() []byte { return a.encode([]object{a.choice()}, nil) }

// UsageChunk returns the event that may follow the last token.
func (a *Answer) UsageChunk() []byte { return a.encode([]object{}, a.usage()) }

// Whole returns the response to a request that is not streamed.
func (a *Answer) Whole() wire.Body {
	text := a.encode([]object{a.choice()}, a.usage())
	return wire.Body{JSON: slices.Values([][]byte{text}), TextSize: int64(len(text))}
}

func (a *Answer) encode(choices []object, usage object) []byte {
	kind := "text_completion"
	if a.isChat() {
		kind = "chat.completion"
	}
	if a.isChat() && a.request.Stream {
		kind += ".chunk"
	}
	text, _ := json.Marshal(object{ // it has only texts and finite numbers
		"id": a.id, "object": kind, "created": a.created, "model": a.model, "choices": choices, "usage": usage,
	})
	return text
}

func (a *Answer) usage() object {
	return object{
		"prompt_tokens": a.prompt, "completion_tokens": a.count, "total_tokens": a.prompt + a.count,
		"prompt_tokens_details": object{"cached_tokens": a.cached},
	}
}

func (a *Answer) choice() object {
	tokens := a.pending
	a.pending = nil
	var text strings.Builder
	offsets := make([]int, len(tokens))
	for i, t := range tokens {
		text.WriteString(t.Text)
		offsets[i] = a.characters
		a.characters += utf8.RuneCountInString(t.Text)
	}
	choice := object{"index": 0, "finish_reason": nil, "logprobs": nil}
	if finish := tokens[len(tokens)-1].Finish; finish != "" {
		choice["finish_reason"] = finish
	}
	switch {
	case !a.isChat():
		choice["text"] = text.String()
	case !a.request.Stream:
		choice["message"] = object{"role": "assistant", "content": text.String()}
	case a.count == len(tokens):
		choice["delta"] = object{"role": "assistant", "content": text.String()}
	default:
		choice["delta"] = object{"content": text.String()}
	}
	switch {
	case a.request.top == nil:
	case a.isChat():
		choice["logprobs"] = a.chatLogProbs(tokens)
	default:
		choice["logprobs"] = a.plainLogProbs(tokens, offsets)
	}
	return choice
}

// finite gives OpenAI's number for a token that is impossible.
func finite(logProb float64) float32 { return float32(max(logProb, -9999)) }

func (a *Answer) chatLogProbs(tokens []generate.Token) object {
	entry := func(id int64, logProb float64) object {
		spelling := a.tokenBytes(id)
		numbers := lists.Map(spelling, func(b byte) int { return int(b) })
		return object{"token": string(spelling), "bytes": numbers, "logprob": finite(logProb)}
	}
	content := make([]object, len(tokens))
	for i, t := range tokens {
		content[i] = entry(t.ID, t.LogProb)
		content[i]["top_logprobs"] = lists.Map(t.Top, func(other generate.Alternative) object { return entry(other.ID, other.LogProb) })
	}
	return object{"content": content}
}

func (a *Answer) plainLogProbs(tokens []generate.Token, offsets []int) object {
	spellings, logProbs, tops := make([]string, len(tokens)), make([]float32, len(tokens)), make([]object, len(tokens))
	for i, t := range tokens {
		spellings[i] = string(a.tokenBytes(t.ID))
		logProbs[i] = finite(t.LogProb)
		tops[i] = object{}
		for _, other := range t.Top {
			if spelling := strings.ToValidUTF8(string(a.tokenBytes(other.ID)), "\uFFFD"); tops[i][spelling] == nil {
				tops[i][spelling] = finite(other.LogProb)
			}
		}
	}
	return object{"tokens": spellings, "token_logprobs": logProbs, "top_logprobs": tops, "text_offset": offsets}
}
