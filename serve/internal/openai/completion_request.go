package openai

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/text/chat"
	"github.com/tenon/tenon/text/generate"
	"github.com/tenon/tenon/text/schema"
)

// The most that a request may have of each.
const (
	maxTopLogProbs = 20
	maxStops       = 16
	maxStopBytes   = 1 << 10
	maxFieldBytes  = 1 << 20 // of any field but the prompt and the messages
)

// Completion is a request for /v1/completions or /v1/chat/completions. It has just one of Text, IDs and Messages.
type Completion struct {
	Text      *string
	IDs       []int64
	Messages  []chat.Message
	Variables map[string]any

	Stream, IncludeUsage bool

	fields fields
	stop   []string
	schema *schema.Schema
	top    *int // log-probabilities for each token, if any are wanted
}

// fields are a request's, less those that have been read and those that are null.
type fields map[string]json.RawMessage

// take decodes and removes a field, if it is there.
func (f fields) take(name string, into any) error {
	value, given := f[name]
	delete(f, name)
	if given && json.Unmarshal(value, into) != nil {
		return fmt.Errorf("%q is %.60s, which is of the wrong type", name, value)
	}
	return nil
}

var (
	// idleFields cannot change an answer.
	idleFields = strings.Fields(`user metadata store service_tier safety_identifier prompt_cache_key prompt_cache_retention
		parallel_tool_calls prediction cache_prompt`)
	// neutralValues are those at which a field that is not supported asks for nothing.
	neutralValues = map[string][]string{
		"n": {"1"}, "best_of": {"1"}, "echo": {"false"}, "suffix": {`""`}, "modalities": {`["text"]`},
		"tools": {"[]"}, "functions": {"[]"}, "tool_choice": {`"none"`, `"auto"`}, "function_call": {`"none"`, `"auto"`},
	}
)

// refuseRest fails if a field is left that might ask for something. One that is not known might.
func (f fields) refuseRest() error {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if !slices.Contains(idleFields, name) && !slices.Contains(neutralValues[name], string(f[name])) {
			return fmt.Errorf("%.60q is %.60s, which is not supported", name, f[name])
		}
	}
	return nil
}

// DecodeCompletion reads a request for /v1/completions.
func DecodeCompletion(body []byte) (*Request, error) {
	return decodeCompletion(body, func(c *Completion, f fields) error {
		return errors.Join(c.readPrompt(f), f.take("logprobs", &c.top))
	})
}

// DecodeChat reads a request for /v1/chat/completions.
func DecodeChat(body []byte) (*Request, error) {
	return decodeCompletion(body, func(c *Completion, f fields) error {
		var wanted bool
		var top int
		err := errors.Join(c.readMessages(f), f.take("chat_template_kwargs", &c.Variables), f.take("logprobs", &wanted), f.take("top_logprobs", &top))
		if wanted {
			c.top = &top
		} else if top != 0 {
			return errors.New(`"top_logprobs" is given, want "logprobs": true with it`)
		}
		return err
	})
}

func decodeCompletion(body []byte, readOwn func(*Completion, fields) error) (*Request, error) {
	var f fields
	if err := json.Unmarshal(body, &f); err != nil {
		return nil, fmt.Errorf("the body is not a JSON object: %w", err)
	}
	for name, value := range f {
		if string(value) == "null" {
			delete(f, name)
		}
		if len(value) > maxFieldBytes && name != "prompt" && name != "messages" {
			return nil, fmt.Errorf("%.60q has %d bytes, want at most %d", name, len(value), maxFieldBytes)
		}
	}
	c := new(Completion)
	r := &Request{Completion: c}
	var streaming struct {
		IncludeUsage bool `json:"include_usage"`
	}
	err := errors.Join(f.take("model", &r.Model), f.take("stream", &c.Stream), f.take("stream_options", &streaming),
		readOwn(c, f), c.readStop(f), c.readFormat(f))
	if err != nil {
		return nil, err
	}
	c.IncludeUsage, c.fields = streaming.IncludeUsage, f
	_, err = c.Settings(generate.Settings{})
	return r, err
}

// Settings returns the model's defaults, changed by what the request gives.
func (c *Completion) Settings(s generate.Settings) (generate.Settings, error) {
	f := maps.Clone(c.fields)
	var most, seed *int
	err := errors.Join(
		f.take("max_tokens", &most), f.take("max_completion_tokens", &most), f.take("seed", &seed), f.take("ignore_eos", &s.IgnoreEnd),
		f.take("temperature", &s.Temperature), f.take("top_k", &s.TopK), f.take("top_p", &s.TopP), f.take("min_p", &s.MinP),
		f.take("repetition_penalty", &s.RepetitionPenalty), f.take("presence_penalty", &s.PresencePenalty),
		f.take("frequency_penalty", &s.FrequencyPenalty), f.take("logit_bias", &s.LogitBias),
	)
	switch {
	case err != nil:
		return s, err
	case most != nil && *most < 1:
		return s, fmt.Errorf("the most tokens are %d, want 1 or more", *most)
	case c.top != nil && (*c.top < 0 || *c.top > maxTopLogProbs):
		return s, fmt.Errorf("%d log-probabilities are asked for, want 0 to %d", *c.top, maxTopLogProbs)
	case c.schema != nil && (len(c.stop) > 0 || s.IgnoreEnd):
		return s, errors.New(`"response_format" decides where an answer ends, want no "stop" or "ignore_eos" with it`)
	}
	if most != nil {
		s.MaxTokens = *most
	}
	if seed != nil {
		s.Seed = new(uint64(*seed))
	}
	if s.TopK == -1 { // vLLM's way to keep all
		s.TopK = 0
	}
	if c.fields["top_p"] != nil && s.TopP == 0 { // which to a client means the likeliest token alone
		s.TopK = 1
	}
	if c.stop != nil {
		s.Stop = c.stop
	}
	if c.top != nil {
		s.LogProbs, s.TopLogProbs = true, *c.top
	}
	s.Schema = c.schema
	return s, f.refuseRest()
}

func (c *Completion) readPrompt(f fields) error {
	value := f["prompt"]
	delete(f, "prompt")
	var only [2]json.RawMessage
	if json.Unmarshal(value, &only) == nil && only[0] != nil && only[1] == nil && strings.ContainsAny(string(only[0][:1]), `"[`) {
		value = only[0]
	}
	switch {
	case len(value) > 0 && value[0] == '"':
		return json.Unmarshal(value, &c.Text)
	case json.Unmarshal(value, &c.IDs) != nil:
		return fmt.Errorf(`"prompt" is %.40q, want one text or one array of token ids`, value)
	}
	return nil
}

func (c *Completion) readStop(f fields) error {
	if value := f["stop"]; value != nil && value[0] == '"' {
		f["stop"] = fmt.Appendf(nil, "[%s]", value)
	}
	if err := f.take("stop", &c.stop); err != nil {
		return err
	}
	if len(c.stop) > maxStops || slices.ContainsFunc(c.stop, func(s string) bool { return len(s) > maxStopBytes }) {
		return fmt.Errorf(`"stop" is too large, want at most %d texts of %d bytes`, maxStops, maxStopBytes)
	}
	return nil
}

func (c *Completion) readFormat(f fields) (err error) {
	var format struct {
		Type   string
		Schema struct{ Schema json.RawMessage } `json:"json_schema"`
	}
	format.Type = "text"
	if err := f.take("response_format", &format); err != nil {
		return err
	}
	switch format.Type {
	case "text":
	case "json_object":
		c.schema, err = schema.Parse([]byte(`{"type": "object"}`))
	case "json_schema":
		c.schema, err = schema.Parse(format.Schema.Schema)
	default:
		err = fmt.Errorf(`the type of "response_format" is %.40q, want text, json_object or json_schema`, format.Type)
	}
	return err
}
