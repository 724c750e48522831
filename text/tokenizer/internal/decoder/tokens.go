package decoder

import (
	"strings"

	"github.com/tenon/tenon/text/tokenizer/internal/config"
)

// A rewrite changes one token, knowing only whether it is the first.
type rewrite func(token string, first bool) string

type rewriter struct {
	rewrite rewrite
	started bool
}

func eachToken(r rewrite) func() stage {
	return func() stage { return &rewriter{rewrite: r} }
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
