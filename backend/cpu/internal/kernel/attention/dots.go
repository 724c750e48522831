package attention

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// roundedBlock is a block of keys and values as words of bfloat16, which the tiles of a band share.
type roundedBlock struct {
	lo, hi       int
	suits        bool
	dots         simd.Dots
	keys, values []float32
}

// suitsDots reports whether the unit gets right the products of these numbers with others that suit it.
func suitsDots(x []float32, rows, cols, stride int) bool {
	m := simd.NoMagnitudes()
	m.Include(x, rows, cols, stride)
	return gemm.Multipliable(&m, &m)
}

// load converts the keys from lo to hi unless it holds them, and reports whether they suit the unit.
func (r *roundedBlock) load(t *tiled, f *backend.Frame, s *tile, lo, hi int) bool {
	if r.lo == lo && r.hi == hi {
		return r.suits
	}
	words := t.words.Of(f, s.worker)
	*r = roundedBlock{lo: lo, hi: hi, dots: t.dots.Dots, values: words, keys: words[t.blockKeys/2*t.y.size:]}
	var keys gemm.Rows[float32]
	keys.Data, keys.Stride = t.keys.rows(f, s.batch, s.head/t.group, lo)
	m := keys.Round(t.dots, r.keys, t.q.size/2, 0, hi-lo, t.q.size)

	values, stride := t.values.rows(f, s.batch, s.head/t.group, lo)
	m.Include(values, hi-lo, t.y.size, stride)
	simd.Interleave(r.values, values, hi-lo, t.y.size, stride)
	r.suits = gemm.Multipliable(&m, &m)
	return r.suits
}

// scoreBy makes the product of keys with queries one of words.
func (r *roundedBlock) scoreBy(p *simd.ColumnProduct, queryWords []float32) {
	p.Dots, p.Depth = r.dots, p.Depth/2
	p.A, p.RowStride, p.B = r.keys, p.Depth, queryWords
}

// weighBy makes the product of values with weights one of words, which replace the weights.
func (r *roundedBlock) weighBy(p *simd.ColumnProduct, weights []float32) {
	if p.Depth%2 == 1 {
		clear(weights[p.Depth*p.Width:][:p.Width])
		p.Depth++
	}
	simd.Interleave(weights, weights, p.Depth, p.Width, p.Width)
	p.Dots, p.Depth = r.dots, p.Depth/2
	p.A, p.DepthStride, p.B = r.values, p.Rows, weights
}
