package decoder

import (
	"strings"

	"github.com/tenon/tenon/text/tokenizer/internal/config"
	"github.com/tenon/tenon/text/tokenizer/internal/pattern"
)

// A rewrite changes one token, knowing only whether it is the first.
type rewrite func(token string, first bool) string

type rewriter struct {
	rewrite rewrite
	started bool
}

func eachToken(r rewrite) func() stage {
	return copyOf(rewriter{rewrite: r})
}

func (r *rewriter) push(out []string, token string) []string {
	out = append(out, r.rewrite(token, !r.started))
	r.started = true
	return out
}

func (*rewriter) flush(out []string) []string { return out }

func spaced(token string, first bool) string {
	if first {
		return token
	}
	return " " + token
}

func wordPiece(p *config.Part) rewrite {
	prefix, clean := p.Text("prefix"), p.Bool("cleanup")
	return func(token string, first bool) string {
		if rest, continues := strings.CutPrefix(token, prefix); continues && !first {
			token = rest
		} else {
			token = spaced(token, first)
		}
		if clean {
			return cleanUp(token)
		}
		return token
	}
}

// cleanups apply in turn, each to the result of the one before.
var cleanups = [][2]string{
	{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"},
	{" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
}

// cleanUp removes the space before English punctuation and contractions.
func cleanUp(token string) string {
	if !strings.ContainsAny(token, ".?!,'") && !strings.Contains(token, " do not") {
		return token
	}
	for _, c := range cleanups {
		token = strings.ReplaceAll(token, c[0], c[1])
	}
	return token
}

// metaspace turns the replacement back into spaces. In the first token it turns into firstSpace.
func metaspace(replacement, firstSpace string) rewrite {
	return func(token string, first bool) string {
		if first {
			return strings.ReplaceAll(token, replacement, firstSpace)
		}
		return strings.ReplaceAll(token, replacement, " ")
	}
}

func replace(find pattern.Pattern, content string) rewrite {
	return func(token string, _ bool) string {
		if token == "" {
			return ""
		}
		var text []byte
		copied := 0
		for _, match := range find(nil, []byte(token)) {
			text = append(text, token[copied:match.Start]...)
			text = append(text, content...)
			copied = match.End
		}
		return string(text) + token[copied:]
	}
}

// strip removes content up to start times from a token's start, and up to stop times from its end.
type strip struct {
	content     string
	start, stop int
}

func (s strip) rewrite(token string, _ bool) string {
	token = trimUpTo(token, s.content, s.start, strings.CutPrefix)
	return trimUpTo(token, s.content, s.stop, strings.CutSuffix)
}

func trimUpTo(text, content string, count int, cut func(string, string) (string, bool)) string {
	for found := true; found && count > 0; count-- {
		text, found = cut(text, content)
	}
	return text
}
