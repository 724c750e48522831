package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// Packed is the K by N right operand of a product, cut into panels of a few
// vectors' columns. Like a slice, it is a small value that refers to its memory.
type Packed[T simd.Float] struct {
	K, N        int
	data        []T
	pairs       []T // see WithPairs
	whole       int // the size of the matrix that this is a view of, or 0
	width       int // columns in each panel but the last
	rowStride   int
	panelStride int

	format simd.Half // if set, halves stands in for data
	halves []uint16
	// If interleaved, each two rows of halves are one row of words.
	interleaved bool

	unit *Unit
}

func sizeOf[T simd.Float]() int { return int(unsafe.Sizeof(T(0))) }

func lanes[T simd.Float]() int { return simd.Current().Lanes() * 4 / sizeOf[T]() }

// PanelWidth returns the number of columns in each panel of a matrix with n
// columns. It makes the panels as even as it can: 144 is 3×48, not 64+64+16.
// When n is a multiple of 64, the width divides 64.
func PanelWidth[T simd.Float](n int) int {
	vectors, widest := ints.CeilDiv(max(n, 1), lanes[T]()), simd.GemmVectors()
	if vectors > widest {
		vectors = ints.CeilDiv(vectors, ints.CeilDiv(vectors, widest))
	}
	return vectors * lanes[T]()
}

// PackedLen returns the number of elements that a packed k by n matrix takes.
func PackedLen[T simd.Float](k, n int) int { return k * ints.RoundUp(n, PanelWidth[T](n)) }

// PackedIn returns the k by n matrix that lives in memory, which holds at least
// [PackedLen] elements and is best aligned to a cache line. It writes nothing.
func PackedIn[T simd.Float](memory []T, k, n int) Packed[T] {
	width := PanelWidth[T](n)
	return Packed[T]{K: k, N: n, data: memory[:k*ints.RoundUp(n, width)], width: width, rowStride: width, panelStride: k * width}
}

// InPlace returns a row-major k by n matrix as an operand without packing it,
// which pays when it meets few rows or is small. It reports false if data ends
// before the last row's last whole vector.
func InPlace[T simd.Float](data []T, k, n, stride int) (Packed[T], bool) {
	width := PanelWidth[T](n)
	ok := k == 0 || stride >= 0 && len(data) >= (k-1)*stride+ints.RoundUp(n, lanes[T]())
	if !ok {
		return Packed[T]{}, false
	}
	return Packed[T]{K: k, N: n, data: data, width: width, rowStride: stride, panelStride: width}, true
}

// Width returns the number of columns in each panel but the last.
func (b Packed[T]) Width() int { return b.width }

// Abreast returns how many panels at a time a product of m rows is best run on.
func (b *Packed[T]) Abreast(m int) int {
	if b.format != 0 || b.K == 0 {
		return 1
	}
	return abreast[T](m, b.width)
}

func abreast[T simd.Float](m, width int) int {
	if m > 1 || sizeOf[T]() != 4 || width != simd.GemmVectors()*lanes[T]() {
		return 1
	}
	return simd.GemmAbreast()
}

// rowBytes returns the size of a row of a panel.
func (b *Packed[T]) rowBytes() int {
	if b.format != 0 {
		return 2 * b.width
	}
	return sizeOf[T]() * b.width
}

// Panels returns the number of panels.
func (b Packed[T]) Panels() int { return ints.CeilDiv(b.N, b.width) }

// Data returns the matrix's memory. Scaling it scales the matrix.
func (b Packed[T]) Data() []T { return b.data }

// Sub returns a view of rows k0 to k1 and columns n0 to n1, where n0 is a
// multiple of the panel width.
func (b Packed[T]) Sub(k0, k1, n0, n1 int) Packed[T] {
	if k0 < 0 || k0 > k1 || k1 > b.K || n0 < 0 || n0 > n1 || n1 > b.N || n0%b.width != 0 {
		panic("gemm: the view is outside the matrix or does not start at a panel")
	}
	if b.pairs != nil && k0%2 == 0 && k0 < k1 && n1-n0 == b.N {
		b.pairs = b.pairs[k0/2*simd.PairVectors(b.N)*lanes[T]():]
	} else {
		b.pairs = nil
	}
	b.whole = max(b.whole, b.K*b.N)
	b.K, b.N = k1-k0, n1-n0
	switch start := n0/b.width*b.panelStride + k0*b.rowStride; {
	case b.K == 0 || b.N == 0:
	case b.format != 0:
		b.halves = b.halves[start:]
	default:
		b.data = b.data[start:]
	}
	return b
}

// Pack fills the matrix, taking element (k, n) from src[k*kStride+n*nStride].
// It is fast when either stride is 1: a row-major K×N source has strides (N, 1),
// and an N×K one (1, K).
func (b Packed[T]) Pack(src []T, kStride, nStride int) {
	b.PackPanels(src, kStride, nStride, 0, b.Panels())
}

// PackPanels is [Packed.Pack] for panels lo to hi only, so that callers can share the work.
func (b Packed[T]) PackPanels(src []T, kStride, nStride, lo, hi int) {
	if b.K == 0 {
		return
	}
	for p := dealWhole(&b, b.data, src, kStride, nStride, lo, hi); p < hi; p++ {
		cols := min(b.width, b.N-p*b.width)
		panel, from := b.data[p*b.panelStride:], src[p*b.width*nStride:]
		if padded := ints.RoundUp(cols, lanes[T]()); padded > cols {
			// Stale bits could be subnormal numbers, which slow the multiplier.
			for k := range b.K {
				clear(panel[k*b.rowStride:][cols:padded])
			}
		}
		if kStride == 1 && nStride != 1 && sizeOf[T]() == 4 {
			simd.Transpose(simd.View[float32](panel), b.rowStride, simd.View[float32](from), nStride, cols, b.K)
		} else {
			gather(panel, b.rowStride, from, kStride, nStride, b.K, cols)
		}
	}
}

// Unpack writes the bytes of the source that [Packed.Pack] or [Packed.PackHalfPanels] read with these strides.
func (b Packed[T]) Unpack(dst []byte, kStride, nStride int) {
	held, size := simd.View[byte](b.data), sizeOf[T]()
	if b.format != 0 {
		held, size = simd.View[byte](b.halves), 2
	}
	for first := 0; first < b.N; first += b.width {
		for k := range b.K {
			row, cols := held[(first/b.width*b.panelStride+k*b.rowStride)*size:], min(b.width, b.N-first)
			step := size
			if b.interleaved {
				row, step = held[(first/b.width*b.panelStride+k&^1*b.rowStride+k&1)*size:], 2*size
			} else if nStride == 1 {
				copy(dst[(k*kStride+first)*size:][:cols*size], row)
				continue
			}
			for n := range cols {
				copy(dst[(k*kStride+(first+n)*nStride)*size:][:size], row[n*step:])
			}
		}
	}
}

// dealWhole packs the whole panels from lo to hi of a large row-major source, and returns the first that it left.
func dealWhole[T simd.Float, E any](b *Packed[T], dst, src []E, kStride, nStride, lo, hi int) int {
	const minBytes = 256 << 10 // anything smaller may be used while it is in cache
	size, end := int(unsafe.Sizeof(dst[0])), min(hi, b.N/b.width)
	if nStride != 1 || b.rowStride != b.width || b.K*b.N*size < minBytes || end <= lo {
		return lo
	}
	simd.Deal(simd.View[byte](dst[lo*b.panelStride:]), b.panelStride*size, simd.View[byte](src[lo*b.width:]), kStride*size, b.K, b.width*size, end-lo)
	return end
}

// gather copies a strided matrix into the rows of a panel.
func gather[E any](panel []E, stride int, src []E, kStride, nStride, rows, cols int) {
	for k := range rows {
		row := panel[k*stride:][:cols]
		if nStride == 1 {
			copy(row, src[k*kStride:][:cols])
			continue
		}
		for n := range row {
			row[n] = src[k*kStride+n*nStride]
		}
	}
}
