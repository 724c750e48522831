package classify_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tenon/tenon/text/classify"
	"github.com/tenon/tenon/text/texttest"
)

var near = cmpopts.EquateApprox(0, 1e-4)

func ExampleReranker() {
	ctx := context.Background()
	reranker, err := classify.OpenReranker(".", classify.FS(texttest.Reranker().FS()))
	if err != nil {
		log.Fatal(err)
	}
	defer reranker.Close()

	documents := []string{"Dogs sit", "A cat"}
	ranked, err := reranker.Rerank(ctx, "cat", documents)
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range ranked {
		fmt.Printf("%.2f %s\n", r.Score, documents[r.Index])
	}
	// Output:
	// 0.79 A cat
	// 0.50 Dogs sit
}

func open[T interface{ Close() error }](t *testing.T, open func(string, ...classify.Option) (T, error), folder texttest.Folder, options ...classify.Option) T {
	t.Helper()
	model, err := open(folder.Write(t, t.TempDir()), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return model
}

func TestTheProblemDecidesTheScores(t *testing.T) {
	two := texttest.Classifier()
	tests := []struct {
		name   string
		folder texttest.Folder
		label  string
		scores []float32 // of the logits 3 and 4
	}{
		{"softmax by default", two, "canine", []float32{0.26894, 0.73106}},
		{"multiple labels", two.With("config.json", `{"problem_type": "multi_label_classification"}`), "LABEL_1", []float32{0.95257, 0.98201}},
		{"regression", two.With("config.json", `{"problem_type": "regression"}`), "LABEL_1", []float32{3, 4}},
		{"one label", texttest.Reranker(), "LABEL_0", []float32{0.5}},
	}
	for _, test := range tests {
		got, err := open(t, classify.Open, test.folder).Classify(t.Context(), []string{"cat dog", "sit"})
		if err != nil {
			t.Fatal(err)
		}
		want := classify.Result{Label: test.label, Score: test.scores[len(test.scores)-1], Scores: test.scores, Length: classify.Length{Tokens: 4}}
		if diff := cmp.Diff(want, got[0], near); diff != "" {
			t.Errorf("%s:\n%s", test.name, diff)
		}
	}
}

func TestAPairLosesTokensFromItsLongerText(t *testing.T) {
	folder := texttest.Classifier().With("config.json", `{"problem_type": "regression"}`)
	pairs := []classify.Pair{{First: "cat", Second: strings.Repeat("dog ", 9)}}
	got, err := open(t, classify.Open, folder).ClassifyPairs(t.Context(), pairs)
	want := []classify.Result{{Label: "LABEL_1", Score: 16, Scores: []float32{3, 16}, Length: classify.Length{Tokens: 8, Dropped: 5}}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	_, err = open(t, classify.Open, folder, classify.RefuseLong()).ClassifyPairs(t.Context(), pairs)
	if !errors.Is(err, classify.ErrTooLong) {
		t.Errorf("got %v, want %v", err, classify.ErrTooLong)
	}
}

func TestARerankersActivation(t *testing.T) {
	for fields, want := range map[string]float32{ // of the logit 2
		`"problem_type": "regression"`: 0.8808,
		`"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity"`:     2,
		`"sentence_transformers": {"activation_fn": "torch.nn.modules.activation.Tanh"}`: 0.96403,
	} {
		reranker := open(t, classify.OpenReranker, texttest.Reranker().With("config.json", `{"num_labels": 1, `+fields+"}"))
		got, err := reranker.Score(t.Context(), []classify.Pair{{First: "cat", Second: "cat cat"}})
		if err != nil || !cmp.Equal(got[0].Score, want, near) {
			t.Errorf("%s: got %v (%v), want %v", fields, got, err, want)
		}
	}
}

func TestTag(t *testing.T) {
	const score = 0.78699
	entity := func(label, text string, start int) classify.Entity {
		return classify.Entity{Label: label, Text: text, Start: start, End: start + len(text), Score: score}
	}
	tests := []struct {
		name, labels, text string
		want               []classify.Entity
	}{
		{"I continues and B begins", `"B-PET", "2": "I-PET"`, "Cats cat", []classify.Entity{entity("PET", "Cats", 0), entity("PET", "cat", 5)}},
		{"offsets are bytes", `"B-PET", "2": "I-PET"`, "é  cat", []classify.Entity{entity("PET", "cat", 4)}},
		{"I may begin", `"B-PET", "2": "I-PET"`, "dogs", []classify.Entity{entity("PET", "s", 3)}},
		{"another kind begins", `"B-PET", "2": "I-END"`, "cats", []classify.Entity{entity("PET", "cat", 0), entity("END", "s", 3)}},
		{"labels with no prefix", `"NOUN", "2": "O"`, "cat cats cat", []classify.Entity{entity("NOUN", "cat cat", 0), entity("NOUN", "cat", 9)}},
		{"nothing past the length", `"B-PET", "2": "I-PET"`, "a a a a a a cat", nil},
		{"no text", `"B-PET", "2": "I-PET"`, "", nil},
	}
	for _, test := range tests {
		tagger := open(t, classify.OpenTagger, texttest.Tagger().With("config.json", `{"id2label": {"0": "O", "1": `+test.labels+"}}"))
		got, err := tagger.Tag(t.Context(), []string{test.text, "dog sit"})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(test.want, got[0].Entities, near, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s:\n%s", test.name, diff)
		}
	}
}

func errorOf[T any](open func(string, ...classify.Option) (T, error), folder texttest.Folder) error {
	_, err := open(".", classify.FS(folder.FS()))
	return err
}

func TestAFolderForAnotherTaskIsAnError(t *testing.T) {
	two := texttest.Classifier()
	for want, err := range map[string]error{
		`the outputs are ["last_hidden_state"]`:  errorOf(classify.Open, texttest.Embedder()),
		"want [batch 3]":                         errorOf(classify.Open, texttest.Tagger()),
		"want [batch sequence 2]":                errorOf(classify.OpenTagger, two),
		"a reranker has 1":                       errorOf(classify.OpenReranker, two),
		"the folder's settings say [batch 3]":    errorOf(classify.Open, two.With("config.json", `{"num_labels": 3}`)),
		"id2label has no label 1":                errorOf(classify.Open, two.With("config.json", `{"id2label": {"0": "a", "2": "b"}}`)),
		`problem_type is "ranking"`:              errorOf(classify.Open, two.With("config.json", `{"problem_type": "ranking"}`)),
		`the activation is "torch.nn.Hardswish"`: errorOf(classify.OpenReranker, two.With("config.json", `{"num_labels": 1, "sbert_ce_default_activation_function": "torch.nn.Hardswish"}`)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
