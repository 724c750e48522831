package generate

import (
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/text/schema"
)

// Settings say how an answer is chosen. The zero value is greedy; [Generator.Defaults] gives the folder's.
// They apply in transformers' order: bias, penalties, temperature, top-k, top-p, min-p.
type Settings struct {
	// MaxTokens is the most tokens of the answer. With 0 it may fill the context.
	MaxTokens int
	// Stop lists texts that end the answer, and are not part of it.
	Stop []string
	// IgnoreEnd goes on past the model's end tokens.
	IgnoreEnd bool
	// Schema holds the answer to JSON that is valid under it, unless it is cut short. It takes the place of Stop and IgnoreEnd.
	Schema *schema.Schema

	// Temperature divides the logits. With 0 the likeliest token is taken.
	Temperature float64
	// TopK keeps so many of the likeliest tokens. 0 keeps all.
	TopK int
	// TopP keeps the fewest tokens whose probabilities reach this sum. 0 and 1 keep all.
	TopP float64
	// MinP drops the tokens whose probability is below this share of the greatest.
	MinP float64
	// Seed, unless it is nil, makes the draws repeatable.
	Seed *uint64

	// RepetitionPenalty shrinks the logit of each token in the prompt or the answer by this factor. 0 and 1 are none.
	RepetitionPenalty float64
	// PresencePenalty is taken from the logit of each token in the answer, and FrequencyPenalty for each time that it is there.
	PresencePenalty, FrequencyPenalty float64
	// LogitBias is added to the logits of these tokens.
	LogitBias map[int64]float64

	// LogProbs asks for each token's log-probability, and TopLogProbs also for those of so many of the likeliest.
	// They are the model's own, before any of the above.
	LogProbs    bool
	TopLogProbs int
}

func (s Settings) check(vocabulary int) error {
	const greatest = 1e6 // which keeps logits finite
	for _, limit := range []struct {
		name             string
		value, low, high float64
	}{
		{"the most tokens", float64(s.MaxTokens), 0, math.Inf(1)},
		{"the temperature", s.Temperature, 0, greatest},
		{"top-k", float64(s.TopK), 0, math.Inf(1)},
		{"top-p", s.TopP, 0, 1},
		{"min-p", s.MinP, 0, 1},
		{"the repetition penalty", s.RepetitionPenalty, 0, greatest},
		{"the presence penalty", s.PresencePenalty, -greatest, greatest},
		{"the frequency penalty", s.FrequencyPenalty, -greatest, greatest},
		{"the number of top log-probabilities", float64(s.TopLogProbs), 0, math.Inf(1)},
	} {
		if math.IsNaN(limit.value) || limit.value < limit.low || limit.value > limit.high {
			return fmt.Errorf("%s is %v, want %v to %v", limit.name, limit.value, limit.low, limit.high)
		}
	}
	for id, bias := range s.LogitBias {
		if id < 0 || id >= int64(vocabulary) || math.IsNaN(bias) || bias > greatest {
			return fmt.Errorf("token %d has the bias %v, want a token from 0 to %d and a bias of at most %v", id, bias, vocabulary-1, greatest)
		}
	}
	if slices.Contains(s.Stop, "") {
		return fmt.Errorf("stop string %d is empty, want a text", slices.Index(s.Stop, ""))
	}
	return nil
}
