package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

const (
	// maxWideningRows is the most rows for which it is faster to widen weights in
	// registers, once for each tile, than once into a buffer. AMD's AVX-512 cores widen beside their multipliers, and have no such limit.
	maxWideningRows = 12
	// widenedLen is the size of that buffer, which fits the first cache.
	widenedLen = 128 * 64
)

// PackedHalfIn is [PackedIn] for a matrix that is stored in 16 bits and multiplied
// in float32. The memory starts as zeros, and is filled by [Packed.PackHalfPanels].
func PackedHalfIn(memory []uint16, format simd.Half, k, n int) Packed[float32] {
	width := PanelWidth[float32](n)
	return Packed[float32]{K: k, N: n, format: format, halves: memory[:k*ints.RoundUp(n, width)], width: width, rowStride: width, panelStride: k * width}
}

// PackHalfPanels is [Packed.PackPanels] for a matrix from [PackedHalfIn], whose format src has.
func (b Packed[T]) PackHalfPanels(src []uint16, kStride, nStride, lo, hi int) {
	if b.K == 0 {
		return
	}
	for p := dealWhole(&b, b.halves, src, kStride, nStride, lo, hi); p < hi; p++ {
		gather(b.halves[p*b.panelStride:], b.rowStride, src[p*b.width*nStride:], kStride, nStride, b.K, min(b.width, b.N-p*b.width))
	}
}

// PackRoundedPanels is [Packed.PackPanels] for a matrix from [PackedHalfIn] in bfloat16, to which it rounds src.
func (b Packed[T]) PackRoundedPanels(src []float32, kStride, nStride, lo, hi int) {
	const depth = 16 // rows of src that are read side by side
	buffer := simd.Aligned[float32](depth * b.width)
	pack := func(panel, k int) {
		part := Packed[float32]{K: min(depth, b.K-k), N: min(b.width, b.N-panel*b.width), data: buffer, width: b.width, rowStride: b.width}
		if part.N < b.width {
			clear(buffer)
		}
		part.Pack(src[k*kStride+panel*b.width*nStride:], kStride, nStride)
		simd.ToBFloat16(b.halves[panel*b.panelStride+k*b.width:], buffer[:part.K*b.width])
	}
	down := ints.CeilDiv(b.K, depth)
	for i := range down * (hi - lo) {
		if nStride == 1 {
			pack(lo+i%(hi-lo), i/(hi-lo)*depth)
		} else {
			pack(lo+i/down, i%down*depth)
		}
	}
}

// runWidened is apart from run so that only those who need the buffer clear it.
//
//go:noinline
func (p *Product[T]) runWidened(rowLo, rowHi, panelLo, panelHi int) {
	var buffer [widenedLen + simd.CacheLine/4]float32
	skip := -uintptr(unsafe.Pointer(&buffer)) % simd.CacheLine / 4
	p.run(rowLo, rowHi, panelLo, panelHi, buffer[skip:])
}

// widensInRegisters reports whether a panel of so many columns has a kernel that reads 16-bit weights.
func widensInRegisters[T simd.Float](cols int) bool { return cols > (simd.GemmVectors()-1)*lanes[T]() }

// onWidened returns g pointed at the copy of its slab. It takes no pointer, which would make the copy escape.
func onWidened(g simd.GemmArgs) simd.GemmArgs {
	g.B, g.BStride, g.BFormat, g.Widened = unsafe.Pointer(g.Widened), 2*g.BStride, 0, nil
	return g
}
