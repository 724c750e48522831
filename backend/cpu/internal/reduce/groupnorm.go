package reduce

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/activation"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

// groupNorm serves float32 alone; the operator's decomposition serves float64.
type groupNorm struct {
	backend.In3[operator.GroupNorm, float32, float32, float32, float32]
}

func (k groupNorm) Bind(op operator.GroupNorm, n *backend.Node) (backend.Step, error) {
	const block = 2048 // elements that stay in the first cache from one micro-kernel to the next
	l, act := around(n.In[0], 1), activation.Of(op.Activation)
	groups := cmp.Or(op.Groups, l.size)
	members := l.size / groups
	size := members * l.inner
	n.InPlace(0, 0)
	return backend.Split(l.outer*groups, 40+0.5*float64(size), func(f *backend.Frame, _, lo, hi int) {
		x, scale, bias, y := k.Args(f)
		for g := lo; g < hi; g++ {
			mean, variance := moments(x[g*size:][:size], block)
			invStd := 1 / math.Sqrt(variance+float64(op.Epsilon))
			// The mean comes off first, since its product with a large factor would swallow the rest.
			near := float32(mean)
			for m := range members {
				channel, start := g%groups*members+m, g*size+m*l.inner
				factor := invStd * float64(scale[channel])
				shift := float32(float64(bias[channel]) - (mean-float64(near))*factor)
				for at, end := start, start+l.inner; at < end; at += block {
					part := y[at:min(at+block, end)]
					simd.SubScalar(part, x[at:][:len(part)], near)
					simd.ScaleShift(part, part, float32(factor), shift)
					act.ApplyRows(part, 1, len(part), len(part))
				}
			}
		}
	}), nil
}

// moments reads x once from memory: it takes each block about its own mean, and merges them in float64.
func moments(x []float32, block int) (mean, variance float64) {
	var squares float64
	for seen := 0; seen < len(x); seen += block {
		part := x[seen:min(seen+block, len(x))]
		center := simd.Sum(part) / float32(len(part))
		gap, share := float64(center)-mean, float64(len(part))/float64(seen+len(part))
		squares += float64(simd.SumSquaresAbout(part, center)) + gap*gap*float64(seen)*share
		mean += gap * share
	}
	return mean, squares / float64(len(x))
}
