// Package classify gives texts labels and scores, as transformers and sentence-transformers do with the same folder.
//
//	classifier, err := classify.Open("distilbert-sst2")
//	defer classifier.Close()
//	results, err := classifier.Classify(ctx, []string{"What a film!"})
//	fmt.Println(results[0].Label)
//
// A [Classifier] labels whole texts, a [Reranker] scores documents against a query, and a [Tagger] finds entities.
// Each opens a folder in the Hugging Face layout, with an ONNX file; package hub gets one by name.
//
// Give a call as many texts as are at hand. They run side by side, and short ones of like length share a run,
// but a text's result does not depend on the others, beyond rounding.
package classify

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenon/tenon/text/internal/activation"
	"github.com/tenon/tenon/text/internal/encoder"
	"github.com/tenon/tenon/text/internal/folder"
	"github.com/tenon/tenon/text/tokenizer"
)

// Classifier is an open model that labels whole texts. It is safe for concurrent use.
type Classifier struct{ network }

// Open opens a model for sequence classification.
func Open(path string, options ...Option) (*Classifier, error) {
	c := new(Classifier)
	if err := c.open(path, options, false, classifierActivation); err != nil {
		return nil, err
	}
	return c, nil
}

func classifierActivation(f *folder.Folder, labels int) (activation.Func, error) {
	switch problem := f.Config.ProblemType; {
	case problem == "regression":
		return activation.Identity, nil
	case problem != "" && problem != "single_label_classification" && problem != "multi_label_classification":
		return nil, fmt.Errorf("problem_type is %q, want single_label_classification, multi_label_classification or regression", problem)
	case problem == "multi_label_classification", labels == 1:
		return activation.Sigmoid, nil
	}
	return activation.Softmax, nil
}

// Labels returns the classes, in the order of a result's scores.
func (c *Classifier) Labels() []string { return slices.Clone(c.labels) }

// Result is what a classifier makes of a text.
type Result struct {
	Label string  // the one with the best score
	Score float32 // that score
	// Scores has one for each of [Classifier.Labels]. They are probabilities that sum to 1, or if the model has
	// one label or is for multiple labels, each by itself. Those of a regression are its raw outputs.
	Scores []float32
	Length
}

// Classify returns a result for each text.
func (c *Classifier) Classify(ctx context.Context, texts []string) ([]Result, error) {
	return encoder.Map(ctx, c.encoder, len(texts), c.encodeEach(texts), c.read)
}

// ClassifyPairs returns a result for each pair, such as a premise and a hypothesis.
func (c *Classifier) ClassifyPairs(ctx context.Context, pairs []Pair) ([]Result, error) {
	return encoder.Map(ctx, c.encoder, len(pairs), c.encodePairs(pairs), c.read)
}

func (c *Classifier) read(_ int, text tokenizer.Encoding, logits []float32) (Result, error) {
	if err := c.activate(logits); err != nil {
		return Result{}, err
	}
	at := best(logits)
	return Result{c.labels[at], logits[at], logits, encoder.LengthOf(text)}, nil
}
