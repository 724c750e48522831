package simd

// columnStrips cuts the columns of a matrix so that a strip has about maxSpan elements, and checks its extent.
func columnStrips(y, x []float32, rows, stride int, strip func(lo, hi int)) {
	if rows < 1 || stride < 0 {
		panic("simd: columns need a row, and a stride that is not negative")
	}
	_ = x[: (rows-1)*stride+len(y) : len(x)]
	width := max(maxSpan/rows&^63, 64)
	for lo := 0; lo < len(y); lo += width {
		strip(lo, min(lo+width, len(y)))
	}
}

// SumColumns sets y[c] to the sum of x[r*stride+c] over one or more rows.
// Rows are not cut, so they should be a few thousand at most. The two may not overlap.
func SumColumns(y, x []float32, rows, stride int) {
	columnStrips(y, x, rows, stride, func(lo, hi int) { sumColumns(y[lo:hi], x[lo:], rows, stride) })
}

func sumColumnsGo(y, x []float32, rows, stride int) {
	clear(y)
	for r := range rows {
		addRowsGo(y, y, x[r*stride:])
	}
}

// SumSquaresColumns sets y[c] to the sum of the squares, as [SumColumns] does.
func SumSquaresColumns(y, x []float32, rows, stride int) {
	columnStrips(y, x, rows, stride, func(lo, hi int) { sumSquaresColumns(y[lo:hi], x[lo:], rows, stride) })
}

func sumSquaresColumnsGo(y, x []float32, rows, stride int) {
	clear(y)
	for r := range rows {
		for c, v := range x[r*stride:][:len(y)] {
			y[c] += v * v
		}
	}
}

// MaxColumns sets y[c] to the largest, as [SumColumns] does the sum. It keeps NaN.
func MaxColumns(y, x []float32, rows, stride int) {
	columnStrips(y, x, rows, stride, func(lo, hi int) { maxColumns(y[lo:hi], x[lo:], rows, stride) })
}

func maxColumnsGo(y, x []float32, rows, stride int) {
	copy(y, x)
	for r := 1; r < rows; r++ {
		maxRowsGo(y, y, x[r*stride:])
	}
}

// MinColumns sets y[c] to the smallest, as [SumColumns] does the sum. It keeps NaN.
func MinColumns(y, x []float32, rows, stride int) {
	columnStrips(y, x, rows, stride, func(lo, hi int) { minColumns(y[lo:hi], x[lo:], rows, stride) })
}

func minColumnsGo(y, x []float32, rows, stride int) {
	copy(y, x)
	for r := 1; r < rows; r++ {
		minRowsGo(y, y, x[r*stride:])
	}
}
