package gemm

import (
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// Rows is the left operand of a product, read where it lies.
//
// With only Data and Stride, row r is the K elements at Data[r*Stride]. Rows may
// overlap. For convolution a row is gathered from several taps, each a run of
// K/taps elements, in one of two ways:
//
//   - with Taps, run t of row r is at Data[r*Stride+Taps[t]];
//   - with Table, it is where the table says, and Stride is unused.
type Rows[T simd.Float] struct {
	Data   []T
	Stride int
	Taps   []int32
	Table  Table
	Zero   []T // at least K/taps zeros, read wherever Table says Padding
}

// Padding stands for a run of zeros in a [Table].
const Padding = -1

// Table says where each tap of each row starts. The zero value is no table.
type Table struct {
	offsets []int32
	taps    int
	largest int
}

// NewTable returns the table in which run t of row r starts at element
// offsets[r*taps+t] of the data, or is [Padding]. It keeps offsets, which must
// not change while the table is in use, and does not allocate.
func NewTable(offsets []int32, taps int) Table {
	largest := int32(Padding)
	for _, offset := range offsets {
		largest = max(largest, offset)
	}
	return Table{offsets: offsets, taps: taps, largest: int(largest)}
}

// split returns the number of taps in a row of k elements, and the length of each.
func (a *Rows[T]) split(k int) (taps, depth int) {
	taps = a.Table.taps
	if taps == 0 {
		taps = len(a.Taps)
	}
	if taps <= 1 {
		return 1, k
	}
	return taps, k / taps
}

// holds reports whether the first m rows of k elements lie inside the data.
func (a *Rows[T]) holds(m, k int) bool {
	taps, depth := a.split(k)
	switch {
	case k == 0:
		return true
	case taps*depth != k || a.Stride < 0:
		return false
	case a.Table.taps > 0:
		return len(a.Table.offsets) >= m*taps && len(a.Zero) >= depth &&
			(a.Table.largest < 0 || a.Table.largest+depth <= len(a.Data))
	case len(a.Taps) > 0:
		return slices.Min(a.Taps) >= 0 && (m-1)*a.Stride+int(slices.Max(a.Taps))+depth <= len(a.Data)
	}
	return (m-1)*a.Stride+k <= len(a.Data)
}

// locate points g at the given row and tap, offset elements into each run.
func (a *Rows[T]) locate(g *simd.GemmArgs, row, tap, offset int) {
	if t := &a.Table; t.taps > 0 {
		g.Table, g.TableStride = &t.offsets[row*t.taps+tap], 4*t.taps
		g.Zero = unsafe.Pointer(unsafe.SliceData(a.Zero))
		if t.largest >= 0 {
			g.A = unsafe.Pointer(&a.Data[offset])
		}
		return
	}
	if len(a.Taps) > 0 {
		g.TapOffsets = &a.Taps[tap]
	}
	g.A, g.AStride = unsafe.Pointer(&a.Data[row*a.Stride+offset]), a.Stride*sizeOf[T]()
}

// isPlain reports whether each row is one run, found by the stride alone.
func (a *Rows[T]) isPlain() bool { return a.Table.taps == 0 && len(a.Taps) == 0 }

// copyRow fills dst from element first on of a row of k elements.
func (a *Rows[T]) copyRow(dst []T, row, first, k int) {
	_, depth := a.split(k)
	for tap, offset := first/depth, first%depth; len(dst) > 0; tap, offset = tap+1, 0 {
		dst = dst[copy(dst, a.tap(row, tap)[offset:depth]):]
	}
}

// tap returns the data from the start of a run on.
func (a *Rows[T]) tap(row, tap int) []T {
	switch t := &a.Table; {
	case t.taps > 0 && t.offsets[row*t.taps+tap] == Padding:
		return a.Zero
	case t.taps > 0:
		return a.Data[t.offsets[row*t.taps+tap]:]
	case len(a.Taps) > 0:
		return a.Data[row*a.Stride+int(a.Taps[tap]):]
	}
	return a.Data[row*a.Stride:]
}
