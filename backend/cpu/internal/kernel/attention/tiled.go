package attention

import (
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

const (
	// maxBlockKeys keeps a block's scores in the nearest cache. It is a whole number of micro-kernel rows.
	maxBlockKeys = 72
	// maxBand is the most tiles that take turns on a block of keys, which is then fetched once for them all.
	maxBand = 6
)

// tiled is attention for many queries, which it takes in tiles a few vectors wide.
// A task takes a band of one head's tiles through all the keys. Only the queries are repacked.
type tiled struct {
	*problem
	vectors, tiles, bands int // that cover the queries of one head
	tileWidth, blockKeys  int // the most queries in a tile, and keys in a block
	memory                backend.WorkerScratch[float32]

	unit             *gemm.Unit
	room, transposed backend.WorkerScratch[float32]

	dots  *gemm.Unit // a unit that has FMA's tiles; unit is then nil
	words backend.WorkerScratch[float32]
}

// tile is the state of some queries. Its matrices have a column for each query.
type tile struct {
	worker       int
	batch, head  int
	first, count int // of the queries
	next, step   int // the start and the length of the next block of keys
	width        int // count, rounded up to whole vectors

	queries, result, scores, mask []float32
	peak, total, keep             []float32
	queryWords                    []float32 // empty unless the queries suit tiled.dots

	some reach // keys that matter to any query
	all  reach // keys that matter to every query
}

func (p *problem) bindTiled(n *backend.Node, unit *gemm.Unit) backend.Step {
	lanes := simd.Current().Lanes()
	t := &tiled{problem: p, vectors: ints.CeilDiv(p.q.length, lanes), tileWidth: simd.GemmVectors() * lanes, blockKeys: maxBlockKeys}
	switch {
	case unit == nil, unit.Dots != 0 && p.y.size%lanes != 0:
	case unit.Dots != 0:
		t.dots, t.words = unit, backend.NewWorkerScratch[float32](n, t.blockKeys*(p.q.size+p.y.size)/2)
	default:
		t.unit, t.tileWidth, t.blockKeys = unit, unitTileWidth, unitBlockKeys
		longest := max(unitBlockKeys, p.q.size, p.y.size)
		t.room, t.transposed = unit.NewRoom(n, longest, longest), backend.NewWorkerScratch[float32](n, unitBlockKeys*p.y.size)
	}
	const tasksPerThread = 6
	heads := p.q.batches * p.q.heads
	t.tiles = ints.CeilDiv(t.vectors*lanes, t.tileWidth)
	// Narrower tiles give idle threads work. The keys that matter to a tile decide how sums are rounded, as does
	// whether it suits a unit, so they must be the same for every query.
	if heads*t.tiles < n.Threads() && unit == nil && !p.Causal && p.mask.queryStride == 0 {
		t.tiles = min(ints.CeilDiv(n.Threads(), heads), t.vectors)
	}
	t.bands = ints.CeilDiv(t.tiles, maxBand)
	if n.Threads() > 1 {
		t.bands = min(max(t.bands, ints.CeilDiv(tasksPerThread*n.Threads(), heads)), t.tiles)
	}
	t.memory = backend.NewWorkerScratch[float32](n, 2*t.blockKeys*t.tileWidth+min(t.tiles, maxBand)*t.tileLen())

	const operationsPerNanosecond = 50
	operations := 2 * float64(p.q.length/t.bands) * float64(p.keys.length()) * float64(p.q.size+p.y.size)
	survey := backend.Split(p.mask.rows, p.mask.surveyTime(), p.mask.surveyRows)
	attend := backend.Split(heads*t.bands, 300+operations/operationsPerNanosecond, t.run)
	return backend.Sequential(survey, p.bindExtend(), attend)
}

func (t *tiled) run(f *backend.Frame, worker, lo, hi int) {
	var band [maxBand]tile
	for task := lo; task < hi; task++ {
		head, first := task/t.bands, task%t.bands*t.tiles/t.bands
		tiles := band[:(task%t.bands+1)*t.tiles/t.bands-first]
		for i := range tiles {
			tiles[i].worker, tiles[i].batch, tiles[i].head = worker, head/t.q.heads, head%t.q.heads
			t.start(f, &tiles[i], first+i, t.memory.Of(f, worker))
		}
		var rounded roundedBlock
		for busy := true; busy && !f.Cancelled(); {
			busy = false
			for i := range tiles {
				if s := &tiles[i]; s.next < s.some.hi {
					end := t.keys.runEnd(s.next, min(s.next+s.step, s.some.hi))
					t.block(f, s, s.next, end, &rounded)
					s.next, busy = end, true
				}
			}
		}
		for i := range tiles {
			t.finish(f, &tiles[i])
		}
	}
}

func (t *tiled) start(f *backend.Frame, s *tile, index int, memory []float32) {
	lanes := simd.Current().Lanes()
	s.first = index * t.vectors / t.tiles * lanes
	s.width = (index+1)*t.vectors/t.tiles*lanes - s.first
	s.count = min(s.width, t.q.length-s.first)

	take := func(rows int) (part []float32) {
		part, memory = memory[:rows*s.width], memory[rows*s.width:]
		return part
	}
	blockLen := t.blockKeys * t.tileWidth
	s.scores, s.mask, memory = memory[:blockLen], memory[blockLen:], memory[2*blockLen+index%maxBand*t.tileLen():]
	s.peak, s.total, s.keep, s.queries, s.result = take(1), take(1), take(1), take(t.q.size), take(t.y.size)
	copy(s.peak, lowest)
	clear(s.total)
	if s.count < s.width {
		clear(s.queries)
	}
	simd.Transpose(s.queries, s.width, t.q.from(backend.In[float32](f, inQ), s.batch, s.head, s.first), t.q.stride, s.count, t.q.size)
	simd.MulScalar(s.queries, s.queries, t.Scale)
	s.queryWords = nil
	if t.dots != nil && suitsDots(s.queries, t.q.size, s.width, s.width) {
		s.queryWords = take(t.q.size / 2)
		simd.Interleave(s.queryWords, s.queries, t.q.size, s.width, s.width)
	}

	s.some, s.all = reach{lo: t.keys.length()}, reach{hi: t.keys.length(), plain: true}
	step := 1
	if t.mask.queryStride == 0 {
		step = max(s.count-1, 1) // the first query and the last bound the others
	}
	for i := 0; i < s.count; i += step {
		r := t.reach(f, s.batch, s.head, s.first+i)
		s.some.lo, s.some.hi = min(s.some.lo, r.lo), max(s.some.hi, r.hi)
		s.all = reach{max(s.all.lo, r.lo), min(s.all.hi, r.hi), s.all.plain && r.plain}
	}
	if s.some.lo >= s.some.hi {
		s.some = reach{}
		clear(s.result)
	}
	// Even blocks spare a last one that is too short to pay for itself.
	keys, multiple := s.some.hi-s.some.lo, 6
	if t.unit != nil {
		multiple = 32
	}
	s.next, s.step = s.some.lo, ints.RoundUp(ints.CeilDiv(keys, max(ints.CeilDiv(keys, t.blockKeys), 1)), multiple)
}

// tileLen returns the memory that a tile does not share with its band.
func (t *tiled) tileLen() int { return t.tileWidth * (3 + t.q.size + t.q.size/2 + t.y.size) }

// block adds the keys from lo to hi to a tile's result.
func (t *tiled) block(f *backend.Frame, s *tile, lo, hi int, rounded *roundedBlock) {
	scores := s.scores[:(hi-lo)*s.width]
	onDots := len(s.queryWords) > 0 && rounded.load(t, f, s, lo, hi)
	keys, stride := t.keys.rows(f, s.batch, s.head/t.group, lo)
	product := simd.ColumnProduct{
		Rows: hi - lo, Depth: t.q.size, Width: s.width,
		A: keys, RowStride: stride, DepthStride: 1, B: s.queries, C: scores,
	}
	if onDots {
		rounded.scoreBy(&product, s.queryWords)
	}
	t.multiply(f, s.worker, &product)

	t.capScores(scores)
	if !s.all.plain || lo < s.all.lo || hi > s.all.hi {
		t.applyMask(f, s, scores, lo, hi)
	}
	simd.ExpColumns(scores, s.peak, s.total, s.keep)

	values, stride := t.values.rows(f, s.batch, s.head/t.group, lo)
	product = simd.ColumnProduct{
		Rows: t.y.size, Depth: hi - lo, Width: s.width,
		A: values, RowStride: 1, DepthStride: stride, B: scores, C: s.result,
	}
	if lo > s.some.lo {
		product.Keep = s.keep
	}
	if onDots {
		rounded.weighBy(&product, s.scores)
	}
	t.multiply(f, s.worker, &product)
}

func (t *tiled) multiply(f *backend.Frame, worker int, product *simd.ColumnProduct) {
	if t.unit == nil {
		product.Run()
	} else {
		t.multiplyOnUnit(f, worker, product)
	}
}

func (t *tiled) applyMask(f *backend.Frame, s *tile, scores []float32, lo, hi int) {
	if s.count < s.width && t.mask.rows > 0 {
		clear(s.mask[:len(scores)])
	}
	switch m := &t.mask; {
	case m.rows == 0:
	case m.width == 1:
		for i := range s.count {
			s.mask[i] = m.from(f, s.batch, s.head, s.first+i)[0]
		}
		for key := range hi - lo {
			row := scores[key*s.width:][:s.width]
			m.apply(row, s.mask)
		}
	default:
		simd.Transpose(s.mask, s.width, m.from(f, s.batch, s.head, s.first)[lo:], m.queryStride*m.width, s.count, hi-lo)
		m.apply(scores, s.mask)
	}
	if t.Causal {
		lastSeenByAll := t.keys.past.length + s.first
		for key := max(lo, lastSeenByAll+1); key < hi; key++ {
			copy(scores[(key-lo)*s.width:], hidden[:min(key-lastSeenByAll, s.width)])
		}
	}
}

// These rows are copied from, which is faster than filling.
var (
	hidden = slices.Repeat([]float32{minusInfinity}, unitTileWidth)
	lowest = slices.Repeat([]float32{-math.MaxFloat32}, unitTileWidth)
)

func (t *tiled) finish(f *backend.Frame, s *tile) {
	if t.hasSinks {
		for i, peak := range s.peak[:s.count] {
			s.total[i] += exp(t.sink(f, s.head) - peak) // if this overflows, the keys' weights are rightly 0
		}
	}
	simd.MaxScalar(s.total, s.total, t.leastTotal())
	simd.ScalarDiv(s.total, 1, s.total)
	if t.unit == nil {
		normalize := simd.ColumnProduct{Rows: t.y.size, Width: s.width, C: s.result, Keep: s.total}
		normalize.Run()
	} else {
		simd.ScaleChannels(s.result, s.result, s.total)
	}
	simd.Transpose(t.y.from(backend.Out[float32](f, outY), s.batch, s.head, s.first), t.y.stride, s.result, s.width, t.y.size, s.count)
	for i, factor := range s.total[:s.count] {
		if t.clears(factor) {
			clear(t.y.row(backend.Out[float32](f, outY), s.batch, s.head, s.first+i))
		}
	}
}
