package simd

// Strided is a matrix whose row r starts at Data[r*Stride]. With a stride of 0, all its rows are one.
type Strided struct {
	Data   []float32
	Stride int
}

func (m Strided) rows(first, end, cols int) []float32 {
	return rowsAt(m.Data, m.Stride, first, end-first, cols)
}

// MulAddRows adds to each element of y the product of those of a and b, row after row.
func MulAddRows(y, a, b Strided, rows, cols int) {
	for r, end := range rowRuns(rows, cols) {
		mulAddRows(y.rows(r, end, cols), a.rows(r, end, cols), b.rows(r, end, cols), y.Stride, a.Stride, b.Stride, end-r, cols)
	}
}

func mulAddRowsGo(y, a, b []float32, yStride, aStride, bStride, rows, cols int) {
	for r := range rows {
		for c := range cols {
			y[r*yStride+c] += a[r*aStride+c] * b[r*bStride+c]
		}
	}
}

// RaiseRows raises each element of y to that of x. It keeps NaN.
func RaiseRows(y, x Strided, rows, cols int) {
	for r, end := range rowRuns(rows, cols) {
		raiseRows(y.rows(r, end, cols), x.rows(r, end, cols), y.Stride, x.Stride, end-r, cols)
	}
}

func raiseRowsGo(y, x []float32, yStride, xStride, rows, cols int) {
	for r := range rows {
		for c := range cols {
			y[r*yStride+c] = max(y[r*yStride+c], x[r*xStride+c])
		}
	}
}

// ClaimRows adds an element of prizes to y, and leaves 0 in its place, wherever x equals peaks.
func ClaimRows(y, x, peaks, prizes Strided, rows, cols int) {
	for r, end := range rowRuns(rows, cols) {
		claimRows(y.rows(r, end, cols), x.rows(r, end, cols), peaks.rows(r, end, cols), prizes.rows(r, end, cols),
			y.Stride, x.Stride, peaks.Stride, prizes.Stride, end-r, cols)
	}
}

func claimRowsGo(y, x, peaks, prizes []float32, yStride, xStride, peaksStride, prizesStride, rows, cols int) {
	for r := range rows {
		for c := range cols {
			if prize := &prizes[r*prizesStride+c]; x[r*xStride+c] == peaks[r*peaksStride+c] {
				y[r*yStride+c] += *prize
				*prize = 0
			}
		}
	}
}

// GateRows sets an element of y to 0 unless that of x is above lo and below hi.
func GateRows(y, x Strided, rows, cols int, lo, hi float32) {
	for r, end := range rowRuns(rows, cols) {
		gateRows(y.rows(r, end, cols), x.rows(r, end, cols), y.Stride, x.Stride, end-r, cols, lo, hi)
	}
}

func gateRowsGo(y, x []float32, yStride, xStride, rows, cols int, lo, hi float32) {
	for r := range rows {
		for c := range cols {
			if v := x[r*xStride+c]; !(v > lo && v < hi) {
				y[r*yStride+c] = 0
			}
		}
	}
}

// AddMoments adds to the four rows of moments each column's sums of d, d², dy and dy*d, where d is x less its pivot.
func AddMoments(moments []float32, x, dy Strided, pivots []float32, rows int) {
	cols := len(pivots)
	for r, end := range rowRuns(rows, cols) {
		addMoments(moments[:4*cols], x.rows(r, end, cols), dy.rows(r, end, cols), pivots, x.Stride, dy.Stride, end-r, cols)
	}
}

func addMomentsGo(moments, x, dy, pivots []float32, xStride, dyStride, rows, cols int) {
	for r := range rows {
		for c, pivot := range pivots {
			d, g := x[r*xStride+c]-pivot, dy[r*dyStride+c]
			moments[c] += d
			moments[cols+c] += d * d
			moments[2*cols+c] += g
			moments[3*cols+c] += g * d
		}
	}
}

// AffineRows sets y to (x-center)*factor + shift + z*weight, clamped to lo..hi.
// The four rows of terms have each column's center, factor, shift and weight.
func AffineRows(y, x, z Strided, terms []float32, rows int, lo, hi float32) {
	cols := len(terms) / 4
	for r, end := range rowRuns(rows, cols) {
		affineRows(y.rows(r, end, cols), x.rows(r, end, cols), z.rows(r, end, cols), terms, y.Stride, x.Stride, z.Stride, end-r, cols, lo, hi)
	}
}

func affineRowsGo(y, x, z, terms []float32, yStride, xStride, zStride, rows, cols int, lo, hi float32) {
	for r := range rows {
		for c := range cols {
			v := (x[r*xStride+c]-terms[c])*terms[cols+c] + terms[2*cols+c] + z[r*zStride+c]*terms[3*cols+c]
			y[r*yStride+c] = min(max(v, lo), hi)
		}
	}
}
