package text

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

type concat struct {
	backend.In2[operator.StringConcat, string, string, string]
}

func (k concat) Bind(_ operator.StringConcat, n *backend.Node) (backend.Step, error) {
	aDims, bDims, dims := n.In[0].Dims(), n.In[1].Dims(), n.Out[0].Dims()
	return func(f *backend.Frame) error {
		a, b, y := k.Args(f)
		for i := range y {
			y[i] = a[broadcastFrom(i, dims, aDims)] + b[broadcastFrom(i, dims, bDims)]
		}
		return nil
	}, nil
}

// broadcastFrom returns the element of an input that lands at index i of the output.
func broadcastFrom(i int, dims, inputDims []int) int {
	index, stride := 0, 1
	for axis, size := range slices.Backward(inputDims) {
		index, stride = index+i%size*stride, stride*size
		i /= dims[len(dims)-len(inputDims)+axis]
	}
	return index
}

func split(op operator.StringSplit, f *backend.Frame) error {
	x, counts := backend.In[string](f, 0), backend.Out[int64](f, 1)
	all, widest := make([][]string, len(x)), 0
	for i, s := range x {
		all[i] = cut(s, op)
		widest = max(widest, len(all[i]))
		if counts != nil {
			counts[i] = int64(len(all[i]))
		}
	}
	if err := f.Allocate(0, append(slices.Clone(f.InDims(0)), widest)...); err != nil {
		return err
	}
	if y := backend.Out[string](f, 0); y != nil {
		clear(y)
		for i, parts := range all {
			copy(y[i*widest:], parts)
		}
	}
	return nil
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

type normalize struct {
	backend.In1[operator.StringNormalizer, string, string]
	stopWords map[string]bool
}

func matchingForm(op *operator.StringNormalizer, word string) string {
	if op.CaseSensitive {
		return word
	}
	return strings.ToLower(word)
}

func (k normalize) Load(op operator.StringNormalizer, _ *backend.Node) (backend.Binder[operator.StringNormalizer], error) {
	k.stopWords = make(map[string]bool, len(op.StopWords))
	for _, word := range op.StopWords {
		k.stopWords[matchingForm(&op, word)] = true
	}
	return k, nil
}

func (k normalize) Bind(op operator.StringNormalizer, n *backend.Node) (backend.Step, error) {
	rank := n.In[0].Rank()
	return func(f *backend.Frame) error {
		var kept []string
		for _, word := range backend.In[string](f, 0) {
			switch {
			case k.stopWords[matchingForm(&op, word)]:
			case op.Case == "LOWER":
				kept = append(kept, strings.ToLower(word))
			case op.Case == "UPPER":
				kept = append(kept, strings.ToUpper(word))
			default:
				kept = append(kept, word)
			}
		}
		if kept == nil {
			kept = []string{""}
		}
		err := f.Allocate(0, []int{1, len(kept)}[2-rank:]...)
		copy(backend.Out[string](f, 0), kept)
		return err
	}, nil
}

type match struct {
	backend.In1[operator.RegexFullMatch, string, bool]
	pattern *regexp.Regexp
}

func (k match) Load(op operator.RegexFullMatch, _ *backend.Node) (backend.Binder[operator.RegexFullMatch], error) {
	var err error
	if k.pattern, err = regexp.Compile(op.Pattern); err != nil {
		return nil, fmt.Errorf("the pattern is %q, want RE2's syntax: %w", op.Pattern, err)
	}
	// Anchors pasted around the text could fall inside an open \Q, so the longest match is compared with the string.
	k.pattern.Longest()
	return k, nil
}

func (k match) Bind(_ operator.RegexFullMatch, n *backend.Node) (backend.Step, error) {
	return backend.Split(n.In[0].Len(), 300, func(f *backend.Frame, _, lo, hi int) {
		x, y := k.Args(f)
		for i := lo; i < hi; i++ {
			found := k.pattern.FindStringIndex(x[i])
			y[i] = found != nil && found[1]-found[0] == len(x[i])
		}
	}), nil
}
