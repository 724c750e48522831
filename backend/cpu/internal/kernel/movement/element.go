package movement

import (
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/tensor"
)

// element moves elements of one size within memory that is given as bytes.
// Offsets and counts are in elements. Strings have their own, since the
// garbage collector must see their pointers move.
type element interface {
	size() int
	// copy moves count neighbours.
	copy(dst []byte, to int, src []byte, from, count int)
	// fill sets count neighbours to the first element of value, or to zero if it is empty.
	fill(dst []byte, to, count int, value []byte)
	// block moves a matrix.
	block(dst []byte, to int, src []byte, from int, rows, cols axis)
	// take moves the runs of width elements at the given indices of src, which has size runs from from on.
	take(dst []byte, to int, src []byte, from int, indices []int64, size, width int)
	// put is the reverse of take, for indices that are not negative.
	put(dst, src []byte, indices []int64, width int)
}

func elementOf(dtype tensor.DType) element {
	switch size := dtype.Size(); {
	case dtype == tensor.String:
		return elements[string]{}
	case dtype == tensor.Complex64:
		return elements[complex64]{} // aligned to 4 bytes only
	case size == 1:
		return elements[uint8]{}
	case size == 2:
		return elements[uint16]{}
	case size == 4:
		return elements[uint32]{}
	case size == 8:
		return elements[uint64]{}
	}
	return elements[complex128]{}
}

// memoryOf is [tensor.Tensor.Bytes] that serves strings too.
func memoryOf(t *tensor.Tensor) []byte {
	return unsafe.Slice((*byte)(t.Pointer()), t.Len()*t.DType().Size())
}

type elements[T any] struct{}

func (elements[T]) size() int {
	var one T
	return int(unsafe.Sizeof(one))
}

func (elements[T]) copy(dst []byte, to int, src []byte, from, count int) {
	copy(simd.View[T](dst)[to:to+count], simd.View[T](src)[from:from+count])
}

func (elements[T]) fill(dst []byte, to, count int, value []byte) {
	y := simd.View[T](dst)[to : to+count]
	if len(value) == 0 {
		clear(y)
		return
	}
	broadcast.Fill(y, simd.View[T](value)[0])
}

// shortRow is the most elements for which a loop across rows beats a call for each.
const shortRow = 4

func (e elements[T]) block(dst []byte, to int, src []byte, from int, rows, cols axis) {
	y, x := simd.View[T](dst), simd.View[T](src)
	switch {
	case e.size() == 4 && moveWords(simd.View[float32](dst)[to:], simd.View[float32](src)[from:], rows, cols):
	case cols.size <= shortRow && rows.size > cols.size:
		moveEach(y, to, x, from, cols, rows)
	case cols.dst == 1 && cols.src == 1:
		for r := range rows.size {
			copy(y[to+r*rows.dst:][:cols.size], x[from+r*rows.src:][:cols.size])
		}
	case cols.dst == 1 && cols.src == 0:
		for r := range rows.size {
			broadcast.Fill(y[to+r*rows.dst:][:cols.size], x[from+r*rows.src])
		}
	default:
		moveEach(y, to, x, from, rows, cols)
	}
}

// moveWords does a move of 4-byte elements if a micro-kernel fits it, and reports whether one did.
func moveWords(y, x []float32, rows, cols axis) bool {
	const longRow = 256 // from which the runtime's copy does as well
	switch transposes := rows.src == 1 && rows.size > 1; {
	case cols.dst != 1 || cols.src < 0 || rows.src < 0 || cols.src == 1 && cols.size >= longRow:
		return false
	case cols.src == 0:
		simd.FillRows(y, rows.dst, x, rows.src, rows.size, cols.size)
	case cols.src == 1:
		simd.CopyRows(y, rows.dst, x, rows.src, rows.size, cols.size)
	case transposes && cols.size > 1 && cols.size <= 4 && rows.dst == cols.size:
		simd.Weave(y, x, cols.src, rows.size, cols.size)
	case transposes && rows.size <= 3 && cols.src == rows.size:
		simd.Unweave(y, x, rows.dst, cols.size, rows.size)
	case transposes && rows.size >= 4 && cols.size >= 8:
		simd.Transpose(y, rows.dst, x, cols.src, cols.size, rows.size)
	case cols.src == 2:
		for r := range rows.size {
			simd.Evens(y[r*rows.dst:][:cols.size], x[r*rows.src:])
		}
	default:
		return false
	}
	return true
}

func moveEach[T any](y []T, to int, x []T, from int, outer, inner axis) {
	for range outer.size {
		if inner.dst == 1 {
			row, at := y[to:][:inner.size], from
			for i := range row {
				row[i] = x[at]
				at += inner.src
			}
		} else {
			for i, d, s := inner.size, to, from; i > 0; i, d, s = i-1, d+inner.dst, s+inner.src {
				y[d] = x[s]
			}
		}
		to, from = to+outer.dst, from+outer.src
	}
}

func (elements[T]) take(dst []byte, to int, src []byte, from int, indices []int64, size, width int) {
	y, x := simd.View[T](dst)[to:], simd.View[T](src)[from:]
	if width == 1 {
		y = y[:len(indices)]
		for i, index := range indices {
			y[i] = x[fromStart(index, size)]
		}
		return
	}
	for i, index := range indices {
		copy(y[i*width:][:width], x[fromStart(index, size)*width:])
	}
}

func (elements[T]) put(dst, src []byte, indices []int64, width int) {
	y, x := simd.View[T](dst), simd.View[T](src)
	if width == 1 {
		for i, index := range indices {
			y[index] = x[i]
		}
		return
	}
	for i, index := range indices {
		copy(y[int(index)*width:][:width], x[i*width:])
	}
}
