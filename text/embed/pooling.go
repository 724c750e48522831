package embed

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/tenon/tenon/text/internal/folder"
)

// modeNames are the ways to pool. Where a folder has several, their vectors are joined in this order.
var modeNames = []string{"cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"}

func modesNamed(name string) ([]string, error) {
	if !slices.Contains(modeNames, strings.ToLower(name)) {
		return nil, fmt.Errorf("the pooling is %q, want one of %s", name, strings.Join(modeNames, ", "))
	}
	return []string{strings.ToLower(name)}, nil
}

// pooling makes one vector of those of a text's tokens.
type pooling struct {
	modes       []string
	width       int // of a token's vector
	skipsPrompt bool
}

type poolingConfig struct {
	Width         int    `json:"word_embedding_dimension"`
	Mode          string `json:"pooling_mode"`
	CLS           bool   `json:"pooling_mode_cls_token"`
	Max           bool   `json:"pooling_mode_max_tokens"`
	Mean          bool   `json:"pooling_mode_mean_tokens"`
	MeanBySqrt    bool   `json:"pooling_mode_mean_sqrt_len_tokens"`
	WeightedMean  bool   `json:"pooling_mode_weightedmean_tokens"`
	LastToken     bool   `json:"pooling_mode_lasttoken"`
	IncludePrompt bool   `json:"include_prompt"`
}

func (p *pooling) read(f *folder.Folder, module string) (err error) {
	name := path.Join(module, "config.json")
	c := poolingConfig{Mean: true, IncludePrompt: true}
	if err := f.ReadStrictly(name, &c); err != nil {
		return err
	}
	*p = pooling{width: c.Width, skipsPrompt: !c.IncludePrompt}
	for m, on := range []bool{c.CLS, c.Max, c.Mean, c.MeanBySqrt, c.WeightedMean, c.LastToken} {
		if on {
			p.modes = append(p.modes, modeNames[m])
		}
	}
	if c.Mode != "" {
		p.modes, err = modesNamed(c.Mode)
	}
	switch {
	case err != nil:
		return f.Errorf(name, "%w", err)
	case p.modes == nil:
		return f.Errorf(name, "no pooling mode is on, want one or more")
	}
	return nil
}

// apply pools all but the first skipped tokens. With none left it gives zeros.
func (p *pooling) apply(states []float32, skipped int) []float32 {
	tokens := slices.Collect(slices.Chunk(states, p.width))
	pooled := tokens[min(skipped, len(tokens)):]
	count := float64(len(pooled))
	vector := make([]float32, len(p.modes)*p.width)
	for i, m := range p.modes {
		part := vector[i*p.width:][:p.width]
		switch {
		case m == "cls" && len(tokens) > 0:
			copy(part, tokens[0])
		case len(pooled) == 0:
		case m == "max":
			largest(part, pooled)
		case m == "mean":
			weightedSum(part, pooled, func(int) float64 { return 1 / count })
		case m == "mean_sqrt_len_tokens":
			weightedSum(part, pooled, func(int) float64 { return 1 / math.Sqrt(count) })
		case m == "weightedmean": // by position, from 1
			total := count * float64(skipped+1+len(tokens)) / 2
			weightedSum(part, pooled, func(t int) float64 { return float64(skipped+1+t) / total })
		case m == "lasttoken":
			copy(part, pooled[len(pooled)-1])
		}
	}
	return vector
}

func largest(into []float32, tokens [][]float32) {
	copy(into, tokens[0])
	for _, token := range tokens[1:] {
		for j, x := range token {
			into[j] = max(into[j], x)
		}
	}
}

func weightedSum(into []float32, tokens [][]float32, weightOf func(token int) float64) {
	sums := make([]float64, len(into))
	for t, token := range tokens {
		weight := weightOf(t)
		for j, x := range token {
			sums[j] += weight * float64(x)
		}
	}
	for j, sum := range sums {
		into[j] = float32(sum)
	}
}
