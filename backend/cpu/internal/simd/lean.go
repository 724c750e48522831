package simd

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
	ofPlanes := g.Dots == 0 && g.Depth == 1 && (g.AStride == 4 || g.AStride == 8)
	if !ofPlanes && (vectors > GemmVectors()/2 && g.Taps*g.Depth > shallow || g.AheadPart < g.AheadSpan) {
		return false
	}
	l := *g
	l.prepareLean()
	switch {
	case g.Dots != 0:
		leanDots(&l, vectors)
	case ofPlanes:
		planes(&l, vectors)
	default:
		lean(&l, vectors)
	}
	return true
}

// prepareLean puts the arguments in the one form that the lean kernels take.
func (g *GemmArgs) prepareLean() {
	if g.TapOffsets == nil {
		g.TapOffsets = &firstTap
	}
	if g.Accumulate != 0 {
		g.Accumulate, g.Residual, g.ResidualStride = 0, g.C, g.CStride
	}
	if g.AheadStep == 0 {
		// With no weights to fetch, they fetch the rows to come, if those are adjacent.
		const lead = 4096
		g.Ahead = uintptr(g.A)
		if g.Taps == 1 && g.AStride <= 8*g.Depth && g.Rows*g.AStride > lead {
			g.Ahead, g.AheadStep = g.Ahead+lead, g.AStride*32/max(g.Depth, 4)
		}
	}
}

func leanGo(g *GemmArgs, _ int)   { gemmGo[float32](g) }
func planesGo(g *GemmArgs, _ int) { gemmGo[float32](g) }
