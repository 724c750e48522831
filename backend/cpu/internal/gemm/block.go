package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

const cachedDepth, streamingTiles, streamLead = 128, 12, 4096

// maxCallWork is the most multiply-adds on vectors that one assembly call does: about 70 µs.
const maxCallWork = 300_000

// slab is a run of rows of B that passes through the kernel at once: whole taps, or part of one.
type slab struct{ tap, taps, offset, depth int }

// firstSlab cuts taps of the given depth into even slabs of at most limit rows.
func firstSlab(taps, depth, limit int) slab {
	switch {
	case taps*depth <= limit:
		return slab{taps: taps, depth: depth}
	case depth <= limit:
		return slab{taps: ceilDiv(taps, ceilDiv(taps, limit/depth)), depth: depth}
	}
	return slab{taps: 1, depth: min(roundUp(ceilDiv(depth, ceilDiv(depth, limit)), 16), limit)}
}

// slabDepth returns the most rows of B in a slab. It may not depend on how rows
// are shared between tasks, since it decides the order of additions.
func (p *Product[T]) slabDepth() int {
	if p.B.format != 0 {
		return widenedLen / p.B.width &^ 15
	}
	return cachedDepth
}

// run computes a block that has been checked. Given a buffer, it widens each slab into it.
func (p *Product[T]) run(rowLo, rowHi, panelLo, panelHi int, widened []float32) {
	taps, depth := p.A.split(p.B.K)
	first := firstSlab(taps, depth, p.slabDepth())
	for panel := panelLo; panel < panelHi; panel++ {
		for s := first; s.tap < taps; s.tap += first.taps {
			s.taps = min(first.taps, taps-s.tap)
			for s.offset = 0; ; s.offset += first.depth {
				s.depth = min(first.depth, depth-s.offset)
				p.runSlab(rowLo, rowHi, panel, s, s.tap*depth+s.offset, widened)
				if s.offset+s.depth == depth {
					break
				}
			}
		}
	}
}

// runSlab multiplies rows with the slab of one panel that starts at row k of B.
func (p *Product[T]) runSlab(rowLo, rowHi, panel int, s slab, k int, widened []float32) {
	size, b, length := sizeOf[T](), &p.B, s.taps*s.depth
	col, isLast := panel*b.width, k+length == b.K
	var g simd.GemmArgs
	g.Cols, g.CStride = min(b.width, b.N-col), p.CStride*size
	if length > 0 {
		g.Taps, g.Depth = s.taps, s.depth
		p.locateSlab(&g, panel*b.panelStride+k*b.rowStride, length, rowHi-rowLo, widened != nil)
		if widened != nil {
			b.format.Widen(widened, unsafe.Slice((*uint16)(g.B), length*b.width))
			g.B, g.BStride, g.BFormat = unsafe.Pointer(&widened[0]), b.width*4, 0
		}
	}
	if k > 0 || p.Accumulate {
		g.Accumulate = 1
	}
	if k == 0 && p.Bias != nil {
		g.Bias = unsafe.Pointer(&p.Bias[col])
	}
	activates := isLast && p.Activation.Kind != simd.ActNone
	if activates && size == 4 && p.Activation.Kind == simd.ActClamp {
		activates, g.Clamp, g.Lo, g.Hi = false, 1, p.Activation.Alpha, p.Activation.Beta
	}

	step := rowHi - rowLo
	if work := (length + 8) * simd.GemmVectors(); step*work > maxCallWork {
		step = roundUp(maxCallWork/work, 24) // whole tiles, of 6 rows or 8
	}
	for row := rowLo; row < rowHi; row += step {
		c := p.C[row*p.CStride+col:]
		g.Rows, g.C = min(step, rowHi-row), unsafe.Pointer(&c[0])
		if length > 0 {
			p.A.locate(&g, row, s.tap, s.offset)
		}
		// The residual goes with the first slab, since it may be C itself.
		if k == 0 && p.Residual != nil {
			g.Residual, g.ResidualStride = unsafe.Pointer(&p.Residual[row*p.ResidualStride+col]), p.ResidualStride*size
		}
		simd.Gemm[T](&g)
		if activates {
			p.activate(c, g.Rows, g.Cols)
		}
	}
}

// locateSlab points g at the slab of length rows that starts at an element of B,
// and has it prefetch what follows while so many rows of A pass by.
func (p *Product[T]) locateSlab(g *simd.GemmArgs, start, length, rows int, widens bool) {
	b := &p.B
	if b.format == 0 {
		g.B, g.BStride = unsafe.Pointer(&b.data[start]), b.rowStride*sizeOf[T]()
	} else {
		g.B, g.BStride, g.BFormat = unsafe.Pointer(&b.halves[start]), b.rowStride*2, b.format
	}
	g.Ahead = uintptr(g.B)
	if b.rowStride == b.width {
		tiles := (rows + 5) / 6
		switch lines := (g.BStride + simd.CacheLine - 1) / simd.CacheLine; {
		case tiles == 1:
			g.Ahead, g.AheadStep, g.Streams = g.Ahead+uintptr(streamLead), g.BStride/lines, 1
		case tiles < streamingTiles && !widens:
			g.Ahead, g.AheadStep, g.Streams = g.Ahead+uintptr(length*g.BStride), ceilDiv(g.BStride, lines*tiles), 1
		default:
			g.Ahead, g.AheadStep = g.Ahead+uintptr(length*g.BStride), min(ceilDiv(4*g.BStride, tiles), simd.CacheLine)
		}
	}
}
