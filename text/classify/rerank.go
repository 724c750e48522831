package classify

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/text/internal/activation"
	"github.com/tenon/tenon/text/internal/encoder"
	"github.com/tenon/tenon/text/internal/folder"
	"github.com/tenon/tenon/text/tokenizer"
)

// Reranker is an open cross-encoder, which says how well a document answers a query. It is safe for concurrent use.
type Reranker struct{ network }

// OpenReranker opens a model for sequence classification that has one label.
// Its scores are the sigmoid of its logits, unless config.json names another activation.
func OpenReranker(path string, options ...Option) (*Reranker, error) {
	r := new(Reranker)
	if err := r.open(path, options, false, rerankerActivation); err != nil {
		return nil, err
	}
	return r, nil
}

func rerankerActivation(f *folder.Folder, labels int) (activation.Func, error) {
	if labels != 1 {
		return nil, fmt.Errorf("the model has %d labels, and a reranker has 1; it may be for another task", labels)
	}
	return activation.Named(cmp.Or(f.Config.CrossEncoder.Activation, f.Config.OldActivation, "torch.nn.Sigmoid"))
}

// Relevance is the score of a document or a pair. Higher is better.
type Relevance struct {
	Index int // among those that were given
	Score float32
	Length
}

// Rerank scores documents against a query, and returns the best first. Those that tie keep their order.
func (r *Reranker) Rerank(ctx context.Context, query string, documents []string) ([]Relevance, error) {
	pairs := lists.Map(documents, func(document string) Pair { return Pair{query, document} })
	results, err := r.Score(ctx, pairs)
	slices.SortStableFunc(results, func(a, b Relevance) int { return cmp.Compare(b.Score, a.Score) })
	return results, err
}

// Score scores pairs of a query and a document, and returns the results in their order.
func (r *Reranker) Score(ctx context.Context, pairs []Pair) ([]Relevance, error) {
	return encoder.Map(ctx, r.encoder, len(pairs), r.encodePairs(pairs), r.read)
}

func (r *Reranker) read(i int, text tokenizer.Encoding, logits []float32) (Relevance, error) {
	if err := r.activate(logits); err != nil {
		return Relevance{}, err
	}
	return Relevance{i, logits[0], encoder.LengthOf(text)}, nil
}
