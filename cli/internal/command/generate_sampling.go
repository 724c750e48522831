package command

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenon/tenon/text/generate"
	"github.com/tenon/tenon/text/schema"
)

// samplingFlags say how an answer is chosen.
type samplingFlags struct {
	generate.Settings
	seed       uint64
	schemaFile string
}

func (f *samplingFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&f.MaxTokens, "max-tokens", 0, "the most `TOKENS` of an answer (default: the folder's, or what the context holds)")
	flags.StringArrayVar(&f.Stop, "stop", nil, "end an answer before this `TEXT`; may be repeated")
	flags.BoolVar(&f.IgnoreEnd, "ignore-eos", false, "go on past the model's end tokens")
	flags.Float64Var(&f.Temperature, "temperature", 0, "divide the logits by `T`; 0 takes the likeliest token")
	flags.IntVar(&f.TopK, "top-k", 0, "draw from the `K` likeliest tokens; 0 is all")
	flags.Float64Var(&f.TopP, "top-p", 0, "draw from the fewest tokens whose probabilities sum to `P`; 1 is all")
	flags.Float64Var(&f.MinP, "min-p", 0, "draw from the tokens that have this `SHARE` of the greatest probability")
	flags.Float64Var(&f.RepetitionPenalty, "repetition-penalty", 0, "shrink the logits of earlier tokens by this `FACTOR`")
	flags.Float64Var(&f.PresencePenalty, "presence-penalty", 0, "take this `AMOUNT` from the logit of a token that the answer has")
	flags.Float64Var(&f.FrequencyPenalty, "frequency-penalty", 0, "take this `AMOUNT` for each time that the answer has a token")
	flags.Uint64Var(&f.seed, "seed", 0, "make the draws repeatable, from this `NUMBER`")
	flags.BoolVar(&f.LogProbs, "logprobs", false, "add each token's log-probability to JSON")
	flags.StringVar(&f.schemaFile, "schema", "", "hold each answer to the JSON Schema in this `FILE`")
	cmd.MarkFlagsMutuallyExclusive("schema", "stop")
	cmd.MarkFlagsMutuallyExclusive("schema", "ignore-eos")
}

// over returns the folder's settings, changed by the flags that were given.
func (f *samplingFlags) over(cmd *cobra.Command, s generate.Settings) (generate.Settings, error) {
	override(cmd, "max-tokens", &s.MaxTokens, f.MaxTokens)
	override(cmd, "stop", &s.Stop, f.Stop)
	override(cmd, "temperature", &s.Temperature, f.Temperature)
	override(cmd, "top-k", &s.TopK, f.TopK)
	override(cmd, "top-p", &s.TopP, f.TopP)
	override(cmd, "min-p", &s.MinP, f.MinP)
	override(cmd, "repetition-penalty", &s.RepetitionPenalty, f.RepetitionPenalty)
	override(cmd, "presence-penalty", &s.PresencePenalty, f.PresencePenalty)
	override(cmd, "frequency-penalty", &s.FrequencyPenalty, f.FrequencyPenalty)
	override(cmd, "seed", &s.Seed, &f.seed)
	s.IgnoreEnd, s.LogProbs = f.IgnoreEnd, f.LogProbs
	if cmd.Flags().Changed("max-tokens") && f.MaxTokens < 1 {
		return s, usagef("--max-tokens is %d, want 1 or more", f.MaxTokens)
	}
	if f.schemaFile == "" {
		return s, nil
	}
	data, err := os.ReadFile(f.schemaFile)
	if err != nil {
		return s, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data) // --encoding is for the texts
	if err != nil {
		return s, fmt.Errorf("%s: %w; save it as UTF-8", f.schemaFile, err)
	}
	s.Schema, err = schema.Parse(data)
	return s, inFile(f.schemaFile, err)
}

func override[T any](cmd *cobra.Command, flag string, setting *T, value T) {
	if cmd.Flags().Changed(flag) {
		*setting = value
	}
}
