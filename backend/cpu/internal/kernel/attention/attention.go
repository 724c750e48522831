package attention

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

// The positions of Attention's inputs and outputs.
const (
	inQ = iota
	inK
	inV
	inMask
	inPastKey
	inPastValue
	inSinks
)

const (
	outY = iota
	outPresentKey
	outPresentValue
)

// blockwise computes attention a block of keys at a time, and never holds all the scores.
// Its operator is Attention, SinkAttention or [SlicedAttention].
type blockwise[Op operator.Operator] struct {
	backend.In3[Op, float32, float32, float32, float32]
	choice gemm.Choice
	unit   *gemm.Unit
}

func (k blockwise[Op]) Name() string { return k.unit.Label("blockwise") }

// Load keeps the unit, unless the dims of the queries show already that it gains nothing.
func (k blockwise[Op]) Load(op Op, n *backend.Node) (backend.Binder[Op], error) {
	k.unit = k.choice.UnitOf(n)
	if k.unit != nil && n.In[inQ].Sized() {
		k.unit = unitFor(k.unit, asSliced(op).layoutOf(n, inQ), unitBlockKeys)
	}
	return k, nil
}

func (k blockwise[Op]) Bind(op Op, n *backend.Node) (backend.Step, error) {
	return bindAttention(asSliced(op), n, k.unit), nil
}

// problem is attention on inputs of known dims.
type problem struct {
	operator.Attention
	q, y         layout
	keys, values cache
	mask         mask
	group        int // how many heads of q share one of k
	hasSinks     bool
}

func bindAttention(sliced SlicedAttention, n *backend.Node, unit *gemm.Unit) backend.Step {
	op := sliced.Attention
	q, k, v := sliced.layoutOf(n, inQ), sliced.layoutOf(n, inK), sliced.layoutOf(n, inV)
	p := &problem{
		Attention: op, q: q, y: layoutOf(n.Out[outY], q.heads), group: q.heads / k.heads, hasSinks: len(n.In) > inSinks,
		keys:   cacheOf(op, n, k, inK, inPastKey, outPresentKey),
		values: cacheOf(op, n, v, inV, inPastValue, outPresentValue),
	}
	p.Scale = cmp.Or(p.Scale, float32(1/math.Sqrt(float64(q.size))))
	if n.Out[outY].Len() == 0 || p.keys.length() == 0 {
		return backend.Sequential(matrix.Out[float32](outY).Clear(), p.bindExtend())
	}
	p.mask = maskOf(n, p.keys.length(), op.Replacing)
	if q.length*fewQueriesPerVector <= simd.Current().Lanes() {
		return p.bindDecode(n)
	}
	return p.bindTiled(n, unitFor(unit, q, p.keys.length()))
}

// bindExtend returns a step that writes the present keys and values, or nil if they are not wanted.
func (p *problem) bindExtend() backend.Step {
	k := &p.keys.fresh
	if p.keys.present.length == 0 && p.values.present.length == 0 {
		return nil
	}
	return backend.Split(k.batches*k.heads, float64(p.keys.length()*k.size), func(f *backend.Frame, _, lo, hi int) {
		for i := lo; i < hi; i++ {
			p.keys.extend(f, i/k.heads, i%k.heads, 0, p.keys.length())
			p.values.extend(f, i/k.heads, i%k.heads, 0, p.keys.length())
		}
	})
}

// reach returns the keys that matter to a query.
func (p *problem) reach(f *backend.Frame, batch, head, query int) reach {
	r := p.mask.reach(f, batch, head, query)
	if end := p.keys.past.length + query + 1; p.Causal && end < r.hi {
		r.hi = end
		if r.lo >= end {
			// Only keys that the mask all but removes are left, so they do matter.
			r = reach{hi: end}
		}
	}
	return r
}

// sink returns the score of a head's sink, which must be there.
func (p *problem) sink(f *backend.Frame, head int) float32 {
	sinks := backend.In[float32](f, inSinks)
	return sinks[head%len(sinks)]
}

func exp(x float32) float32 { return float32(math.Exp(float64(x))) }

// capScores applies the soft cap, if there is one.
func (p *problem) capScores(scores []float32) {
	if p.Softcap > 0 {
		simd.DivScalar(scores, scores, p.Softcap)
		simd.Tanh(scores, scores)
		simd.MulScalar(scores, scores, p.Softcap)
	}
}

// clears reports whether a query whose weights have this sum gets zeros in place of NaN.
func (p *problem) clears(total float32) bool { return p.ClearsNaN && math.IsNaN(float64(total)) }

// leastTotal is the least that a query's result is divided by. Its largest
// weight is 1, so only a query that sees nothing has a smaller sum of weights.
func (p *problem) leastTotal() float32 {
	if p.MaskedIsNaN {
		return 0
	}
	return 1
}
