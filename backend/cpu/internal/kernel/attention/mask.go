package attention

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/tensor"
)

// negligible is how far below the largest in its row a mask must be for a key
// to be left out. No score makes up for it, short of overflow in the model itself.
const negligible = 1e30

var minusInfinity = float32(math.Inf(-1))

// reach is the keys that matter to one query.
type reach struct {
	lo, hi int
	plain  bool // the mask adds nothing to any of them
}

// mask is what is added to the scores. It surveys its rows once in a run, since heads most often share them.
type mask struct {
	keys        int
	replacing   float32 // see [operator.Attention]
	rows, width int     // width is keys or 1; rows is 0 if there is no mask
	// These count rows, and are 0 along an axis that broadcasts.
	batchStride, headStride, queryStride int

	reaches backend.Scratch[int]
}

const intsPerReach = 3

func maskOf(n *backend.Node, keys int, replacing float32) mask {
	if !n.In[inMask].Present() {
		return mask{keys: keys}
	}
	dims := [4]int{1, 1, 1, 1}
	copy(dims[4-n.In[inMask].Rank():], n.In[inMask].Dims())
	m := mask{keys: keys, replacing: replacing, rows: 1, width: dims[3]}
	for i, stride := range []*int{&m.queryStride, &m.headStride, &m.batchStride} {
		if size := dims[2-i]; size > 1 {
			*stride = m.rows
			m.rows *= size
		}
	}
	m.reaches = backend.NewScratch[int](n, intsPerReach*m.rows)
	return m
}

func (m *mask) index(batch, head, query int) int {
	return batch*m.batchStride + head*m.headStride + query*m.queryStride
}

// from returns the mask from the start of a query's row on.
func (m *mask) from(f *backend.Frame, batch, head, query int) []float32 {
	return backend.In[float32](f, inMask)[m.index(batch, head, query)*m.width:]
}

// add adds a query's mask to the scores of the keys from first on.
func (m *mask) add(f *backend.Frame, scores []float32, batch, head, query, first int) {
	switch row := m.from(f, batch, head, query); {
	case m.width > 1:
		m.apply(scores, row[first:])
	case replaces(row[0], m.replacing):
		clear(scores)
		fallthrough
	default:
		simd.AddScalar(scores, scores, row[0])
	}
}

// apply adds to each score its term, or puts that in its place.
func (m *mask) apply(scores, terms []float32) {
	if m.replacing < 0 {
		simd.AddOrReplace(scores, terms, m.replacing)
	} else {
		simd.Add(scores, scores, terms)
	}
}

func replaces[T tensor.Float](term T, replacing float32) bool {
	return replacing < 0 && term <= T(replacing)
}

func (m *mask) reach(f *backend.Frame, batch, head, query int) reach {
	if m.rows == 0 {
		return reach{0, m.keys, true}
	}
	r := m.reaches.Of(f)[intsPerReach*m.index(batch, head, query):]
	return reach{r[0], r[1], r[2] != 0}
}

func (m *mask) surveyTime() float64 { return 10 + float64(m.width)/8 }

// surveyRows must run before [mask.reach].
func (m *mask) surveyRows(f *backend.Frame, _, lo, hi int) {
	data, reaches := backend.In[float32](f, inMask), m.reaches.Of(f)
	for i := lo; i < hi; i++ {
		r, plain := survey(data[i*m.width:][:m.width]), 0
		if m.width == 1 {
			r.hi *= m.keys
		}
		if r.plain {
			plain = 1
		}
		*(*[intsPerReach]int)(reaches[intsPerReach*i:]) = [...]int{r.lo, r.hi, plain}
	}
}

func survey(row []float32) reach {
	r := reach{hi: len(row), plain: true}
	if isZero(row) {
		return r
	}
	peak := simd.ReduceMax(row)
	floor := peak - negligible
	if floor == peak {
		floor = minusInfinity
	}
	for r.hi > 0 && row[r.hi-1] <= floor {
		r.hi--
	}
	for r.lo < r.hi && row[r.lo] <= floor {
		r.lo++
	}
	r.plain = isZero(row[r.lo:r.hi])
	return r
}

// isZero reports whether no element of x is large enough to change a weight.
func isZero(x []float32) bool { return simd.SumSquares(x) == 0 }
