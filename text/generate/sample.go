package generate

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
)

// ErrNoToken says that there is none to choose: the logits have NaN or +Inf, or all are ruled out.
var ErrNoToken = errors.New("no token can be chosen: the logits are not finite, or every token is ruled out")

var ruledOut = float32(math.Inf(-1))

// sampler chooses the tokens of one answer.
type sampler struct {
	Settings
	suppressed []int64
	random     *rand.Rand
	counts     map[int64]int // in the answer; a token that is only in the prompt has 0
	scores     []float32
	candidates []candidate
}

type candidate struct {
	id    int64
	score float64
}

func newSampler(s Settings, prompt, suppressed []int64) *sampler {
	seed := rand.Uint64()
	if s.Seed != nil {
		seed = *s.Seed
	}
	p := &sampler{Settings: s, suppressed: suppressed, random: rand.New(rand.NewPCG(seed, 0)), counts: map[int64]int{}}
	if p.penalizes() {
		for _, id := range prompt {
			p.counts[id] = 0
		}
	}
	return p
}

// next picks a token, and counts it toward later penalties. The constraint may be nil.
func (p *sampler) next(logits []float32, c *constraint) (int64, error) {
	scores := logits
	id, ok := best(scores)
	if ok && (c != nil || p.adjusts()) {
		scores = p.adjust(logits)
		if c != nil {
			c.mask(scores)
		}
		id, ok = best(scores)
	}
	if !ok {
		return 0, ErrNoToken
	}
	if p.Temperature != 0 {
		id = p.draw(p.weigh(scores, scores[id]))
	}
	if p.penalizes() {
		p.counts[id]++
	}
	return id, nil
}

// best returns the first of the highest scores. It reports false if that is infinite, or any is NaN.
func best(scores []float32) (id int64, ok bool) {
	highest := ruledOut
	for i, score := range scores {
		if score <= highest {
			continue
		}
		if math.IsNaN(float64(score)) {
			return 0, false
		}
		id, highest = int64(i), score
	}
	return id, !math.IsInf(float64(highest), 0)
}

func (p *sampler) penalizes() bool {
	return cmp.Or(p.RepetitionPenalty, 1) != 1 || p.PresencePenalty != 0 || p.FrequencyPenalty != 0
}

func (p *sampler) adjusts() bool {
	return p.penalizes() || len(p.LogitBias) > 0 || len(p.suppressed) > 0
}

// adjust returns a copy of the logits, with the bias and the penalties.
func (p *sampler) adjust(logits []float32) []float32 {
	p.scores = append(p.scores[:0], logits...)
	for id, bias := range p.LogitBias {
		p.scores[id] += float32(bias)
	}
	repetition := cmp.Or(p.RepetitionPenalty, 1)
	for id, count := range p.counts {
		score := float64(p.scores[id])
		if score > 0 {
			score /= repetition
		} else {
			score *= repetition
		}
		p.scores[id] = float32(score - p.PresencePenalty*float64(min(count, 1)) - p.FrequencyPenalty*float64(count))
	}
	for _, id := range p.suppressed {
		if 0 <= id && id < int64(len(p.scores)) {
			p.scores[id] = ruledOut
		}
	}
	return p.scores
}

// weigh returns the tokens that may be drawn, with scores in proportion to their probabilities.
func (p *sampler) weigh(scores []float32, highest float32) []candidate {
	p.candidates = likeliest(p.candidates[:0], scores, cmp.Or(p.TopK, len(scores)))
	kept, total := p.candidates, 0.0
	for i := range kept {
		kept[i].score = math.Exp((kept[i].score - float64(highest)) / p.Temperature)
		total += kept[i].score
	}
	if 0 < p.TopP && p.TopP < 1 {
		// All that are below this together weigh less than top-p leaves out, so they need not be sorted.
		kept = atLeast(kept, min(1, (1-p.TopP)*total/float64(len(kept))))
		sortCandidates(kept)
		count := 0
		for sum := 0.0; count < len(kept) && sum < p.TopP*total; count++ {
			sum += kept[count].score
		}
		kept = kept[:count]
	}
	return atLeast(kept, max(p.MinP, math.SmallestNonzeroFloat64))
}

func (p *sampler) draw(from []candidate) int64 {
	total := 0.0
	for _, c := range from {
		total += c.score
	}
	left := p.random.Float64() * total
	for _, c := range from {
		left -= c.score
		if left < 0 {
			return c.id
		}
	}
	return from[len(from)-1].id
}

func atLeast(candidates []candidate, floor float64) []candidate {
	return slices.DeleteFunc(candidates, func(c candidate) bool { return c.score < floor })
}

func sortCandidates(candidates []candidate) {
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.id, b.id)) })
}

// likeliest appends the k best tokens that are not ruled out, in no set order.
func likeliest(into []candidate, scores []float32, k int) []candidate {
	floor := ruledOut
	for id, score := range scores {
		if score <= floor {
			continue
		}
		into = append(into, candidate{int64(id), float64(score)})
		if len(into)/2 == k {
			sortCandidates(into)
			into = into[:k]
			floor = float32(into[k-1].score)
		}
	}
	if len(into) > k {
		sortCandidates(into)
		into = into[:k]
	}
	return into
}

// logSumExp is what is taken from a logit to give a log-probability.
func logSumExp(logits []float32) float64 {
	highest, sum := float64(slices.Max(logits)), 0.0
	for _, logit := range logits {
		sum += math.Exp(float64(logit) - highest)
	}
	return highest + math.Log(sum)
}
