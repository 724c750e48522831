package attention

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

// The positions of LinearAttention's further inputs.
const (
	inState = 3 + iota
	inDecay
	inRate
)

// recurrent computes linear attention one token after another, with a task for each head's state.
type recurrent struct {
	backend.In3[operator.LinearAttention, float32, float32, float32, float32]
}

type recurrence struct {
	q, k, v, y, decay, rate layout
	scale                   float32
}

func (recurrent) Bind(op operator.LinearAttention, n *backend.Node) (backend.Step, error) {
	r := &recurrence{
		q: layoutOf(n.In[inQ], op.Heads), k: layoutOf(n.In[inK], op.KVHeads), v: layoutOf(n.In[inV], op.KVHeads),
		y: layoutOf(n.Out[outY], op.Heads), decay: layoutOf(n.In[inDecay], op.KVHeads), rate: layoutOf(n.In[inRate], op.KVHeads),
	}
	r.scale = cmp.Or(op.Scale, float32(1/math.Sqrt(float64(r.k.size))))
	size := r.k.size * r.v.size
	if size == 0 {
		return matrix.Out[float32](outY).Clear(), nil
	}
	memory := backend.NewWorkerScratch[float32](n, size+r.v.size)
	return backend.Split(r.k.batches*r.k.heads, float64(r.k.length+1)*float64(size), func(f *backend.Frame, worker, lo, hi int) {
		state, update := memory.Of(f, worker)[:size], memory.Of(f, worker)[size:]
		for i := lo; i < hi; i++ {
			if present := backend.Out[float32](f, 1); present != nil {
				state = present[i*size:][:size]
			}
			if past := backend.In[float32](f, inState); past != nil {
				copy(state, past[i*size:])
			} else {
				clear(state)
			}
			for token := range r.k.length {
				r.advance(f, state, update, position{i / r.k.heads, i % r.k.heads, token})
			}
		}
	}), nil
}

func (r *recurrence) advance(f *backend.Frame, state, update []float32, at position) {
	read := func(l *layout, input, head int) []float32 {
		return l.row(backend.In[float32](f, input), at.batch, head, at.query)
	}
	size := r.v.size
	if r.decay.size > 0 {
		decays := read(&r.decay, inDecay, at.head)
		for i, decay := range decays {
			part := state[i*len(state)/len(decays):][:len(state)/len(decays)]
			simd.MulScalar(part, part, exp(decay))
		}
	}
	k, v := read(&r.k, inK, at.head), read(&r.v, inV, at.head)
	if rates := backend.In[float32](f, inRate); rates != nil {
		clear(update)
		addProduct(update, k, state)
		simd.Sub(update, v, update)
		// One rate for all heads gives each a size, and so a stride, of 0.
		simd.MulScalar(update, update, r.rate.from(rates, at.batch, at.head, at.query)[0])
		v = update
	}
	for i, weight := range k {
		simd.Axpy(state[i*size:][:size], weight, v)
	}
	group := r.q.heads / r.k.heads
	for head := at.head * group; head < (at.head+1)*group; head++ {
		y := r.y.row(backend.Out[float32](f, outY), at.batch, head, at.query)
		clear(y)
		addProduct(y, read(&r.q, inQ, head), state)
		simd.MulScalar(y, y, r.scale)
	}
}

// addProduct adds x·matrix to y.
func addProduct(y, x, matrix []float32) {
	p := simd.FewVectors{Count: 1, RowCount: len(x), Size: len(y), Vectors: y, Weights: x, Rows: matrix, RowStride: len(y)}
	p.Weigh()
}
