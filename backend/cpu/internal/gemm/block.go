package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/isa"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

const (
	// maxCallWork is the most multiply-adds on vectors that one assembly call does: about 70 µs.
	maxCallWork = 300_000
	// TileRows is the height of the kernel's tile on a full panel, and so the most rows that use each weight only once.
	TileRows = 6
	// A single tile reads a panel in several strands side by side, since one stream
	// from memory gets three quarters of what they do. The hardware follows one in each page.
	// On Zen 5 it is the other way about: one stream, fetched ahead, gets two thirds more.
	minStrands, maxStrands, pageSize = 8, 16, 4096
	// nearBytes of a result are likely to be in cache, from whatever last used that memory.
	nearBytes = 512 << 10
	// hotRows of a panel are still in the first cache when their activation follows. They are whole tiles, of 6 rows or 8.
	hotRows = 48
	// Where the second cache can feed the kernel, deep slabs load and store their sums less often. But few rows
	// wait for memory, and above all for a task's first slab, which nothing has fetched ahead.
	deepSlab, shallowSlab, fewRows = 96 << 10, 16 << 10, 32
	// minPrefetched weights are a single slab, after which there is nothing to fetch.
	minPrefetched = 8 << 10
	// maxCached weights are likely to be in cache, where fetching ahead only slows a single tile.
	maxCached = 64 << 10
)

// counting holds the tap offsets of a stranded slab.
var counting = func() (offsets [128]int32) {
	for i := range offsets {
		offsets[i] = int32(i)
	}
	return offsets
}()

// slab is the rows of B that pass through the kernel at once: whole taps, or part of one.
type slab struct {
	k                        int // its first row
	tap, taps, offset, depth int
	// If stranded, it is depth strands of taps rows each, and tap t is row t of every strand.
	stranded bool
}

// slabDepth returns the most rows of B in a slab, which then stays in a near
// cache while tiles pass by. It may not depend on how rows are shared between
// tasks, since it decides the order of additions.
func (p *Product[T]) slabDepth(widened []float32) int {
	bytes := simd.Caches().L1 * 2 / 3
	if p.AllRows > 0 && streamsFromL2() {
		bytes = deepSlab
		if p.AllRows <= fewRows {
			bytes = shallowSlab
		}
	}
	if widened != nil || p.B.format != 0 && !streamsFromL2() {
		bytes = min(bytes, widenedLen*4)
	}
	return min(bytes/(p.B.width*sizeOf[T]()), 512) &^ 15
}

func streamsFromL2() bool { return isa.StreamsFromL2() && simd.Current() == simd.AVX512 }

// run computes a block that has been checked. Given a buffer, it widens each slab into it.
func (p *Product[T]) run(rowLo, rowHi, panelLo, panelHi int, widened []float32) {
	taps, depth := p.A.split(p.B.K)
	slabTaps, slabDepth := taps, depth
	// Taps of one element are those of an image's planes, whose kernel has tiles tall enough to read B from afar.
	if taps*depth > minSlabDepth && (depth > 1 || taps > maxPlaneTaps || p.B.format != 0) {
		slabTaps, slabDepth = evenSlabs(taps, depth, p.slabDepth(widened))
	}
	abreast, strands := p.B.Abreast(p.M), 0
	if p.M <= TileRows && !p.Part && abreast == 1 && p.A.isPlain() && widened == nil && !streamsFromL2() {
		strands = min(depth*p.B.rowBytes()/pageSize, maxStrands)
	}
	at := block{rowLo: rowLo, rowHi: rowHi}
	for at.panel = panelLo; at.panel < panelHi; at.panel += at.panels {
		at.panels = 1
		if end := at.panel + abreast; end <= panelHi && end*p.B.width <= p.B.N {
			at.panels = abreast
		}
		if strands >= minStrands {
			p.runStranded(&at, strands)
			continue
		}
		for tap := 0; tap < taps; tap += slabTaps {
			for offset := 0; offset == 0 || offset < depth; offset += max(slabDepth, 1) {
				s := slab{k: tap*depth + offset, tap: tap, taps: min(slabTaps, taps-tap), offset: offset, depth: min(slabDepth, depth-offset)}
				p.runSlab(&at, &s, widened)
			}
		}
	}
}

// block is the rows and panels that pass through the kernel together.
type block struct{ rowLo, rowHi, panel, panels int }

// minSlabDepth rows fit every first cache.
const minSlabDepth = 64

// maxPlaneTaps admits a 7 by 7 kernel over four planes.
const maxPlaneTaps = 196

// evenSlabs cuts taps of the given depth into slabs of at most limit rows.
func evenSlabs(taps, depth, limit int) (slabTaps, slabDepth int) {
	switch {
	case taps*depth <= limit:
		return taps, depth
	case depth <= limit:
		return ints.CeilDiv(taps, ints.CeilDiv(taps, limit/depth)), depth
	}
	return 1, min(ints.RoundUp(ints.CeilDiv(depth, ints.CeilDiv(depth, limit)), 16), limit)
}

// runStranded computes a panel for a single tile, which uses each weight once and so waits for memory.
func (p *Product[T]) runStranded(at *block, strands int) {
	for k := 0; k < p.B.K; {
		s := slab{k: k, offset: k, taps: min((p.B.K-k)/strands, len(counting)), depth: strands, stranded: true}
		if s.taps == 0 {
			s.taps, s.depth, s.stranded = 1, p.B.K-k, false
		}
		p.runSlab(at, &s, nil)
		k += s.taps * s.depth
	}
}

// runSlab multiplies rows with a slab of B.
func (p *Product[T]) runSlab(at *block, s *slab, widened []float32) {
	rowLo, rowHi, panel := at.rowLo, at.rowHi, at.panel
	size, b, length := sizeOf[T](), &p.B, s.taps*s.depth
	col := panel * b.width
	var g simd.GemmArgs
	g.Cols, g.CStride, g.Spacing, g.Dots = min(at.panels*b.width, b.N-col), p.CStride*size, size, p.dots
	if at.panels > 1 {
		g.PanelStride = b.panelStride * size
	}
	if length > 0 {
		g.Taps, g.Depth = s.taps, s.depth
		if start := panel*b.panelStride + s.k*b.rowStride; b.format == 0 {
			g.B, g.BStride = unsafe.Pointer(&b.data[start]), b.rowStride*size
		} else {
			g.B, g.BStride, g.BFormat = unsafe.Pointer(&b.halves[start]), b.rowStride*2, b.format
		}
		g.Ahead = uintptr(g.B) // a prefetch of nothing new, where one of address 0 would walk the page tables
		switch {
		case s.stranded:
			g.TapOffsets, g.Spacing = &counting[0], s.taps*size
			g.BStride, g.BSkip = s.taps*g.BStride, (1-length)*g.BStride
		case b.rowStride == b.width && at.panels == 1 && p.fetchesAhead():
			prefetchNext(&g, length, (rowHi-rowLo+TileRows-1)/TileRows)
		}
		if widened != nil {
			g.Widened = &widened[:length*b.width][0]
			if rowHi-rowLo < TileRows || !widensInRegisters[T](g.Cols) {
				b.format.Widen(widened, unsafe.Slice((*uint16)(g.B), length*b.width))
				g = onWidened(g)
			}
		}
	}
	if s.k == 0 && p.M*g.CStride > nearBytes {
		g.Far = 1
	}
	if s.k > 0 || p.Accumulate {
		g.Accumulate = 1
	}
	if s.k == 0 && p.Bias != nil {
		g.Bias = unsafe.Pointer(&p.Bias[col])
	}
	activates := s.k+length == b.K && p.Activation.Kind != operator.ActNone
	if activates && size == 4 && p.Activation.Kind == operator.ActClamp {
		activates, g.Clamp, g.Lo, g.Hi = false, 1, p.Activation.Alpha, p.Activation.Beta
	}

	step := rowHi - rowLo
	if work := (length + 8) * simd.GemmVectors(); step*work > maxCallWork {
		step = ints.RoundUp(maxCallWork/work, 24) // whole tiles, of 6 rows or 8
	}
	if activates {
		step = min(step, hotRows)
	}
	if len(p.Ahead) > 0 && g.AheadStep == 0 && panel == 0 && s.k == 0 {
		p.prefetchAhead(&g, length)
	}
	for row := rowLo; row < rowHi; row += g.Rows {
		c := p.C[row*p.CStride+col:]
		g.Rows, g.C = min(step, rowHi-row), unsafe.Pointer(&c[0])
		if rowHi-row < step+2*TileRows {
			g.Rows = rowHi - row // a few rows alone would make a poor tile
		}
		if g.Widened != nil {
			g.Rows = TileRows // the first tile widens the slab for the others
		}
		if length > 0 {
			p.A.locate(&g, row, s.tap, s.offset)
		}
		// The residual goes with the first slab, since it may be C itself.
		if s.k == 0 && p.Residual != nil {
			g.Residual, g.ResidualStride = unsafe.Pointer(&p.Residual[row*p.ResidualStride+col]), p.ResidualStride*size
		}
		simd.Gemm[T](&g)
		if activates {
			p.activate(c, g.Rows, g.Cols)
		}
		if g.Widened != nil {
			g = onWidened(g)
		}
		g.Ahead += uintptr(g.AheadStep * (length / 4) * ints.CeilDiv(g.Rows, TileRows))
	}
}

// fetchesAhead reports whether B is large enough for its next slab to be worth fetching.
func (p *Product[T]) fetchesAhead() bool {
	own, isPart := p.B.K*p.B.N, p.B.whole > maxCached
	if p.M > TileRows {
		return own > minPrefetched || isPart
	}
	return own > maxCached || isPart && streamsFromL2()
}

// prefetchAhead has the kernel fetch what the caller wants next, evenly over a slab of length rows.
func (p *Product[T]) prefetchAhead(g *simd.GemmArgs, length int) {
	const tallTile = 8
	bytes, rounds := len(p.Ahead)*sizeOf[T](), max(length/4*p.M/tallTile, 1)
	g.Ahead, g.AheadStep = uintptr(unsafe.Pointer(&p.Ahead[0])), min(ints.CeilDiv(bytes, rounds), 2*simd.CacheLine)
}

// prefetchNext has the kernel fetch the length rows that follow its slab, evenly over so many tiles. The fewer
// they are, the more lines it takes at once: one from each of several streams, or where that is slower a run of them.
func prefetchNext(g *simd.GemmArgs, length, tiles int) {
	bytes, eachRound := length*g.BStride, ints.CeilDiv(4*g.BStride, tiles)
	g.Ahead = uintptr(g.B) + uintptr(bytes)
	if streamsFromL2() {
		g.AheadSpan, g.AheadPart, g.AheadStep = eachRound, simd.CacheLine, eachRound
		return
	}
	parts := ints.CeilDiv(eachRound, simd.CacheLine)
	g.AheadSpan, g.AheadPart, g.AheadStep = bytes, ints.CeilDiv(bytes, parts), ints.CeilDiv(eachRound, parts)
}
