package matrix

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/tensor"
)

// Outer is the gradient of a layer's weight: for each group, the M by N sum
// over Depth samples of the outer product of a row of A with one of B.
type Outer[T tensor.Float] struct {
	Groups, M, N, Depth int

	A      Memory[T] // Depth rows of Groups*M
	B      Gather[T]
	Result Memory[T] // Groups*M rows of N

	SumsOfA Memory[T] // if set, it gets the sum of A's rows, while they are in cache
}

// Gather writes a window of a group's B. It returns what it will read for as many rows after those, if it knows.
type Gather[T tensor.Float] func(f *backend.Frame, to Rows[T], group int, at Window) gemm.Region[T]

// Window is a part of a matrix.
type Window struct{ Row, Rows, Col, Cols int }

// Plain returns the [Gather] of a matrix that lies in memory, with a row of n columns for each group in turn.
func Plain[T tensor.Float](b Memory[T], groups, n int) Gather[T] {
	return func(f *backend.Frame, to Rows[T], group int, at Window) gemm.Region[T] {
		from := At(b(f), group*n, groups*n).From(at.Row, at.Col)
		Copy(to, from, at.Rows, at.Cols)
		return from.After(at.Rows, at.Cols)
	}
}

// After returns the region that follows so many rows, which is empty if they are the last.
func (m Rows[T]) After(rows, cols int) gemm.Region[T] {
	if rows*m.Stride >= len(m.Data) {
		return gemm.Region[T]{}
	}
	return gemm.Region[T]{Data: m.Data[rows*m.Stride:], Stride: m.Stride, Cols: cols}
}

const (
	// A block of the result stays in the second cache, with chunkDepth samples of A and B and the next so many.
	maxWidth, maxHeight, maxArea, chunkDepth = 256, 384, 384 * 192, 128
	minSide                                  = 64
	// leftStride is an odd number of lines, which spreads rows over all the sets of the first cache.
	leftStride = chunkDepth + simd.CacheLine/4
	// The samples are cut into parts, each at least minPartDepth, until there are so many tasks.
	// That decides the order of additions, so it does not depend on the threads.
	enoughTasks, minPartDepth = 8, 4 * chunkDepth
)

type outer[T tensor.Float] struct {
	Outer[T]
	height, width int // of a block
	parts         int
	left, right   backend.WorkerScratch[T]
	rightStride   int
	partials      backend.Scratch[T] // the results of the parts after the first
	sums          backend.Scratch[T] // each part's SumsOfA
	chunkSums     backend.WorkerScratch[T]
}

// Bind returns the step that writes the result.
func (o Outer[T]) Bind(n *backend.Node) backend.Step {
	size := o.Groups * o.M * o.N
	if size == 0 || o.Depth == 0 {
		return backend.Sequential(o.Result.Clear(), BindColumnSums(n, o.SumsOfA, o.A, o.Depth, o.Groups*o.M))
	}
	const line = simd.CacheLine / 4
	p := &outer[T]{Outer: o, width: evenSide(o.N, minSide, maxWidth)}
	p.height = evenSide(o.M, 6, min(maxHeight, maxArea/p.width))
	for p.parts = 1; p.blocks()*p.parts < enoughTasks && o.Depth >= 2*p.parts*minPartDepth; {
		p.parts *= 2
	}
	// Smaller blocks give more threads work, and add in the same order.
	for p.blocks()*p.parts < 2*(n.Threads()-1) && max(p.height, p.width) > minSide {
		if p.height >= p.width {
			p.height = ints.RoundUp(ints.CeilDiv(p.height, 2), 6)
		} else {
			p.width = ints.RoundUp(p.width/2, minSide)
		}
	}
	p.rightStride = (ints.CeilDiv(p.width, line) | 1) * line
	depth := min(o.Depth, chunkDepth)
	p.left, p.right = backend.NewWorkerScratch[T](n, p.height*leftStride), backend.NewWorkerScratch[T](n, depth*p.rightStride)
	p.partials = backend.NewScratch[T](n, (p.parts-1)*size)
	multiply := backend.Split(p.blocks()*p.parts, float64(p.height*p.width)*float64(o.Depth/p.parts)/50, p.run)
	if o.SumsOfA != nil {
		p.sums, p.chunkSums = backend.NewScratch[T](n, p.parts*o.Groups*o.M), backend.NewWorkerScratch[T](n, p.height)
		multiply = backend.Sequential(multiply, BindColumnSums(n, o.SumsOfA, p.sums.Of, p.parts, o.Groups*o.M))
	}
	if p.parts == 1 {
		return multiply
	}
	return backend.Sequential(multiply, backend.Split(size, float64(p.parts)/4, func(f *backend.Frame, _, lo, hi int) {
		sums := o.Result(f)[lo:hi]
		for part := range p.parts - 1 {
			floats.Add(sums, sums, p.partials.Of(f)[part*size+lo:])
		}
	}))
}

func (p *outer[T]) blocks() int {
	return p.Groups * ints.CeilDiv(p.M, p.height) * ints.CeilDiv(p.N, p.width)
}

// evenSide returns the side of the blocks that cover a length evenly, a multiple of unit if there are several.
func evenSide(length, unit, most int) int {
	return min(ints.RoundUp(ints.CeilDiv(length, ints.CeilDiv(length, most)), unit), length)
}

func (p *outer[T]) run(f *backend.Frame, worker, lo, hi int) {
	down, across := ints.CeilDiv(p.M, p.height), ints.CeilDiv(p.N, p.width)
	for task := lo; task < hi; task++ {
		block, part := task/p.parts, task%p.parts
		group, row, col := block/across/down, block/across%down*p.height, block%across*p.width
		rows, cols, result := min(p.height, p.M-row), min(p.width, p.N-col), p.Result(f)
		if part > 0 {
			result = p.partials.Of(f)[(part-1)*len(result):]
		}
		a, right := At(p.A(f), group*p.M+row, p.Groups*p.M), Rows[T]{p.right.Of(f, worker), p.rightStride}
		if cols%simd.Current().Lanes() != 0 {
			clear(right.Data) // stale bits past the last column could be subnormal numbers
		}
		var sums []T
		if p.SumsOfA != nil && col == 0 {
			sums = p.sums.Of(f)[(part*p.Groups+group)*p.M+row:][:rows]
			clear(sums)
		}
		product := gemm.Product[T]{M: rows, C: result[(group*p.M+row)*p.N+col:], CStride: p.N}
		for first, end := part*p.Depth/p.parts, (part+1)*p.Depth/p.parts; first < end && !f.Cancelled(); first += chunkDepth {
			depth := min(chunkDepth, end-first)
			left := Rows[T]{p.left.Of(f, worker), leftStride}
			Transpose(left, a.From(first, 0), depth, rows)
			if sums != nil {
				SumColumns(p.chunkSums.Of(f, worker)[:rows], a.From(first, 0), depth)
				floats.Add(sums, sums, p.chunkSums.Of(f, worker))
			}
			nextB := p.B(f, right, group, Window{first, depth, col, cols})
			product.A = gemm.Rows[T]{Data: left.Data, Stride: left.Stride}
			product.B, _ = gemm.InPlace(right.Data, depth, cols, right.Stride)
			product.RunFetching([...]gemm.Region[T]{a.From(first, 0).After(depth, rows), nextB})
			product.Accumulate = true
		}
	}
}

// BindColumnSums returns a step that sets y, unless it is nil, to the sum of the rows of x.
func BindColumnSums[T tensor.Float](n *backend.Node, y, x Memory[T], rows, cols int) backend.Step {
	if y == nil {
		return nil
	}
	if rows == 0 || cols == 0 {
		return y.Clear()
	}
	// Each band is summed alone, a few rows at a time, which the hardware can follow and rounding favours.
	const mostBands, leastBand, atOnce = 64, 128, 16
	bands := min(ints.CeilDiv(rows, leastBand), mostBands)
	sums, pending := backend.NewScratch[T](n, bands*cols), backend.NewWorkerScratch[T](n, cols)
	sumBands := backend.Split(bands, float64(rows/bands*cols)/4, func(f *backend.Frame, worker, lo, hi int) {
		for band := lo; band < hi; band++ {
			total, part := sums.Of(f)[band*cols:][:cols], pending.Of(f, worker)
			clear(total)
			for row, end := band*rows/bands, (band+1)*rows/bands; row < end; row += atOnce {
				SumColumns(part, At(x(f), row*cols, cols), min(atOnce, end-row))
				floats.Add(total, total, part)
			}
		}
	})
	return backend.Sequential(sumBands, func(f *backend.Frame) error {
		SumColumns(y(f), Rows[T]{sums.Of(f), cols}, bands)
		return nil
	})
}

// BindTransposes returns a step that sets y to the transposes of so many matrices in x.
func BindTransposes[T tensor.Float](y, x Memory[T], count, rows, cols int) backend.Step {
	const band = 256
	bands := ints.CeilDiv(cols, band)
	return backend.Split(count*bands, 10+float64(rows*min(cols, band))/2, func(f *backend.Frame, _, lo, hi int) {
		y, x := y(f), x(f)
		for i := lo; i < hi; i++ {
			start, col := i/bands*rows*cols, i%bands*band
			Transpose(At(y, start+col*rows, rows), At(x, start+col, cols), rows, min(band, cols-col))
		}
	})
}

// BindCopy returns a step that sets so many elements of y to those of x.
func BindCopy[T tensor.Float](y, x Memory[T], count int) backend.Step {
	return backend.Split(count, 0.25, func(f *backend.Frame, _, lo, hi int) { copy(y(f)[lo:hi], x(f)[lo:hi]) })
}
