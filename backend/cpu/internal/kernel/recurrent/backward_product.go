package recurrent

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/tensor"
)

// view is a matrix in some memory: element (r, c) is at offset + r*rowStride + c*colStride.
type view[T tensor.Float] struct {
	memory                       matrix.Memory[T]
	rows, cols                   int
	offset, rowStride, colStride int
}

func dense[T tensor.Float](memory matrix.Memory[T], rows, cols int) view[T] {
	return view[T]{memory: memory, rows: rows, cols: cols, rowStride: cols, colStride: 1}
}

func newView[T tensor.Float](n *backend.Node, rows, cols int) view[T] {
	return dense(backend.NewScratch[T](n, rows*cols).Of, rows, cols)
}

func (m view[T]) transposed() view[T] {
	m.rows, m.cols, m.rowStride, m.colStride = m.cols, m.rows, m.colStride, m.rowStride
	return m
}

// band returns count rows.
func (m view[T]) band(first, count int) view[T] {
	m.offset, m.rows = m.offset+first*m.rowStride, count
	return m
}

// columns returns count columns.
func (m view[T]) columns(first, count int) view[T] {
	return m.transposed().band(first, count).transposed()
}

// from returns the memory from the start of a row on.
func (m *view[T]) from(f *backend.Frame, row int) []T {
	return m.memory(f)[m.offset+row*m.rowStride:]
}

func (m *view[T]) row(f *backend.Frame, row int) []T { return m.from(f, row)[:m.cols] }

// operand is a matrix that is packed for the right side of products.
type operand[T tensor.Float] struct {
	rows, cols int
	memory     backend.Scratch[T]
	pack       backend.Step
}

func newOperand[T tensor.Float](n *backend.Node, b view[T]) *operand[T] {
	o := &operand[T]{rows: b.rows, cols: b.cols, memory: backend.NewScratch[T](n, gemm.PackedLen[T](b.rows, b.cols))}
	width := gemm.PanelWidth[T](b.cols)
	o.pack = backend.Split((b.cols+width-1)/width, 0.3*float64(b.rows*width), func(f *backend.Frame, _, lo, hi int) {
		o.packed(f).PackPanels(b.from(f, 0), b.rowStride, b.colStride, lo, hi)
	})
	return o
}

func (o *operand[T]) packed(f *backend.Frame) gemm.Packed[T] {
	return gemm.PackedIn(o.memory.Of(f), o.rows, o.cols)
}

// product returns a step that sets c, or adds to it, the product of a and b.
func product[T tensor.Float](n *backend.Node, c, a, b view[T], accumulate bool) backend.Step {
	if c.rows*c.cols == 0 || a.cols == 0 && accumulate {
		return backend.Sequential()
	}
	if a.cols == 0 {
		return backend.Split(c.rows, float64(c.cols), func(f *backend.Frame, _, lo, hi int) {
			for ; lo < hi; lo++ {
				clear(c.row(f, lo))
			}
		})
	}
	var steps []backend.Step
	if a.colStride != 1 {
		source := a.transposed()
		a = newView[T](n, a.rows, a.cols)
		steps = append(steps, transpose(a, source))
	}
	right, plan := newOperand(n, b), gemm.NewPlan[T](a.rows, b.rows, b.cols)
	cost := 0.03 * float64(a.rows) * float64(b.rows*b.cols) / float64(plan.Tasks())
	return backend.Sequential(append(steps, right.pack, backend.Split(plan.Tasks(), cost, func(f *backend.Frame, _, lo, hi int) {
		p := gemm.Product[T]{
			M: a.rows, A: gemm.Rows[T]{Data: a.from(f, 0), Stride: a.rowStride}, B: right.packed(f),
			C: c.from(f, 0), CStride: c.rowStride, Accumulate: accumulate,
		}
		for task := lo; task < hi; task++ {
			p.RunTask(&plan, task)
		}
	}))...)
}

func transpose[T tensor.Float](to, from view[T]) backend.Step {
	const bandRows = 16
	return backend.Split((to.rows+bandRows-1)/bandRows, 0.3*bandRows*float64(to.cols), func(f *backend.Frame, _, lo, hi int) {
		lo, hi = lo*bandRows, min(hi*bandRows, to.rows)
		matrix.Transpose(matrix.At(to.from(f, lo), 0, to.rowStride), matrix.At(from.from(f, 0), lo, from.rowStride), from.rows, hi-lo)
	})
}
