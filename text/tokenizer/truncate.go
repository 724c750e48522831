package tokenizer

import (
	"errors"
	"fmt"
	"slices"
)

// Strategy says which text of a pair is truncated.
type Strategy int

// The strategies. OnlyFirst and OnlySecond fail if their text would lose every token.
const (
	LongestFirst Strategy = iota // the longer text, until both are equally long; then both
	OnlyFirst
	OnlySecond
)

var strategyNames = []string{"LongestFirst", "OnlyFirst", "OnlySecond"}

type fileTruncation struct {
	MaxLength int    `json:"max_length"`
	Strategy  string `json:"strategy"`
	Direction string `json:"direction"`
}

func (f *fileTruncation) options() (Options, error) {
	if f == nil {
		return Options{}, nil
	}
	strategy := slices.Index(strategyNames, f.Strategy)
	switch {
	case strategy < 0:
		return Options{}, fmt.Errorf("the strategy is %q, want one of %v", f.Strategy, strategyNames)
	case f.Direction != "" && f.Direction != "Left" && f.Direction != "Right":
		return Options{}, fmt.Errorf("the direction is %q, want Left or Right", f.Direction)
	case f.MaxLength < 0:
		return Options{}, fmt.Errorf("max_length is %d, want 0 or more", f.MaxLength)
	}
	return Options{MaxLength: f.MaxLength, Strategy: Strategy(strategy), TruncateLeft: f.Direction == "Left"}, nil
}

// truncate shortens the sequences so that they fit in MaxLength beside the special tokens.
func (o Options) truncate(sequences [][]token, specials int) (dropped int, err error) {
	if o.MaxLength == 0 {
		return 0, nil
	}
	if o.MaxLength < specials {
		return 0, fmt.Errorf("the maximum length is %d, but the special tokens alone are %d", o.MaxLength, specials)
	}
	keep, err := o.share(sequences, o.MaxLength-specials)
	if err != nil {
		return 0, err
	}
	for i, tokens := range sequences {
		dropped += len(tokens) - keep[i]
		if o.TruncateLeft {
			sequences[i] = tokens[len(tokens)-keep[i]:]
		} else {
			sequences[i] = tokens[:keep[i]]
		}
	}
	return dropped, nil
}

// share returns how many tokens each sequence keeps, with room for so many in all.
func (o Options) share(sequences [][]token, room int) (keep [2]int, err error) {
	for i, tokens := range sequences {
		keep[i] = len(tokens)
	}
	excess := keep[0] + keep[1] - room
	switch {
	case o.Strategy < LongestFirst || o.Strategy > OnlySecond:
		return keep, fmt.Errorf("there is no truncation strategy %d", o.Strategy)
	case excess <= 0:
	case room == 0:
		keep = [2]int{}
	case o.Strategy == OnlySecond && len(sequences) == 1:
		return keep, errors.New("the text is too long, and OnlySecond has no second text to truncate")
	case o.Strategy != LongestFirst:
		target := o.Strategy - OnlyFirst
		if keep[target] <= excess {
			return keep, fmt.Errorf("%d tokens must go, but the text that %s truncates has %d", excess, strategyNames[o.Strategy], keep[target])
		}
		keep[target] -= excess
	case len(sequences) == 1:
		keep[0] = room
	default:
		shorter := 0
		if o.comparedLength(sequences[0]) > o.comparedLength(sequences[1]) {
			shorter = 1
		}
		keep[shorter] = min(keep[shorter], room/2)
		keep[1-shorter] = room - keep[shorter]
	}
	return keep, nil
}

// comparedLength is the length that decides which of two long texts gets an odd last place. The reference
// stops counting at the end of the first word that reaches MaxLength, added tokens aside.
func (o Options) comparedLength(tokens []token) int {
	for n := o.MaxLength; n < len(tokens); n++ {
		last, next := tokens[n-1], tokens[n]
		if o.TruncateLeft {
			last, next = tokens[len(tokens)-n], tokens[len(tokens)-n-1]
		}
		if !last.added && last.word != next.word {
			return n
		}
	}
	return len(tokens)
}
