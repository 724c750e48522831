// Package results presents a model's outputs: as a summary, as ranked classes, as JSON and as rows.
package results

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/tenon/tenon/cli/internal/literal"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

// Class is one of a ranking.
type Class struct {
	Key      string // its index, or its key in a map; "" if the score is NaN, which ranks no class
	Numbered bool   // Key is an integer
	Label    string // "" if it has none
	Score    float64
}

// Ranker says how to rank.
type Ranker struct {
	Top     int
	Softmax bool
	Twice   func()   // unless nil, is called when Softmax meets scores that look like probabilities
	Labels  []string // by index; if there are any, a tensor with another number of classes is not ranked
}

// Rank returns the best classes for each row of a float tensor, or of a map of floats or a sequence of them.
// A tensor's classes lie along its last axis, not counting axes of 1 after the second. Any other value gives nil.
func (r Ranker) Rank(value tensor.Value) (rows [][]Class) {
	switch v := value.(type) {
	case *tensor.Tensor:
		dims := v.Dims()
		for len(dims) > 2 && dims[len(dims)-1] == 1 {
			dims = dims[:len(dims)-1]
		}
		if !v.DType().IsFloat() || len(dims) == 0 || v.Len() == 0 {
			return nil
		}
		if count := dims[len(dims)-1]; count > 1 && (r.Labels == nil || len(r.Labels) == count) {
			for scores := range slices.Chunk(v.Floats(), count) {
				rows = append(rows, r.best(scores, true, strconv.Itoa))
			}
		}
	case tensor.Map:
		if keys := literal.Texts(v.Keys); v.Values.DType().IsFloat() && len(keys) > 0 {
			return [][]Class{r.best(v.Values.Floats(), v.Keys.DType().IsInteger(), func(i int) string { return keys[i] })}
		}
	case tensor.Sequence:
		for _, item := range v.Items {
			if m, ok := item.(tensor.Map); ok {
				rows = append(rows, r.Rank(m)...)
			}
		}
	}
	return rows
}

func areProbabilities(scores []float64) bool {
	sum := 0.0
	for _, x := range scores {
		sum += x
	}
	return slices.Min(scores) >= 0 && math.Abs(sum-1) < 2e-3 // half precision rounds about so much
}

func (r Ranker) best(scores []float64, numbered bool, key func(int) string) []Class {
	if r.Softmax {
		if r.Twice != nil && areProbabilities(scores) {
			r.Twice()
		}
		largest, sum := slices.Max(scores), 0.0
		for i, x := range scores {
			scores[i] = math.Exp(x - largest)
			if math.IsInf(x, 1) {
				scores[i] = 1
			}
			sum += scores[i]
		}
		for i := range scores {
			scores[i] /= sum
		}
	}
	order := lists.Range(0, len(scores))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	best := make([]Class, min(r.Top, len(order)))
	for i := range best {
		if math.IsNaN(scores[order[i]]) {
			best[i].Score = math.NaN()
			continue
		}
		best[i] = Class{Key: key(order[i]), Numbered: numbered, Score: scores[order[i]]}
		if n, err := strconv.Atoi(best[i].Key); err == nil && n >= 0 && n < len(r.Labels) {
			best[i].Label = r.Labels[n]
		}
	}
	return best
}
