package attention

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// On a unit, tiles and blocks are larger, since each product converts both its operands.
const unitTileWidth, unitBlockKeys = 256, 128

// unitFor returns the unit if both products of a block suit it.
func unitFor(unit *gemm.Unit, q layout, keys int) *gemm.Unit {
	if unit != nil && unit.Dots != 0 && q.size%2 != 0 {
		return nil
	}
	keys, width := min(keys, unitBlockKeys), min(q.length, unitTileWidth)
	return unit.For(keys, q.size, width).For(q.size, keys, width)
}

// multiplyOnUnit is [simd.ColumnProduct.Run] for an A of which one stride is 1.
func (t *tiled) multiplyOnUnit(f *backend.Frame, worker int, c *simd.ColumnProduct) {
	p := gemm.Product[float32]{
		M: c.Rows, A: gemm.Rows[float32]{Data: c.A, Stride: c.RowStride}, C: c.C, CStride: c.Width,
		Accumulate: c.Keep != nil, Room: t.room.Of(f, worker),
	}
	if c.DepthStride != 1 {
		p.A = gemm.Rows[float32]{Data: t.transposed.Of(f, worker), Stride: c.Depth}
		simd.Transpose(p.A.Data, c.Depth, c.A, c.DepthStride, c.Depth, c.Rows)
	}
	if p.Accumulate {
		simd.ScaleChannels(c.C, c.C[:c.Rows*c.Width], c.Keep)
	}
	p.B, _ = gemm.InPlace(c.B, c.Depth, c.Width, c.Width) // its rows are whole vectors
	p.B = p.B.On(t.unit)
	p.Run()
}
