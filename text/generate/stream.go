package generate

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/text/schema"
)

// Finish is why an answer ended.
type Finish string

// The reasons, by OpenAI's names.
const (
	Stopped  Finish = "stop"   // at an end token, a stop string, or the end of a schema's value
	CutShort Finish = "length" // at MaxTokens, or at the end of the context
)

// Token is one step of an answer.
type Token struct {
	ID int64
	// Text is what the answer gains, in whole characters. It is empty while a character or a stop string may be unfinished.
	Text string
	// LogProb and Top, the likeliest first, are set if the settings ask.
	LogProb float64
	Top     []Alternative
	// Finish is set on the last token.
	Finish Finish
	// CachedTokens is how many of the prompt's tokens did not have to be computed.
	CachedTokens int
}

// Alternative is a token that the model might have given.
type Alternative struct {
	ID      int64
	LogProb float64
}

// Result is a whole answer.
type Result struct {
	Text         string
	Tokens       []Token // with the end token, if one stopped it
	Finish       Finish
	CachedTokens int
}

// IDs returns those of the tokens.
func (r Result) IDs() []int64 {
	ids := make([]int64, len(r.Tokens))
	for i, t := range r.Tokens {
		ids[i] = t.ID
	}
	return ids
}

// Generate returns all that [Generator.Stream] yields.
func (g *Generator) Generate(ctx context.Context, prompt []int64, s Settings) (Result, error) {
	var r Result
	var text strings.Builder
	for token, err := range g.Stream(ctx, prompt, s) {
		if err != nil {
			return Result{}, err
		}
		text.WriteString(token.Text)
		r.Tokens = append(r.Tokens, token)
		r.Finish, r.CachedTokens = token.Finish, token.CachedTokens
	}
	r.Text = text.String()
	return r, nil
}

// Stream yields the tokens that follow a prompt, and computes each only when it is asked for. It ends with a token that has
// a Finish, or with an error, such as the context's. An answer that fails or is left midway frees its cache at once.
func (g *Generator) Stream(ctx context.Context, prompt []int64, s Settings) iter.Seq2[Token, error] {
	return func(yield func(Token, error) bool) {
		if err := g.Check(prompt, s); err != nil {
			yield(Token{}, err)
			return
		}
		a := g.newAnswer(ctx, prompt, s)
		defer g.prefixes.end(a.claim, false)
		for {
			token, err := a.next(ctx)
			last := err != nil || token.Finish != ""
			if last {
				// The cache is kept before the last token is seen, so that the next turn finds it however soon that comes.
				g.prefixes.end(a.claim, err == nil)
			}
			if !yield(token, err) || last {
				return
			}
		}
	}
}

// answer is a generation in progress.
type answer struct {
	*Generator
	claim      *claim
	sampler    *sampler
	text       *detokenizer
	constraint *constraint // nil without a schema
	tokens     []int64     // the prompt's too
	cached     int
	left       int
}

func (g *Generator) newAnswer(ctx context.Context, prompt []int64, s Settings) *answer {
	if s.Schema != nil {
		s.Stop, s.IgnoreEnd = nil, false
	}
	a := &answer{
		Generator: g,
		sampler:   newSampler(s, prompt, g.config.suppressed),
		text:      g.newDetokenizer(s.Stop),
		tokens:    slices.Clone(prompt),
		left:      min(cmp.Or(s.MaxTokens, math.MaxInt), cmp.Or(g.config.contextLength, math.MaxInt)-len(prompt)),
	}
	if s.Schema != nil {
		a.constraint = &constraint{g, []schema.State{s.Schema.Start()}}
	}
	a.claim = g.prefixes.open(ctx, g.network, slices.Clip(a.tokens))
	a.cached = len(a.claim.sequence.tokens)
	return a
}

// step is [sequence.step].
func (a *answer) step(ctx context.Context) (done bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	if err := a.claim.acquire(ctx); err != nil {
		return false, err
	}
	defer a.claim.release()
	done, err = a.claim.sequence.step(ctx, a.tokens)
	if _, past := errors.AsType[*tenon.LimitError](err); past && a.prefixes.clear() { // idle caches may be what fills a budget
		return a.claim.sequence.step(ctx, a.tokens)
	}
	return done, err
}

func (a *answer) next(ctx context.Context) (token Token, err error) {
	for done := false; !done; {
		done, err = a.step(ctx)
		if err != nil {
			return Token{}, err
		}
	}
	logits, err := a.claim.sequence.logits()
	if err != nil {
		return Token{}, err
	}
	id, err := a.sampler.next(logits, a.constraint)
	if err != nil {
		return Token{}, err
	}
	a.tokens = append(a.tokens, id)
	a.left--
	token = Token{ID: id, CachedTokens: a.cached}
	if a.sampler.LogProbs || a.sampler.TopLogProbs > 0 {
		token.LogProb, token.Top = logProbs(logits, id, a.sampler.TopLogProbs)
	}
	token.Text, token.Finish = a.decode(id)
	return token, nil
}

func (a *answer) decode(id int64) (string, Finish) {
	if !a.sampler.IgnoreEnd && slices.Contains(a.config.endTokens, id) {
		rest, _ := a.text.flush()
		return rest, Stopped
	}
	text, stopped := a.text.next(id)
	if stopped {
		return text, Stopped
	}
	complete := a.constraint != nil && a.constraint.accept(id)
	if a.left > 0 && !complete {
		return text, ""
	}
	rest, stopped := a.text.flush()
	if stopped || complete {
		return text + rest, Stopped
	}
	return text + rest, CutShort
}

func logProbs(logits []float32, id int64, count int) (logProb float64, top []Alternative) {
	total := logSumExp(logits)
	if count > 0 {
		kept := likeliest(nil, logits, count)
		sortCandidates(kept)
		for _, c := range kept {
			top = append(top, Alternative{c.id, c.score - total})
		}
	}
	return float64(logits[id]) - total, top
}
