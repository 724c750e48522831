package tabular

import (
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator/ml"
)

type squaredDistance struct {
	backend.In2[ml.SquaredDistance, float32, float32, float32]
}

// Bind subtracts before it squares: |x|² - 2x·v + |v|² would cancel to nothing far from the origin.
// It works across the vectors, since rows often have only a few features.
func (k squaredDistance) Bind(_ ml.SquaredDistance, n *backend.Node) (backend.Step, error) {
	const block = 256
	_, rows, features := n.In[0].Around(0)
	_, count, _ := n.In[1].Around(0)
	scratch := backend.NewWorkerScratch[float32](n, (features+1)*block)
	blocks := (count + block - 1) / block
	return backend.Split(blocks*rows, float64(features*40), func(f *backend.Frame, worker, lo, hi int) {
		x, vectors, y := k.Args(f)
		differences, columns := scratch.Of(f, worker)[:block], scratch.Of(f, worker)[block:]
		for item := lo; item < hi; item++ {
			first, row := item/rows*block, item%rows
			size := min(block, count-first)
			if item == lo || row == 0 {
				simd.Transpose(columns, block, vectors[first*features:], features, size, features)
			}
			sums := y[row*count+first:][:size]
			clear(sums)
			for i, v := range x[row*features:][:features] {
				simd.SubScalar(differences, columns[i*block:][:size], v)
				simd.MulAdd(sums, differences[:size], differences, sums)
			}
		}
	}), nil
}

type oneVersusOne struct {
	backend.Sig[ml.OneVersusOne, func(float32) (int64, float32)]
}

func (oneVersusOne) Bind(op ml.OneVersusOne, n *backend.Node) (backend.Step, error) {
	_, rows, vectors := n.In[0].Around(0)
	classes, pairs := len(op.VectorsPerClass), len(op.Rho)
	votesScratch, decisionsScratch := backend.NewWorkerScratch[int](n, classes), backend.NewWorkerScratch[float64](n, pairs)
	couplingScratch := backend.NewWorkerScratch[float64](n, classes*(classes+2))
	return backend.Split(rows, float64(classes*vectors+50*pairs), func(f *backend.Frame, worker, lo, hi int) {
		kernel, winners, scores := backend.In[float32](f, 0), backend.Out[int64](f, 0), backend.Out[float32](f, 1)
		votes, decisions := votesScratch.Of(f, worker), decisionsScratch.Of(f, worker)
		for row := lo; row < hi; row++ {
			decide(&op, decisions, votes, kernel[row*vectors:][:vectors])
			winners[row] = int64(slices.Index(votes, slices.Max(votes)))
			if scores == nil {
				continue
			}
			results := decisions
			if len(op.ProbA) > 0 {
				results = couple(&op, decisions, couplingScratch.Of(f, worker))
			}
			for i, v := range results {
				scores[row*len(results)+i] = float32(v)
			}
		}
	}), nil
}

// decide finds each pair's decision value, and counts the pairs that each class wins.
func decide(op *ml.OneVersusOne, decisions []float64, votes []int, kernel []float32) {
	// weigh sums the vectors of one class, by their coefficients against another.
	weigh := func(start, count, against int) (sum float64) {
		for v, c := range op.Coefficients[against*len(kernel)+start:][:count] {
			sum += float64(c) * float64(kernel[start+v])
		}
		return sum
	}
	clear(votes)
	pair, start := 0, 0
	for i, count := range op.VectorsPerClass {
		otherStart := start + count
		for j := i + 1; j < len(votes); j++ {
			decisions[pair] = weigh(start, count, j-1) + weigh(otherStart, op.VectorsPerClass[j], i) + float64(op.Rho[pair])
			if decisions[pair] > 0 {
				votes[i]++
			} else {
				votes[j]++
			}
			pair, otherStart = pair+1, otherStart+op.VectorsPerClass[j]
		}
		start += count
	}
}

// couple turns pairwise probabilities into one for each class, by the second method of Wu, Lin
// and Weng (2004): it minimises pᵀQp by coordinate descent. Its limits are LIBSVM's, on which the results depend.
func couple(op *ml.OneVersusOne, decisions, scratch []float64) []float64 {
	const least, maxRounds, tolerance = 1e-7, 100, 0.005
	classes := len(op.VectorsPerClass)
	clear(scratch)
	p, qp, q := scratch[:classes], scratch[classes:2*classes], scratch[2*classes:]
	pair := 0
	for i := range classes {
		p[i] = 1 / float64(classes)
		for j := i + 1; j < classes; j++ {
			wins := 1 / (1 + math.Exp(decisions[pair]*float64(op.ProbA[pair])+float64(op.ProbB[pair])))
			wins = min(max(wins, least), 1-least)
			q[i*classes+i] += (1 - wins) * (1 - wins)
			q[j*classes+j] += wins * wins
			q[i*classes+j], q[j*classes+i] = wins*(wins-1), wins*(wins-1)
			pair++
		}
	}
	for range maxRounds {
		for i := range qp {
			qp[i] = floats.Dot(p, q[i*classes:])
		}
		if pqp := floats.Dot(qp, p); max(slices.Max(qp)-pqp, pqp-slices.Min(qp)) < tolerance/float64(classes) {
			break
		}
		for i := range p {
			change := (floats.Dot(qp, p) - qp[i]) / q[i*classes+i]
			p[i] += change
			for j := range p {
				p[j], qp[j] = p[j]/(1+change), (qp[j]+change*q[i*classes+j])/(1+change)
			}
		}
	}
	return p
}
