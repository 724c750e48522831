package text

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
)

type concat struct {
	backend.In2[operator.StringConcat, string, string, string]
}

func (k concat) Bind(_ operator.StringConcat, n *backend.Node) (backend.Step, error) {
	walk := broadcast.New(n.Out[0].Shape, n.In[0].Shape, n.In[1].Shape)
	return func(f *backend.Frame) error {
		a, b, y := k.Args(f)
		pacer := pace.Of(f)
		// Broadcasting reads each string of an input equally often.
		bytes := float64(textBytes(a))*float64(len(y)/len(a)) + float64(textBytes(b))*float64(len(y)/len(b))
		if err := f.CheckMemory("the strings", int64(min(bytes, 1<<60))); err != nil {
			return err
		}
		for c := walk.Over(0, walk.Blocks()); c.Next(); {
			for i := range c.End - c.Start {
				y[c.Start+i] = a[c.Index(0, i)] + b[c.Index(1, i)]
				pacer.Spend(100 + len(y[c.Start+i]))
			}
		}
		return nil
	}, nil
}

func textBytes(texts []string) (bytes int64) {
	for _, text := range texts {
		bytes += int64(len(text))
	}
	return bytes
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

func (k normalize) Load(op operator.StringNormalizer, n *backend.Node) (backend.Binder[operator.StringNormalizer], error) {
	k.stopWords = make(map[string]bool, len(op.StopWords))
	for _, word := range op.StopWords {
		k.stopWords[matchingForm(&op, word)] = true
		n.Reserve(len(word))
	}
	n.Reserve(pace.MapBytes[string, bool](len(op.StopWords)))
	return k, nil
}

func (k normalize) Bind(op operator.StringNormalizer, n *backend.Node) (backend.Step, error) {
	rank := n.In[0].Rank()
	return func(f *backend.Frame) error {
		words, pacer := backend.In[string](f, 0), pace.Of(f)
		kept := make([]string, 0, len(words))
		for _, word := range words {
			pacer.Spend(100 + 10*len(word))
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
		if len(kept) == 0 {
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

func (k match) Load(op operator.RegexFullMatch, n *backend.Node) (backend.Binder[operator.RegexFullMatch], error) {
	var err error
	k.pattern, err = compileLongest(n, op.Pattern)
	return k, err
}

func compileLongest(n *backend.Node, text string) (*regexp.Regexp, error) {
	pattern, err := regexp.Compile(text)
	if err != nil {
		return nil, fmt.Errorf("the pattern is %q, want RE2's syntax: %w", text, err)
	}
	pattern.Longest()
	n.Reserve(programBytes(text))
	return pattern, nil
}

// programBytes returns the size of a valid pattern once it is compiled, which repeats can make thousands of times its text.
func programBytes(text string) int {
	tree, _ := syntax.Parse(text, syntax.Perl)
	program, _ := syntax.Compile(tree.Simplify())
	return cap(program.Inst) * int(unsafe.Sizeof(syntax.Inst{}))
}

// Bind compares the longest match with the string, since anchors pasted around the pattern could fall inside an open \Q.
func (k match) Bind(_ operator.RegexFullMatch, n *backend.Node) (backend.Step, error) {
	return backend.Split(n.In[0].Len(), 300, func(f *backend.Frame, _, lo, hi int) {
		x, y := k.Args(f)
		pacer := pace.Of(f)
		for i := lo; i < hi; i++ {
			pacer.Spend(50 * len(x[i]))
			found := k.pattern.FindStringIndex(x[i])
			y[i] = found != nil && found[1]-found[0] == len(x[i])
		}
	}), nil
}
