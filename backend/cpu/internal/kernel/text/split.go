package text

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// spread makes the first output from the parts of each input string, padded to one length.
// That is 0 if no string has any parts but its marks.
func spread(f *backend.Frame, pad string, marks int, partsOf func(i int, s string) []string) error {
	x := backend.In[string](f, 0)
	all, widest := make([][]string, len(x)), 0
	pacer, bytes := pace.Of(f), int64(0)
	for i, s := range x {
		pacer.Spend(100 + 20*len(s))
		all[i] = partsOf(i, s)
		bytes += int64(len(all[i]) * tensor.String.Size())
		if err := f.CheckMemory("the parts", bytes); err != nil {
			return err
		}
		widest = max(widest, len(all[i]))
	}
	if widest == marks {
		widest = 0
	}
	if err := f.Allocate(0, append(slices.Clone(f.InDims(0)), widest)...); err != nil {
		return err
	}
	y := backend.Out[string](f, 0)
	for i := range y {
		pacer.Spend(10)
		y[i] = pad
		if i%widest < len(all[i/widest]) {
			y[i] = all[i/widest][i%widest]
		}
	}
	return nil
}

func split(op operator.StringSplit, f *backend.Frame) error {
	counts := backend.Out[int64](f, 1)
	return spread(f, "", 0, func(i int, s string) []string {
		parts := cut(s, op)
		if counts != nil {
			counts[i] = int64(len(parts))
		}
		return parts
	})
}

func cut(s string, op operator.StringSplit) []string {
	cuts := math.MaxInt - 1
	if op.MaxSplit >= 0 {
		cuts = min(cuts, op.MaxSplit)
	}
	if op.Delimiter != "" {
		return strings.SplitN(s, op.Delimiter, min(cuts, strings.Count(s, op.Delimiter))+1)
	}
	var parts []string
	for s = strings.TrimSpace(s); s != ""; {
		end := strings.IndexFunc(s, unicode.IsSpace)
		if end < 0 || len(parts) == cuts {
			end = len(s)
		}
		parts, s = append(parts, s[:end]), strings.TrimSpace(s[end:])
	}
	return parts
}

type tokenize struct {
	backend.In1[operator.Tokenizer, string, string]
	patterns []*regexp.Regexp
}

func (k tokenize) Load(op operator.Tokenizer, n *backend.Node) (backend.Binder[operator.Tokenizer], error) {
	texts := op.Separators
	if op.Pattern != "" {
		texts = []string{op.Pattern}
	}
	for _, text := range texts {
		pattern, err := compileLongest(n, text)
		if err != nil {
			return nil, err
		}
		k.patterns = append(k.patterns, pattern)
	}
	return k, nil
}

func (k tokenize) Bind(op operator.Tokenizer, _ *backend.Node) (backend.Step, error) {
	marks := 0
	if op.Mark {
		marks = 2
	}
	isShort := func(token string) bool { return utf8.RuneCountInString(token) < max(op.MinLength, 1) }
	return func(f *backend.Frame) error {
		return spread(f, op.Pad, marks, func(_ int, s string) []string {
			tokens := slices.DeleteFunc(k.tokens(s, op.Pattern != ""), isShort)
			if op.Mark {
				return slices.Concat([]string{"\x02"}, tokens, []string{"\x03"})
			}
			return tokens
		})
	}, nil
}

func (k tokenize) tokens(s string, areMatches bool) []string {
	if areMatches {
		return k.patterns[0].FindAllString(s, -1)
	}
	tokens := []string{s}
	for _, separator := range k.patterns {
		var finer []string
		for _, token := range tokens {
			finer = append(finer, separator.Split(token, -1)...)
		}
		tokens = finer
	}
	return tokens
}
