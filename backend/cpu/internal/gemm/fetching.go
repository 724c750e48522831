package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// Region is the first Cols elements of as many rows as a product is deep. It is only prefetched, so it may pass the end of Data.
type Region[T simd.Float] struct {
	Data         []T
	Stride, Cols int
}

// RunFetching is [Product.Run] for plain rows, a single slab of B and nothing but Accumulate.
// Meanwhile it brings into the second cache the regions that the next product will be made from.
func (p *Product[T]) RunFetching(next [2]Region[T]) {
	size, b := sizeOf[T](), &p.B
	p.check(0, p.M, 0, b.Panels())
	// The kernel prefetches once in four rows of B, so four tiles fetch one line of each of K rows.
	// If that is too little, a call has fewer tiles and fetches from several rows at once.
	line, tiles, lines := simd.CacheLine/size, 4, 0
	for _, r := range next {
		lines += ints.CeilDiv(r.Cols, line)
	}
	tile := simd.GemmRows(b.width / lanes[T]())
	for tiles > 1 && b.Panels()*ints.CeilDiv(p.M, tiles*tile) < lines {
		tiles /= 2
	}
	g := simd.GemmArgs{AStride: p.A.Stride * size, Taps: 1, Depth: b.K, Spacing: size, BStride: b.rowStride * size, CStride: p.CStride * size}
	if p.Accumulate {
		g.Accumulate = 1
	} else {
		g.Far = 1
	}
	regions, col := next[:], 0
	for panel := range b.Panels() {
		g.B, g.Cols = unsafe.Pointer(&b.data[panel*b.panelStride]), min(b.width, b.N-panel*b.width)
		for row := 0; row < p.M; row += g.Rows {
			g.Rows = tiles * tile
			if p.M-row < g.Rows+tile {
				g.Rows = p.M - row // a few rows alone would make a poor tile
			}
			for len(regions) > 0 && col >= regions[0].Cols {
				regions, col = regions[1:], 0
			}
			g.Ahead, g.AheadSpan, g.AheadStep = uintptr(g.B), 0, 0
			if len(regions) > 0 {
				g.Ahead, g.AheadStep = uintptr(unsafe.Pointer(unsafe.SliceData(regions[0].Data)))+uintptr(col*size), regions[0].Stride*size
				g.AheadSpan, g.AheadPart = b.K*g.AheadStep, ints.CeilDiv(b.K*tiles, 4)*g.AheadStep
				col += line
			}
			g.A, g.C = unsafe.Pointer(&p.A.Data[row*p.A.Stride]), unsafe.Pointer(&p.C[row*p.CStride+panel*b.width])
			simd.Gemm[T](&g)
		}
	}
}
