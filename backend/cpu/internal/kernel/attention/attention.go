package attention

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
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
type blockwise struct {
	backend.In3[operator.Attention, float32, float32, float32, float32]
	choice gemm.Choice
	unit   *gemm.Unit
}

func (k blockwise) Name() string { return k.unit.Label("blockwise") }

func (k blockwise) Load(op operator.Attention, n *backend.Node) (backend.Binder[operator.Attention], error) {
	k.unit = loadUnit(k.choice, n, n.In[inQ], op.Heads)
	return k, nil
}

func (k blockwise) Bind(op operator.Attention, n *backend.Node) (backend.Step, error) {
	return bindAttention(op, n, k.unit, layoutOf(n.In[inQ], op.Heads), layoutOf(n.In[inK], op.KVHeads), layoutOf(n.In[inV], op.KVHeads)), nil
}

// withSinks is [blockwise] with one more score in each softmax.
type withSinks struct {
	backend.In3[operator.SinkAttention, float32, float32, float32, float32]
	plain blockwise
}

func (k withSinks) Name() string { return k.plain.Name() }

func (k withSinks) Load(op operator.SinkAttention, n *backend.Node) (backend.Binder[operator.SinkAttention], error) {
	k.plain.unit = loadUnit(k.plain.choice, n, n.In[inQ], op.Heads)
	return k, nil
}

func (k withSinks) Bind(op operator.SinkAttention, n *backend.Node) (backend.Step, error) {
	return k.plain.Bind(operator.Attention(op), n)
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

func bindAttention(op operator.Attention, n *backend.Node, unit *gemm.Unit, q, k, v layout) backend.Step {
	p := &problem{
		Attention: op, q: q, y: layoutOf(n.Out[outY], q.heads), group: q.heads / k.heads, hasSinks: len(n.In) > inSinks,
		keys:   cacheOf(op, n, k, inK, inPastKey, outPresentKey),
		values: cacheOf(op, n, v, inV, inPastValue, outPresentValue),
	}
	if p.Scale == 0 {
		p.Scale = float32(1 / math.Sqrt(float64(q.size)))
	}
	if n.Out[outY].Len() == 0 || p.keys.length() == 0 {
		return p.bindEmpty()
	}
	p.mask = maskOf(n, p.keys.length(), op.Replacing)
	if q.length*fewQueriesPerVector <= simd.Current().Lanes() {
		return p.bindDecode(n)
	}
	return p.bindTiled(n, unitFor(unit, q, p.keys.length()))
}

// bindEmpty serves attention that has no product to compute.
func (p *problem) bindEmpty() backend.Step {
	extend := p.bindExtend()
	return func(f *backend.Frame) error {
		clear(backend.Out[float32](f, outY))
		return extend(f)
	}
}

// bindExtend returns a step that writes the present keys and values, if they are wanted.
func (p *problem) bindExtend() backend.Step {
	k := &p.keys.fresh
	if p.keys.present.length == 0 && p.values.present.length == 0 {
		return func(*backend.Frame) error { return nil }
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
