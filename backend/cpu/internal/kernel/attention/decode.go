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
	// The keys are cut into about usualChunks, each a task, of shortestChunk to longestChunk keys.
	usualChunks, shortestChunk, longestChunk = 16, 64, 256
	// blockBytes of the cache stay in the nearest one for all the queries that read them, while as many more are fetched.
	blockBytes = 12 << 10
)

// decode is attention for few queries, whose cost is that of reading the cache. A task attends to a chunk of it, and copies
// that into the present while it is at hand. The chunks' results are then weighed together.
//
// Memory is fastest when it is fetched in order. So if the heads of a position lie together, a task takes them all.
type decode struct {
	problem
	heads                    int // of the cache, in a task
	queries                  int // in a task
	blockKeys                int
	chunkKeys, chunks, tasks int
	// parts has, for each query and chunk, the weighted sum of values, the largest score and the sum of weights.
	parts backend.Scratch[float32]
	// These hold, for each query of a task, its weights and its [span].
	weights backend.WorkerScratch[float32]
	spans   backend.WorkerScratch[int]
}

// A query's span has the first and the end of the keys that matter to it in a chunk, and where it and its head of the cache start.
// The first of some queries that read the same rows, and are evenly spaced, also has their number and that spacing.
const (
	spanLo = iota
	spanHi
	spanQuery
	spanHead
	spanCount
	spanSpacing
	intsPerSpan
)

func (p *problem) bindDecode(n *backend.Node) backend.Step {
	d := &decode{problem: *p, heads: 1}
	most := &p.keys.fresh
	if p.keys.past.length > most.length || p.Appends {
		most = &p.keys.past
	}
	if most.headStride < most.stride {
		d.heads = most.heads
	}
	d.queries = d.heads * p.group * p.q.length
	d.blockKeys = max(blockBytes/(4*d.heads*p.q.size)&^3, 4)
	d.count()
	queries := p.q.batches * p.q.heads * p.q.length
	mostChunks := max(d.chunks, min(usualChunks, ints.CeilDiv(p.keys.length(), shortestChunk))) // at any shorter length too
	d.parts = backend.NewScratch[float32](n, queries*mostChunks*(p.y.size+2))
	d.weights, d.spans = backend.NewWorkerScratch[float32](n, d.queries*d.chunkKeys), backend.NewWorkerScratch[int](n, intsPerSpan*d.queries)
	if p.Appends {
		n.AnyLength(inPastKey, 0)
		n.AnyLength(inPastValue, 0)
		n.AnyLength(inMask, n.In[inMask].Rank()-1)
	}
	keyTime := float64(d.heads*(p.q.size+p.y.size)) * (0.2 + 0.05*float64(p.group*p.q.length))
	survey := func(f *backend.Frame, worker, lo, hi int) {
		now := d.now(f)
		now.mask.surveyRows(f, worker, lo, hi)
	}
	attend := func(f *backend.Frame, worker, lo, hi int) {
		now := d.now(f)
		for task := lo; task < hi; task++ {
			now.attend(f, worker, task)
		}
	}
	combine := func(f *backend.Frame, _, lo, hi int) {
		now := d.now(f)
		now.combine(f, lo, hi)
	}
	return func(f *backend.Frame) error {
		now := d.now(f)
		f.Parallel(now.mask.rows, backend.Grain(now.mask.surveyTime()), survey)
		f.Parallel(now.tasks, backend.Grain(keyTime*float64(min(now.chunkKeys, now.keys.length()))), attend)
		if !f.Cancelled() {
			f.Parallel(queries, backend.Grain(float64(20*now.chunks)), combine)
		}
		return nil
	}
}

func (d *decode) count() {
	length := d.keys.length()
	d.chunkKeys = max(shortestChunk, min(ints.RoundUp(ints.CeilDiv(length, usualChunks), 16), longestChunk))
	d.chunks = ints.CeilDiv(length, d.chunkKeys)
	d.tasks = d.q.batches * d.keys.fresh.heads / d.heads * d.chunks
}

// now returns a copy for the length that the cache has in this run.
func (d decode) now(f *backend.Frame) decode {
	if !d.Appends {
		return d
	}
	past := f.InDims(inPastKey)[0]
	d.keys.past.length, d.values.past.length = past, past
	d.mask.keys = d.keys.length()
	if d.mask.width > 1 {
		d.mask.width = d.mask.keys
	}
	d.count()
	return d
}

// chunk is the keys of a task, from its first head on.
type chunk struct{ batch, head, index, lo, hi int }

func (d *decode) chunkOf(task int) chunk {
	head, index := task/d.chunks*d.heads, task%d.chunks
	heads := d.keys.fresh.heads
	return chunk{head / heads, head % heads, index, index * d.chunkKeys, min((index+1)*d.chunkKeys, d.keys.length())}
}

// queryOf returns the head and the place of a task's query.
func (d *decode) queryOf(c *chunk, i int) (head, query int) {
	return c.head*d.group + i/d.q.length, i % d.q.length
}

// partsOf returns those of the queries from a batch's head on, for a chunk. One query's follow another's.
func (d *decode) partsOf(f *backend.Frame, batch, head, index int) []float32 {
	row := (index*d.q.batches+batch)*d.q.heads + head
	return d.parts.Of(f)[row*d.q.length*(d.y.size+2):]
}

func (d *decode) attend(f *backend.Frame, worker, task int) {
	c, next := d.chunkOf(task), d.chunkOf(min(task+1, d.tasks-1))
	weights, spans := d.weights.Of(f, worker), d.spans.Of(f, worker)
	q, parts, partLen := backend.In[float32](f, inQ), d.partsOf(f, c.batch, c.head*d.group, c.index), d.y.size+2
	for i := range d.queries {
		head, query := d.queryOf(&c, i)
		r := d.reach(f, c.batch, head, query)
		*(*[intsPerSpan]int)(spans[i*intsPerSpan:]) = [intsPerSpan]int{max(r.lo, c.lo), min(r.hi, c.hi), d.q.start(c.batch, head, query), head/d.group - c.head}
		clear(parts[i*partLen:][:partLen])
	}
	groupSpans(spans[:d.queries*intsPerSpan])
	firstValues, _ := d.values.rows(f, c.batch, c.head, c.lo)
	d.stream(f, &d.keys, &c, spans, firstValues, func(i int, p simd.FewVectors) {
		span := spans[i*intsPerSpan:]
		p.Vectors, p.VectorStride = q[span[spanQuery]:], span[spanSpacing]
		p.Dot()
	}, weights)
	for i := range d.queries {
		parts[i*partLen+d.y.size], parts[i*partLen+d.y.size+1] = d.weigh(f, &c, i, weights[i*d.chunkKeys:], spans[i*intsPerSpan:])
	}
	nextKeys, _ := d.keys.rows(f, next.batch, next.head, next.lo)
	d.stream(f, &d.values, &c, spans, nextKeys, func(i int, p simd.FewVectors) {
		p.Vectors, p.VectorStride = parts[i*partLen:], partLen
		p.Weigh()
	}, weights)
}

// groupSpans finds the queries that one call of a micro-kernel can take.
func groupSpans(spans []int) {
	for len(spans) > 0 {
		first, count, spacing := spans, 1, 0
		for spans = spans[intsPerSpan:]; len(spans) > 0 && count < simd.MostVectors(); spans = spans[intsPerSpan:] {
			distance := spans[spanQuery] - first[spanQuery]
			sameRows := spans[spanLo] == first[spanLo] && spans[spanHi] == first[spanHi] && spans[spanHead] == first[spanHead]
			if !sameRows || distance < 0 || count > 1 && distance != count*spacing {
				break
			}
			count, spacing = count+1, distance/count
		}
		first[spanCount], first[spanSpacing] = count, spacing
	}
}

// stream gives each group of queries, a block at a time, the rows of a chunk that matter to it, and their weights. Each
// fetches its share of the next block, or after the last of what follows, so that memory is busy while they compute.
func (d *decode) stream(f *backend.Frame, from *cache, c *chunk, spans []int, follows []float32, use func(query int, p simd.FewVectors), weights []float32) {
	width := d.heads * from.fresh.size
	share := ints.CeilDiv(width, d.queries)
	for first := c.lo; first < c.hi; {
		end := from.runEnd(first, min(first+d.blockKeys, c.hi))
		rows, stride := from.rows(f, c.batch, c.head, first)
		headStride, next := from.past.headStride, follows
		if first >= from.past.length {
			headStride = from.fresh.headStride
		}
		if end < from.runEnd(first, c.hi) {
			next = rows[(end-first)*stride:]
		}
		for i := 0; i < d.queries; i += spans[i*intsPerSpan+spanCount] {
			span := spans[i*intsPerSpan:][:intsPerSpan]
			lo, hi, count := max(span[spanLo], first), min(span[spanHi], end), span[spanCount]
			if lo >= hi {
				continue
			}
			ahead := simd.Ahead(next, i*share, count*share, stride) // a part of each row
			if stride == width {                                    // the rows are one piece of memory
				ahead = simd.Ahead(next, i*share*(end-first), count*share, count*share)
			}
			use(i, simd.FewVectors{
				Count: count, RowCount: hi - lo, Size: from.fresh.size, Ahead: ahead,
				Rows: rows[(lo-first)*stride+span[spanHead]*headStride:], RowStride: stride,
				Weights: weights[i*d.chunkKeys+lo-c.lo:], WeightStride: d.chunkKeys,
			})
		}
		first = end
	}
	for head := range d.heads {
		from.extend(f, c.batch, c.head+head, c.lo, c.hi)
	}
}

// weigh turns the scores of a task's query into weights.
func (d *decode) weigh(f *backend.Frame, c *chunk, i int, scores []float32, span []int) (peak, total float32) {
	lo, hi := span[spanLo], span[spanHi]
	if lo >= hi {
		return -math.MaxFloat32, 0
	}
	scores = scores[lo-c.lo : hi-c.lo]
	simd.MulScalar(scores, scores, d.Scale)
	d.capScores(scores)
	if head, query := d.queryOf(c, i); d.mask.rows > 0 && !d.reach(f, c.batch, head, query).plain {
		d.mask.add(f, scores, c.batch, head, query, lo)
	}
	peak = max(-math.MaxFloat32, simd.ReduceMax(scores))
	return peak, simd.ExpSum(scores, scores, 1, peak)
}

func (d *decode) combine(f *backend.Frame, lo, hi int) {
	size := d.y.size
	parts, stride := d.parts.Of(f), d.q.batches*d.q.heads*d.q.length*(size+2)
	for row := lo; row < hi; row++ {
		first, end := row*(size+2), d.chunks*stride
		var highest, all float32 = -math.MaxFloat32, 0
		for at := first; at < end; at += stride {
			highest = max(highest, parts[at+size])
		}
		head := row / d.q.length % d.q.heads
		if d.hasSinks {
			highest = max(highest, d.sink(f, head))
			all = exp(d.sink(f, head) - highest)
		}
		y := d.y.row(backend.Out[float32](f, outY), row/d.q.length/d.q.heads, head, row%d.q.length)
		clear(y)
		for at := first; at < end; at += stride {
			if parts[at+size+1] == 0 {
				continue // the chunk lies outside a sliding window
			}
			weight := exp(parts[at+size] - highest)
			simd.Axpy(y, weight, parts[at:][:size])
			all += weight * parts[at+size+1]
		}
		simd.MulScalar(y, y, 1/max(all, d.leastTotal()))
		if d.clears(all) {
			clear(y)
		}
	}
}
