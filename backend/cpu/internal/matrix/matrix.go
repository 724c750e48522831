// Package matrix holds what the heavy backward kernels share: operations on
// strided matrices of either float type, and products whose operands all change from run to run.
package matrix

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/tensor"
)

// Memory finds an operand in a run. It is nil for one that is absent.
type Memory[T backend.Elem] func(f *backend.Frame) []T

// In returns the memory of an input.
//
//go:noinline
func In[T backend.Elem](i int) Memory[T] {
	return func(f *backend.Frame) []T { return backend.In[T](f, i) }
}

// Out returns the memory of an output.
//
//go:noinline
func Out[T backend.Elem](i int) Memory[T] {
	return func(f *backend.Frame) []T { return backend.Out[T](f, i) }
}

// Given returns the memory of an input, or nil if it is absent.
func Given[T tensor.Float](n *backend.Node, i int) Memory[T] {
	if !n.In[i].Present() {
		return nil
	}
	return In[T](i)
}

// Wanted returns the memory of an output, or nil if nobody wants it.
func Wanted[T tensor.Float](n *backend.Node, i int) Memory[T] {
	if !n.Out[i].Present() {
		return nil
	}
	return Out[T](i)
}

// Of is m(f), and nil if m is.
func (m Memory[T]) Of(f *backend.Frame) []T {
	if m == nil {
		return nil
	}
	return m(f)
}

// Clear returns a step that zeroes m.
//
//go:noinline
func (m Memory[T]) Clear() backend.Step {
	return func(f *backend.Frame) error {
		clear(m(f))
		return nil
	}
}

// Rows is a matrix whose row r starts at Data[r*Stride]. With a stride of 0, all its rows are one.
type Rows[T tensor.Float] struct {
	Data   []T
	Stride int
}

// At returns the matrix that starts at an element of data. If data is nil, so is its Data.
func At[T tensor.Float](data []T, start, stride int) Rows[T] {
	if data != nil {
		data = data[start:]
	}
	return Rows[T]{data, stride}
}

// Row returns the first elements of a row.
func (m Rows[T]) Row(r, cols int) []T { return m.Data[r*m.Stride:][:cols] }

// From returns the matrix from a row and a column on.
func (m Rows[T]) From(row, col int) Rows[T] { return At(m.Data, row*m.Stride+col, m.Stride) }

func (m Rows[T]) single() simd.Strided {
	return simd.Strided{Data: floats.Singles(m.Data), Stride: m.Stride}
}

// Clear zeroes y.
func Clear[T tensor.Float](y Rows[T], rows, cols int) {
	if y.Stride == cols {
		rows, cols = 1, rows*cols
	}
	for r := range rows {
		clear(y.Row(r, cols))
	}
}

// Copy sets y to x.
func Copy[T tensor.Float](y, x Rows[T], rows, cols int) {
	if floats.IsSingle[T]() {
		simd.CopyRows(floats.Singles(y.Data), y.Stride, floats.Singles(x.Data), x.Stride, rows, cols)
		return
	}
	for r := range rows {
		copy(y.Row(r, cols), x.Row(r, cols))
	}
}

// Transpose sets y to the transpose of x, which has so many rows and columns.
func Transpose[T tensor.Float](y, x Rows[T], rows, cols int) {
	if floats.IsSingle[T]() {
		simd.Transpose(floats.Singles(y.Data), y.Stride, floats.Singles(x.Data), x.Stride, rows, cols)
		return
	}
	for r := range rows {
		for c, v := range x.Row(r, cols) {
			y.Data[c*y.Stride+r] = v
		}
	}
}

// MulAdd is [simd.MulAddRows].
func MulAdd[T tensor.Float](y, a, b Rows[T], rows, cols int) {
	if floats.IsSingle[T]() {
		simd.MulAddRows(y.single(), a.single(), b.single(), rows, cols)
		return
	}
	for r := range rows {
		for c := range cols {
			y.Data[r*y.Stride+c] += a.Data[r*a.Stride+c] * b.Data[r*b.Stride+c]
		}
	}
}

// Max is [simd.RaiseRows].
func Max[T tensor.Float](y, x Rows[T], rows, cols int) {
	if floats.IsSingle[T]() {
		simd.RaiseRows(y.single(), x.single(), rows, cols)
		return
	}
	for r := range rows {
		for c, v := range x.Row(r, cols) {
			y.Data[r*y.Stride+c] = max(y.Data[r*y.Stride+c], v)
		}
	}
}

// Claim is [simd.ClaimRows].
func Claim[T tensor.Float](y, x, peaks, prizes Rows[T], rows, cols int) {
	if floats.IsSingle[T]() {
		simd.ClaimRows(y.single(), x.single(), peaks.single(), prizes.single(), rows, cols)
		return
	}
	for r := range rows {
		for c, v := range x.Row(r, cols) {
			if prize := &prizes.Data[r*prizes.Stride+c]; v == peaks.Data[r*peaks.Stride+c] {
				y.Data[r*y.Stride+c] += *prize
				*prize = 0
			}
		}
	}
}

// SumColumns sets each element of y to the sum of a column of x, which has at least one row.
func SumColumns[T tensor.Float](y []T, x Rows[T], rows int) {
	if floats.IsSingle[T]() {
		simd.SumColumns(floats.Singles(y), floats.Singles(x.Data), rows, x.Stride)
		return
	}
	clear(y)
	for r := range rows {
		floats.Add(y, y, x.Row(r, len(y)))
	}
}
