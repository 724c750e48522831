package generate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/hub/layout"
	"github.com/tenon/tenon/text/internal/folder"
)

const generationFile = "generation_config.json"

// config is what a folder's settings say of generating.
type config struct {
	defaults      Settings
	endTokens     []int64
	suppressed    []int64
	contextLength int
	firstPosition int
	headSize      int // for a cache whose width the graph leaves open
	embedder      embedderConfig
}

// oneOrMore is a JSON value, or an array of them.
type oneOrMore[T any] []T

func (o *oneOrMore[T]) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && string(data) != "null" {
		data = fmt.Appendf(nil, "[%s]", data)
	}
	return json.Unmarshal(data, (*[]T)(o))
}

// search has the fields that generation_config.json and genai_config.json's "search" share, under transformers' names.
type search struct {
	Sample            bool              `json:"do_sample"`
	Temperature       float64           `json:"temperature"`
	TopK              *int              `json:"top_k"`
	TopP              float64           `json:"top_p"`
	MinP              float64           `json:"min_p"`
	RepetitionPenalty float64           `json:"repetition_penalty"`
	PresencePenalty   float64           `json:"presence_penalty"`
	FrequencyPenalty  float64           `json:"frequency_penalty"`
	MaxNewTokens      int               `json:"max_new_tokens"`
	Stop              oneOrMore[string] `json:"stop_strings"`
	End               oneOrMore[int64]  `json:"eos_token_id"`
	Suppressed        []int64           `json:"suppress_tokens"`
}

var (
	followedFields = strings.Fields(`do_sample temperature top_k top_p min_p repetition_penalty presence_penalty frequency_penalty
		max_new_tokens stop_strings eos_token_id suppress_tokens`)
	// idleFields do not bear on which tokens a search of one beam chooses.
	idleFields = strings.Fields(`_from_model_config _commit_hash transformers_version trust_remote_code bos_token_id pad_token_id unk_token_id
		decoder_start_token_id use_cache cache_implementation cache_config compile_config disable_compile max_length early_stopping
		length_penalty diversity_penalty num_return_sequences past_present_share_buffer chunk_size output_attentions
		output_hidden_states output_scores output_logits return_dict_in_generate renormalize_logits low_memory attn_implementation
		num_assistant_tokens num_assistant_tokens_schedule assistant_confidence_threshold assistant_lookbehind target_lookbehind`)
	// neutralAtOne are the settings that do nothing at 1. All others do nothing at 0, false or null.
	neutralAtOne = strings.Fields(`num_beams num_beam_groups typical_p encoder_repetition_penalty guidance_scale`)
)

// read takes the fields that data has, and refuses one that asks for what is not done.
func (s *search) read(data json.RawMessage) error {
	if data == nil {
		return nil
	}
	var fields map[string]any
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value, neutral := fields[name], 0.0
		if slices.Contains(neutralAtOne, name) {
			neutral = 1
		}
		if value != nil && value != false && value != neutral && !slices.Contains(followedFields, name) && !slices.Contains(idleFields, name) {
			return fmt.Errorf("%q is %v, which is not supported", name, value)
		}
	}
	return json.Unmarshal(data, s)
}

func (s *search) settings() Settings {
	const transformersTopK = 50
	d := Settings{
		MaxTokens: s.MaxNewTokens, Stop: slices.Clip(s.Stop), TopP: s.TopP, MinP: s.MinP,
		RepetitionPenalty: s.RepetitionPenalty, PresencePenalty: s.PresencePenalty, FrequencyPenalty: s.FrequencyPenalty,
	}
	if s.Sample {
		d.Temperature, d.TopK = s.Temperature, transformersTopK
	}
	if s.TopK != nil {
		d.TopK = max(0, *s.TopK)
	}
	return d
}

// genAIConfig is the part of genai_config.json that the graph does not hold.
type genAIConfig struct {
	Model struct {
		ContextLength int              `json:"context_length"`
		End           oneOrMore[int64] `json:"eos_token_id"`
		Embedding     embedderConfig
		Decoder       struct {
			HeadSize int `json:"head_size"`
		}
	}
	Search json.RawMessage
}

func readConfig(f *folder.Folder, contextLength int) (config, error) {
	var model struct {
		End     oneOrMore[int64] `json:"eos_token_id"`
		HeadDim int              `json:"head_dim"`
		Text    struct {
			HeadDim      int `json:"head_dim"`
			MaxPositions int `json:"max_position_embeddings"`
		} `json:"text_config"`
	}
	var genAI genAIConfig
	var generation json.RawMessage
	for name, into := range map[string]any{"config.json": &model, layout.GenAIFile: &genAI, generationFile: &generation} {
		if err := folder.Optional(f.Read(f.Beside(name), into)); err != nil {
			return config{}, err
		}
	}
	s := search{Temperature: 1}
	if err := s.read(genAI.Search); err != nil {
		return config{}, f.Errorf(f.Beside(layout.GenAIFile), "%w", err)
	}
	if err := s.read(generation); err != nil {
		return config{}, f.Errorf(f.Beside(generationFile), "%w", err)
	}
	c := config{
		defaults:      s.settings(),
		endTokens:     slices.Concat(s.End, genAI.Model.End),
		suppressed:    s.Suppressed,
		contextLength: cmp.Or(genAI.Model.ContextLength, f.Config.Positions(), model.Text.MaxPositions),
		firstPosition: f.Config.FirstPosition(),
		headSize:      cmp.Or(genAI.Model.Decoder.HeadSize, model.HeadDim, model.Text.HeadDim),
		embedder:      genAI.Model.Embedding,
	}
	if len(c.endTokens) == 0 {
		c.endTokens = model.End
	}
	if c.contextLength > 0 && contextLength > c.contextLength {
		return c, f.ModelErrorf("a context of %d tokens is asked for, but the model takes at most %d", contextLength, c.contextLength)
	}
	c.contextLength = cmp.Or(contextLength, c.contextLength)
	if err := c.defaults.check(0); err != nil {
		return c, f.Errorf(f.Beside(generationFile), "%w", err)
	}
	return c, nil
}
