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
	problem
	chunks, tasks int
	headsAdjoin   bool // the heads of a position lie together in most of the cache
	// parts has, for each query and chunk, the weighted sum of values, the largest score and the sum of weights.
	parts backend.Scratch[float32]
	// These hold, for each query that shares a chunk, its weights and the first and the end of the keys that they are for.
	weights backend.WorkerScratch[float32]
	spans   backend.WorkerScratch[int]
}

func (p *problem) bindDecode(n *backend.Node) backend.Step {
	d := &decode{problem: *p}
	d.count()
	most := &p.keys.fresh
	if p.keys.past.length > most.length {
		most = &p.keys.past
	}
	d.headsAdjoin = most.headStride < most.stride
	queries := p.q.batches * p.q.heads * p.q.length
	d.parts = backend.NewScratch[float32](n, queries*d.chunks*(p.y.size+2))
	d.weights, d.spans = backend.NewWorkerScratch[float32](n, p.group*p.q.length*chunkKeys), backend.NewWorkerScratch[int](n, 2*p.group*p.q.length)

	elements := float64(min(p.keys.length(), chunkKeys) * (p.q.size + p.y.size))
	grain := backend.Grain(elements * (0.4 + 0.05*float64(p.group*p.q.length)))
	if p.Appends {
		n.AnyLength(inPastKey, 0)
		n.AnyLength(inPastValue, 0)
		n.AnyLength(inMask, n.In[inMask].Rank()-1)
	}
	survey := func(f *backend.Frame, worker, lo, hi int) { d.now(f).mask.surveyRows(f, worker, lo, hi) }
	attend := func(f *backend.Frame, worker, lo, hi int) { d.now(f).attend(f, worker, lo, hi) }
	combine := func(f *backend.Frame, worker, lo, hi int) { d.now(f).combine(f, worker, lo, hi) }
	return func(f *backend.Frame) error {
		now := d.now(f)
		f.Parallel(now.mask.rows, backend.Grain(now.mask.surveyTime()), survey)
		f.Parallel(now.tasks, grain, attend)
		if !f.Cancelled() {
			f.Parallel(queries, backend.Grain(float64(20*now.chunks)), combine)
		}
		return nil
	}
}

func (d *decode) count() {
	d.chunks = ints.CeilDiv(d.keys.length(), chunkKeys)
	d.tasks = d.q.batches * d.keys.fresh.heads * d.chunks
}

// now returns a copy for the length that the cache has in this run. Once inlined, it lies on the caller's stack.
func (d decode) now(f *backend.Frame) *decode {
	d.follow(f)
	return &d
}

func (d *decode) follow(f *backend.Frame) {
	if !d.Appends {
		return
	}
	past := f.InDims(inPastKey)[0]
	d.keys.past.length, d.values.past.length = past, past
	d.mask.keys = d.keys.length()
	if d.mask.width > 1 {
		d.mask.width = d.mask.keys
	}
	d.count()
}

// position names a query.
type position struct{ batch, head, query int }

func (d *decode) part(f *backend.Frame, at position, chunk int) (sum []float32, peak, total *float32) {
	size, row := d.y.size, (at.batch*d.q.heads+at.head)*d.q.length+at.query
	part := d.parts.Of(f)[(row*d.chunks+chunk)*(size+2):]
	return part[:size], &part[size], &part[size+1]
}

// chunkOf returns a task's chunk of one head of the cache. Tasks follow each other as their keys do in memory.
func (d *decode) chunkOf(task int) (batch, head, chunk int) {
	heads := d.keys.fresh.heads
	if d.headsAdjoin {
		return task / heads / d.chunks, task % heads, task / heads % d.chunks
	}
	return task / d.chunks / heads, task / d.chunks % heads, task % d.chunks
}

// after returns the rows that a task fetches for those that follow it. If the heads of a chunk are one piece of
// memory that the second cache has room for, each task fetches an even part of the next chunk, which is faster than rows far apart.
func (d *decode) after(f *backend.Frame, c *cache, task int) (rows []float32, stride int) {
	heads, size := c.fresh.heads, c.fresh.size
	if d.headsAdjoin && 4*chunkKeys*heads*size <= simd.Caches().L2/2 {
		batch, head, chunk := d.chunkOf(min(task+heads, d.tasks-1))
		rows, stride = c.rows(f, batch, 0, chunk*chunkKeys)
		if stride == heads*size {
			return rows[min(head*chunkKeys*size, len(rows)-1):], size
		}
	}
	batch, head, chunk := d.chunkOf(min(task+1, d.tasks-1))
	return c.rows(f, batch, head, chunk*chunkKeys)
}

// attend takes all queries through a chunk's keys and then through its values, of which only one fits the nearest cache.
// Each query fetches its share of the next task's, so that memory is busy while they compute.
func (d *decode) attend(f *backend.Frame, worker, lo, hi int) {
	queries, weights, spans := d.group*d.q.length, d.weights.Of(f, worker), d.spans.Of(f, worker)
	for task := lo; task < hi; task++ {
		batch, head, chunk := d.chunkOf(task)
		first, end := chunk*chunkKeys, min((chunk+1)*chunkKeys, d.keys.length())
		query := func(i int) position { return position{batch, head*d.group + i/d.q.length, i % d.q.length} }

		d.keys.extend(f, batch, head, first, end)
		next, stride := d.after(f, &d.keys, task)
		for i := range queries {
			spans[2*i], spans[2*i+1] = d.weigh(f, weights[i*chunkKeys:], query(i), chunk, simd.Ahead(next, chunkKeys, d.q.size, stride, i, queries))
		}

		d.values.extend(f, batch, head, first, end)
		next, stride = d.after(f, &d.values, task)
		for i := range queries {
			sum, _, _ := d.part(f, query(i), chunk)
			clear(sum)
			from, to, ahead := spans[2*i], spans[2*i+1], simd.Ahead(next, chunkKeys, d.y.size, stride, i, queries)
			for key := from; key < to; key = d.values.runEnd(key, to) {
				rows, stride := d.values.rows(f, batch, head, key)
				simd.WeighRows(sum, weights[i*chunkKeys:][key-from:d.values.runEnd(key, to)-from], rows, stride, ahead)
			}
		}
	}
}

// weigh gives a query's weights for the keys of a chunk that matter to it, which it returns, and notes their peak and total.
func (d *decode) weigh(f *backend.Frame, weights []float32, at position, chunk int, ahead simd.RowsAhead) (lo, hi int) {
	_, peak, total := d.part(f, at, chunk)
	*peak, *total = -math.MaxFloat32, 0
	r := d.reach(f, at.batch, at.head, at.query)
	lo, hi = max(r.lo, chunk*chunkKeys), min(r.hi, (chunk+1)*chunkKeys)
	if lo >= hi {
		return lo, hi
	}
	scores, q := weights[:hi-lo], d.q.row(backend.In[float32](f, inQ), at.batch, at.head, at.query)
	for key := lo; key < hi; key = d.keys.runEnd(key, hi) {
		rows, stride := d.keys.rows(f, at.batch, at.head/d.group, key)
		simd.DotRows(scores[key-lo:d.keys.runEnd(key, hi)-lo], q, rows, stride, ahead)
	}
	simd.MulScalar(scores, scores, d.Scale)
	d.capScores(scores)
	if !r.plain && d.mask.rows > 0 {
		d.mask.add(f, scores, at.batch, at.head, at.query, lo)
	}
	*peak = max(*peak, simd.ReduceMax(scores))
	*total = simd.ExpSum(scores, scores, 1, *peak)
	return lo, hi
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
