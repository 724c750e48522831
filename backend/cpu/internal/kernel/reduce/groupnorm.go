package reduce

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

// groupNorm serves float32 alone; the operator's decomposition serves float64.
type groupNorm struct {
	backend.In3[operator.GroupNorm, float32, float32, float32, float32]
}

func (k groupNorm) Bind(op operator.GroupNorm, n *backend.Node) (backend.Step, error) {
	l, act := around(n.In[0], 1), simd.Activation(op.Activation)
	groups := cmp.Or(op.Groups, l.size)
	members := l.size / groups
	size := members * l.inner
	n.InPlace(0, 0)
	return layout{l.outer * groups, size, 1}.overBatches(0.5, func(f *backend.Frame, _, first, count int) {
		x, scale, bias, y := k.Args(f)
		var means, invStds, centers, factors, shifts [batchRows]float32
		statistics(means[:count], invStds[:count], x[first*size:], size, op.Epsilon)
		// Each channel of each group is a row, and they are normalised a batch at a time.
		row := first * members
		end := (first + count) * members
		channel := first % groups * members
		held := 0
		for g := range count {
			for range members {
				centers[held] = means[g]
				factors[held] = invStds[g] * scale[channel]
				shifts[held] = bias[channel]
				held, row, channel = held+1, row+1, channel+1
				if channel == l.size {
					channel = 0
				}
				if held == batchRows || held*l.inner >= batchElements || row == end {
					from, to := (row-held)*l.inner, row*l.inner
					simd.NormalizeEachRow(y[from:to], x[from:to], centers[:held], factors[:], shifts[:], l.inner)
					act.ApplyRows(y[from:to], 1, to-from, to-from)
					held = 0
				}
			}
		}
	}), nil
}

// statistics takes the variance about the mean: the mean of the squares would lose it beside a large mean.
func statistics(means, invStds, x []float32, size int, epsilon float32) {
	if size > batchElements {
		mean, variance := moments(x[:size])
		means[0], invStds[0] = float32(mean), float32(1/math.Sqrt(variance+float64(epsilon)))
		return
	}
	simd.SumEachRow(means, x, size)
	simd.DivScalar(means, means, float32(size))
	copy(invStds, means)
	simd.SquaresEachRow(invStds, x, size)
	simd.ScaleShift(invStds, invStds, 1/float32(size), epsilon)
	simd.Sqrt(invStds, invStds)
	simd.ScalarDiv(invStds, 1, invStds)
}

// moments reads x once from memory: it takes each block about its own mean, and merges them in float64.
func moments(x []float32) (mean, variance float64) {
	var squares float64
	for seen := 0; seen < len(x); seen += batchElements {
		part := x[seen:min(seen+batchElements, len(x))]
		center := simd.Sum(part) / float32(len(part))
		gap, share := float64(center)-mean, float64(len(part))/float64(seen+len(part))
		squares += float64(simd.SumSquaresAbout(part, center)) + gap*gap*float64(seen)*share
		mean += gap * share
	}
	return mean, squares / float64(len(x))
}
