package command

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/internal/cases"
)

// referenceAnswer is what the stored cases have of a line of JSON.
type referenceAnswer struct {
	Embedding []float64
	Score     float64
	Scores    map[string]float64
	Entities  []struct {
		Label      string
		Start, End int
		Score      float64
	}
}

func answersIn(t *testing.T, lines string) (answers []referenceAnswer) {
	for line := range strings.Lines(lines) {
		var answer referenceAnswer
		if err := json.Unmarshal([]byte(line), &answer); err != nil {
			t.Fatal(err)
		}
		answers = append(answers, answer)
	}
	return answers
}

// The cases hold the answers of sentence-transformers and transformers.
func TestStoredTextCases(t *testing.T) {
	for name, command := range map[string]string{
		"embed_minilm": "embed", "embed_cls_dense": "embed", "embed_last_token": "embed",
		"rerank_minilm": "rerank", "classify_distilbert": "classify", "entities_bert": "tag",
	} {
		t.Run(name, func(t *testing.T) {
			folder := filepath.Join(cases.Cache(), "text", name)
			expected, err := os.ReadFile(filepath.Join(folder, "expected.jsonl"))
			if err != nil {
				t.Skip("the cache lacks the case:", err)
			}
			t.Chdir(folder)
			got := answersIn(t, succeed(t, command+" model input.jsonl --format json"))
			near := cmp.Comparer(func(a, b float64) bool { return math.Abs(a-b) <= 2e-5*max(1, math.Abs(a), math.Abs(b)) })
			if diff := cmp.Diff(answersIn(t, string(expected)), got, near); diff != "" {
				t.Errorf("%.2000s", diff)
			}
		})
	}
}
