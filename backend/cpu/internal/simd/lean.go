package simd

import "unsafe"

// firstTap stands in for absent tap offsets.
var firstTap int32

// runLean computes a float32 product by kernels that do less around each tile, and
// reports whether it could. They serve the shallow and narrow products of
// convolutions, and add in the same order as the others, so the choice never shows.
func runLean(g *GemmArgs, vectors int) bool {
	const leastRows, shallow = 16, 64
	if g.Rows < leastRows || g.Taps == 0 || g.Table != nil || g.Spacing != 4 || g.BSkip != 0 || g.BStride != vectors<<level.log2Bytes() ||
		g.Accumulate != 0 && g.Residual != nil || level == Portable {
		return false
	}
	planes := g.Depth == 1 && (g.AStride == 4 || g.AStride == 8)
	if !planes && (vectors > GemmVectors()/2 && g.Taps*g.Depth > shallow || g.AheadStep > 0 && g.Ahead+uintptr(g.AheadPart) < g.AheadEnd) {
		return false
	}
	l := *g
	if l.TapOffsets == nil {
		l.TapOffsets = &firstTap
	}
	if l.Accumulate != 0 {
		l.Residual, l.ResidualStride = l.C, l.CStride
	}
	l.Accumulate = 0
	if l.AheadStep == 0 && l.Taps == 1 && l.AStride <= 8*l.Depth {
		// With no weights to fetch, it fetches the rows to come.
		const lead = 4096
		l.Ahead, l.AheadStep = uintptr(unsafe.Pointer(l.A))+lead, CacheLine
	}
	switch {
	case planes && vectors == 1:
		planes1(&l)
	case planes && vectors == 2:
		planes2(&l)
	case planes && vectors == 3:
		planes3(&l)
	case planes:
		planes4(&l)
	case vectors == 1:
		lean1(&l)
	case vectors == 2:
		lean2(&l)
	case vectors == 3:
		lean3(&l)
	default:
		lean4(&l)
	}
	return true
}

func lean1Go(g *GemmArgs)   { gemmGo[float32](g) }
func lean2Go(g *GemmArgs)   { gemmGo[float32](g) }
func lean3Go(g *GemmArgs)   { gemmGo[float32](g) }
func lean4Go(g *GemmArgs)   { gemmGo[float32](g) }
func planes1Go(g *GemmArgs) { gemmGo[float32](g) }
func planes2Go(g *GemmArgs) { gemmGo[float32](g) }
func planes3Go(g *GemmArgs) { gemmGo[float32](g) }
func planes4Go(g *GemmArgs) { gemmGo[float32](g) }
