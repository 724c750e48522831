package attention

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

const (
	// Queries that would fill at most one part in fewQueriesPerVector of a vector go one at a time.
	fewQueriesPerVector = 4
	// chunkKeys is how many keys a task takes. They stay in the nearest cache for all the heads that share them.
	chunkKeys = 64
)

// decode is attention for few queries, whose cost is that of reading the cache.
// A task copies a chunk of it into the present and, while it is at hand, attends
// to it. The chunks' results are then weighed together.
type decode struct {
	*problem
	chunks int
	// parts has, for each query and chunk, the weighted sum of values, the largest score and the sum of weights.
	parts backend.Scratch[float32]
}

func (p *problem) bindDecode(n *backend.Node) backend.Step {
	d := &decode{problem: p, chunks: ints.CeilDiv(p.keys.length(), chunkKeys)}
	queries := p.q.batches * p.q.heads * p.q.length
	d.parts = backend.NewScratch[float32](n, queries*d.chunks*(p.y.size+2))

	elements := float64(min(p.keys.length(), chunkKeys) * (p.q.size + p.y.size))
	survey := p.mask.bindSurvey()
	attend := backend.Split(p.q.batches*p.keys.fresh.heads*d.chunks, elements*(0.4+0.05*float64(p.group*p.q.length)), d.attend)
	combine := backend.Split(queries, float64(20*d.chunks), d.combine)
	return backend.Sequential(survey, attend, combine)
}

// position names a query.
type position struct{ batch, head, query int }

func (d *decode) part(f *backend.Frame, at position, chunk int) (sum []float32, peak, total *float32) {
	size, row := d.y.size, (at.batch*d.q.heads+at.head)*d.q.length+at.query
	part := d.parts.Of(f)[(row*d.chunks+chunk)*(size+2):]
	return part[:size], &part[size], &part[size+1]
}

func (d *decode) attend(f *backend.Frame, _, lo, hi int) {
	for task := lo; task < hi; task++ {
		chunk, head, batch := task%d.chunks, task/d.chunks%d.keys.fresh.heads, task/d.chunks/d.keys.fresh.heads
		first, end := chunk*chunkKeys, min((chunk+1)*chunkKeys, d.keys.length())
		d.keys.extend(f, batch, head, first, end)
		d.values.extend(f, batch, head, first, end)
		for i := range d.group * d.q.length {
			d.attendChunk(f, position{batch, head*d.group + i/d.q.length, i % d.q.length}, chunk)
		}
	}
}

func (d *decode) attendChunk(f *backend.Frame, at position, chunk int) {
	sum, peak, total := d.part(f, at, chunk)
	clear(sum)
	*peak, *total = -math.MaxFloat32, 0
	r := d.reach(f, at.batch, at.head, at.query)
	lo, hi := max(r.lo, chunk*chunkKeys), min(r.hi, (chunk+1)*chunkKeys)
	if lo >= hi {
		return
	}
	var memory [chunkKeys]float32
	scores, q := memory[:hi-lo], d.q.row(backend.In[float32](f, inQ), at.batch, at.head, at.query)
	for key := lo; key < hi; key = d.keys.runEnd(key, hi) {
		rows, stride := d.keys.rows(f, at.batch, at.head/d.group, key)
		simd.DotRows(scores[key-lo:d.keys.runEnd(key, hi)-lo], q, rows, stride)
	}
	simd.MulScalar(scores, scores, d.Scale)
	d.capScores(scores)
	if !r.plain && d.mask.rows > 0 {
		d.mask.add(f, scores, at.batch, at.head, at.query, lo)
	}
	*peak = max(*peak, simd.ReduceMax(scores))
	*total = simd.ExpSum(scores, scores, 1, *peak)
	for key := lo; key < hi; key = d.keys.runEnd(key, hi) {
		rows, stride := d.values.rows(f, at.batch, at.head/d.group, key)
		simd.WeighRows(sum, scores[key-lo:d.keys.runEnd(key, hi)-lo], rows, stride)
	}
}

func (d *decode) combine(f *backend.Frame, _, lo, hi int) {
	for row := lo; row < hi; row++ {
		at := position{row / d.q.length / d.q.heads, row / d.q.length % d.q.heads, row % d.q.length}
		var highest, all float32 = -math.MaxFloat32, 0
		for chunk := range d.chunks {
			_, peak, _ := d.part(f, at, chunk)
			highest = max(highest, *peak)
		}
		y := d.y.row(backend.Out[float32](f, outY), at.batch, at.head, at.query)
		clear(y)
		for chunk := range d.chunks {
			sum, peak, total := d.part(f, at, chunk)
			weight := float32(math.Exp(float64(*peak - highest)))
			simd.Axpy(y, weight, sum)
			all += weight * *total
		}
		simd.MulScalar(y, y, 1/max(all, d.leastTotal()))
		if d.clears(all) {
			clear(y)
		}
	}
}
