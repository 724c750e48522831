package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/batch"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/serve/internal/openai"
	"github.com/tenon/tenon/text/classify"
	"github.com/tenon/tenon/text/embed"
)

const (
	// runTokens is about the most that one run takes. Small requests are joined up to it, and large
	// ones are cut into pieces of it, so that a query never waits for all of a batch of documents.
	runTokens = 512
	// bytesPerToken is as in English. It only sizes runs.
	bytesPerToken = 4
	// tokenizerBytes is the memory that a byte of text may take while it is tokenized.
	tokenizerBytes = 256
)

// textWork is some of a request's texts, which go through the model in one run.
type textWork struct {
	model   *textModel
	request embed.Request
	pairs   []classify.Pair // a query and a document; an embedder's texts have no query
	indices []int           // in the request
	tokens  int             // an estimate
	results []openai.Result // once it has run
}

// piecesOf cuts a request into runs. The longest texts come first, so that the last run is a short one.
func piecesOf(model *textModel, settings embed.Request, query string, texts []string) []*textWork {
	order := lists.Range(0, len(texts))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(len(texts[b]), len(texts[a])) })
	most := cmp.Or(model.maxTokens(), math.MaxInt)
	var pieces []*textWork
	var last *textWork
	for _, i := range order {
		all := (len(query)+len(texts[i]))/bytesPerToken + 2
		tokens := min(all, most) + all/64 // what is cut off must still be tokenized
		if last == nil || last.tokens+tokens > runTokens {
			last = &textWork{model: model, request: settings}
			pieces = append(pieces, last)
		}
		last.pairs = append(last.pairs, classify.Pair{First: query, Second: texts[i]})
		last.indices = append(last.indices, i)
		last.tokens += tokens
	}
	return pieces
}

// runTexts returns a result for each of a request's texts, in their order.
func (x *exchange) runTexts(ctx context.Context, in *instance, request *openai.Request) ([]openai.Result, error) {
	e := x.endpoint
	pieces, width, err := planTexts(in.text, request)
	if err != nil {
		return nil, refusal{http.StatusBadRequest, err}
	}
	count, size := footprintOf(pieces, width, e.Concurrency)
	if err := x.hold.Add(size); err != nil {
		return nil, err
	}
	if len(pieces) == 1 {
		err = e.joinTexts(ctx, in, pieces[0])
	} else {
		err = e.runPieces(ctx, pieces)
	}
	if err != nil {
		return nil, err
	}
	x.rows = count
	results := make([]openai.Result, count)
	for _, piece := range pieces {
		for i, result := range piece.results {
			results[piece.indices[i]] = result
		}
	}
	truncates := !e.Text.RefuseLong
	if request.Truncate != nil {
		truncates = *request.Truncate
	}
	if at := slices.IndexFunc(results, func(r openai.Result) bool { return r.Truncated }); at >= 0 && !truncates {
		return nil, refuse(http.StatusBadRequest, "text %d is longer than the %d tokens that the model reads", at, in.text.maxTokens())
	}
	return results, nil
}

// planTexts returns a request's pieces, and the number of floats in a result.
func planTexts(model *textModel, request *openai.Request) (pieces []*textWork, width int, err error) {
	if model.reranker != nil {
		return piecesOf(model, embed.Request{}, *request.Query, request.Documents), 1, nil
	}
	settings := embed.Request{PromptName: request.PromptName}
	if request.Dimensions != nil {
		settings.Dimensions = *request.Dimensions
	}
	return piecesOf(model, settings, "", request.Input), model.embedder.Dimensions(), model.embedder.Check(settings)
}

// footprintOf returns the number of texts, and the memory of their results and of tokenizing the longest side by side.
func footprintOf(pieces []*textWork, width, concurrency int) (count int, size int64) {
	const resultBytes = 256
	for i, piece := range pieces {
		count += len(piece.pairs)
		for _, pair := range piece.pairs {
			if i < concurrency {
				size += tokenizerBytes * int64(len(pair.First)+len(pair.Second))
			}
		}
	}
	return count, size + int64(count)*int64(resultBytes+4*width)
}

// joinTexts runs a small request in one run with others that wait, whatever the lengths of their texts.
func (e *endpoint) joinTexts(ctx context.Context, in *instance, work *textWork) error {
	t := e.newTicket(ctx)
	t.texts = work
	key := fmt.Sprintf("%p %#v", work.model, work.request)
	defer e.leave(key, e.join(key, t, work.tokens, runTokens, in.batchDelay))
	_, err := t.await()
	return err
}

// runPieces runs a large request on all cores. It waits behind other large ones, or is shed: were they all
// let in, they would share the cores until none ended in time. Each piece then takes its turn among small requests.
func (e *endpoint) runPieces(ctx context.Context, pieces []*textWork) (err error) {
	wait := e.beginWait(ctx)
	whole, err := e.largeTexts.Enter(ctx, len(pieces))
	wait.end(err)
	if err != nil {
		return err
	}
	defer func() { whole.Done(len(pieces) * costOf(err)) }()
	ctx, run := e.beginRun(ctx, 1)
	defer func() { run.end(err) }()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var started sync.WaitGroup
	for _, piece := range pieces {
		permit, err := e.runs.Rejoin(ctx, 1)
		if err != nil || ctx.Err() != nil {
			permit.Done(0)
			break
		}
		started.Go(func() {
			err := e.runTextsTogether(ctx, piece)
			if err != nil {
				cancel(err)
			}
			permit.Done(costOf(err))
		})
	}
	started.Wait()
	return context.Cause(ctx)
}

// runTextTickets gives each ticket its outcome, and returns the cost of the turn. If they fail together, each is run alone.
func (e *endpoint) runTextTickets(ctx context.Context, tickets []ticket) (cost int) {
	works := lists.Map(tickets, func(t ticket) *textWork { return t.texts })
	together := e.runTextsTogether(ctx, works...)
	for i, t := range tickets {
		err := together
		if err != nil && len(tickets) > 1 {
			err = e.runTextsTogether(t.ctx, works[i])
		}
		t.finish(outcome{Result: batch.Result{Err: err}})
	}
	return costOf(together)
}

// runTextsTogether sets the results of works that have one model and the same settings.
func (e *endpoint) runTextsTogether(ctx context.Context, works ...*textWork) error {
	var pairs []classify.Pair
	var indices []int
	for _, work := range works {
		pairs = append(pairs, work.pairs...)
		indices = append(indices, work.indices...)
	}
	e.server.metrics.batchSize.Add(e.labels, float64(len(works)))
	start := time.Now()
	results, err := works[0].model.run(ctx, pairs, works[0].request)
	e.ran(start, len(pairs), err)
	if fault, ok := errors.AsType[*embed.TextError](err); ok {
		return refuse(http.StatusUnprocessableEntity, "text %d: %w", indices[fault.Index], fault.Err)
	}
	if err != nil {
		return err
	}
	for _, work := range works {
		work.results = results[:len(work.pairs)]
		results = results[len(work.pairs):]
	}
	return nil
}

func (t *textModel) run(ctx context.Context, pairs []classify.Pair, request embed.Request) ([]openai.Result, error) {
	results := make([]openai.Result, len(pairs))
	if t.reranker != nil {
		scores, err := t.reranker.Score(ctx, pairs)
		for i, s := range scores {
			results[i] = openai.Result{Score: s.Score, Tokens: s.Tokens, Truncated: s.Truncated()}
		}
		return results, err
	}
	texts := lists.Map(pairs, func(pair classify.Pair) string { return pair.Second })
	vectors, err := t.embedder.Run(ctx, texts, request)
	for i, v := range vectors {
		results[i] = openai.Result{Vector: v.Vector, Tokens: v.Tokens, Truncated: v.Truncated()}
	}
	return results, err
}
