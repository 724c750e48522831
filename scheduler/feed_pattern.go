package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// expandFeedback replaces each pattern with the outputs that it matches.
// An output that is listed by its own name is left to that entry, even if the name has a *.
func expandFeedback(feedback map[string]string, outputs []string) (map[string]string, error) {
	expanded := map[string]string{}
	for _, from := range slices.Sorted(maps.Keys(feedback)) {
		to := feedback[from]
		prefix, suffix, isPattern := strings.Cut(from, "*")
		if !isPattern || slices.Contains(outputs, from) {
			expanded[from] = to
			continue
		}
		if strings.Contains(suffix, "*") || strings.Count(to, "*") != 1 {
			return nil, fmt.Errorf("feedback: the patterns are %q and %q, want one * in each", from, to)
		}
		matched := false
		for _, output := range outputs {
			rest, hasPrefix := strings.CutPrefix(output, prefix)
			part, hasSuffix := strings.CutSuffix(rest, suffix)
			if !hasPrefix || !hasSuffix {
				continue
			}
			matched = true
			if _, named := feedback[output]; named {
				continue
			}
			input := strings.Replace(to, "*", part, 1)
			if other, taken := expanded[output]; taken && other != input {
				return nil, fmt.Errorf("feedback: output %q matches two patterns, which feed %q and %q, want one input", output, other, input)
			}
			expanded[output] = input
		}
		if !matched {
			return nil, fmt.Errorf("feedback: the model has no output that matches %q", from)
		}
	}
	return expanded, nil
}

// Feedback returns the input that each output of the main plan feeds, with patterns expanded.
func (s *Scheduler) Feedback() map[string]string { return maps.Clone(s.feedback) }
