package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

// WithPairs returns a matrix that has been filled, with a second copy for
// [simd.GemmPairs] if it is narrow enough to gain from that. It must not change afterwards.
func (b Packed[T]) WithPairs() Packed[T] {
	const deepest = 1 << 14
	vectors := simd.PairVectors(b.N)
	if sizeOf[T]() != 4 || b.format != 0 || vectors == 0 || b.K%2 != 0 || b.K < 8 || b.K > deepest {
		return b
	}
	width := vectors * lanes[T]()
	b.pairs = simd.Aligned[T](b.K / 2 * width)
	for n := range b.N {
		place := simd.PairPlace(n, vectors)
		for k := range b.K {
			b.pairs[k/2*width+place+k%2] = b.data[k*b.rowStride+n]
		}
	}
	return b
}

// ExtraBytes returns what b keeps beside the memory that it was packed in: itself, and the copy from [Packed.WithPairs].
func (b Packed[T]) ExtraBytes() int { return int(unsafe.Sizeof(b)) + len(b.pairs)*sizeOf[T]() }

// runPairs computes rows that have been checked, and reports whether it could.
func (p *Product[T]) runPairs(rowLo, rowHi int) bool {
	g := simd.GemmArgs{B: unsafe.Pointer(&p.B.pairs[0]), Cols: p.B.N, CStride: 4 * p.CStride, ResidualStride: 4 * p.ResidualStride}
	g.Taps, g.Depth = p.A.split(p.B.K)
	if g.Depth%2 != 0 || p.A.Table.taps > 0 || p.Accumulate {
		return false
	}
	if p.Bias != nil {
		g.Bias = unsafe.Pointer(&p.Bias[0])
	}
	if p.Activation.Kind == operator.ActClamp {
		g.Clamp, g.Lo, g.Hi = 1, p.Activation.Alpha, p.Activation.Beta
	}
	if len(p.Ahead) > 0 {
		p.prefetchAhead(&g, p.B.K)
	}
	for row, step := rowLo, ints.RoundUp(maxCallWork/(2*p.B.K), 8); row < rowHi; row += step {
		c := p.C[row*p.CStride:]
		g.Rows, g.C = min(step, rowHi-row), unsafe.Pointer(&c[0])
		p.A.locate(&g, row, 0, 0)
		if p.Residual != nil {
			g.Residual = unsafe.Pointer(&p.Residual[row*p.ResidualStride])
		}
		simd.GemmPairs(&g)
		if g.Clamp == 0 {
			p.activate(c, g.Rows, g.Cols)
		}
	}
	return true
}
