package simd

import (
	"iter"
	"math"
)

// The functions in this file take x as rows of size elements, and a list with a
// number for each row. One call for many short rows lets the processor overlap them.

// longRow is the length beyond which a row keeps the processor busy by itself.
const longRow = 512

// rowRuns cuts rows into runs of at most maxSpan elements, or of one row.
func rowRuns(rows, size int) iter.Seq2[int, int] {
	return func(yield func(lo, hi int) bool) {
		step := rows
		if rows*size > maxSpan { // which spares most calls a division
			step = max(maxSpan/size, 1)
		}
		for lo := 0; lo < rows; lo += step {
			if !yield(lo, min(lo+step, rows)) {
				return
			}
		}
	}
}

// SumEachRow sets y[r] to the sum of row r.
func SumEachRow(y, x []float32, size int) {
	if size > longRow {
		sumEachRowGo(y, x, size)
		return
	}
	for lo, hi := range rowRuns(len(y), size) {
		sumEachRow(y[lo:hi], x[lo*size:hi*size], size)
	}
}

func sumEachRowGo(y, x []float32, size int) {
	for r := range y {
		y[r] = Sum(x[r*size:][:size])
	}
}

// MaxEachRow sets y[r] to the [ReduceMax] of row r.
func MaxEachRow(y, x []float32, size int) {
	if size > longRow {
		maxEachRowGo(y, x, size)
		return
	}
	for lo, hi := range rowRuns(len(y), size) {
		maxEachRow(y[lo:hi], x[lo*size:hi*size], size)
	}
}

func maxEachRowGo(y, x []float32, size int) {
	for r := range y {
		y[r] = ReduceMax(x[r*size:][:size])
	}
}

// MinEachRow sets y[r] to the [ReduceMin] of row r.
func MinEachRow(y, x []float32, size int) {
	if size > longRow {
		minEachRowGo(y, x, size)
		return
	}
	for lo, hi := range rowRuns(len(y), size) {
		minEachRow(y[lo:hi], x[lo*size:hi*size], size)
	}
}

func minEachRowGo(y, x []float32, size int) {
	for r := range y {
		y[r] = ReduceMin(x[r*size:][:size])
	}
}

// PeakEachRow is a quicker [MaxEachRow] that, for a row with NaN, gives any number.
func PeakEachRow(y, x []float32, size int) {
	if size > longRow {
		maxEachRowGo(y, x, size)
		return
	}
	for lo, hi := range rowRuns(len(y), size) {
		peakEachRow(y[lo:hi], x[lo*size:hi*size], size)
	}
}

func peakEachRowGo(y, x []float32, size int) { maxEachRowGo(y, x, size) }

// SquaresEachRow replaces centers[r] by the [SumSquaresAbout] it of row r.
func SquaresEachRow(centers, x []float32, size int) {
	if size > longRow {
		squaresEachRowGo(centers, x, size)
		return
	}
	for lo, hi := range rowRuns(len(centers), size) {
		squaresEachRow(centers[lo:hi], x[lo*size:hi*size], size)
	}
}

func squaresEachRowGo(centers, x []float32, size int) {
	for r, center := range centers {
		centers[r] = SumSquaresAbout(x[r*size:][:size], center)
	}
}

// ExpEachRow is [ExpSum], with a scale of 1, of each row. It replaces each peak by the row's sum.
func ExpEachRow(y, x, peaks []float32, size int) {
	if size > longRow {
		expEachRowGo(y, x, peaks, size)
		return
	}
	for lo, hi := range rowRuns(len(peaks), size) {
		expEachRow(y[lo*size:hi*size], x[lo*size:hi*size], peaks[lo:hi], size)
	}
}

func expEachRowGo(y, x, peaks []float32, size int) {
	for r, peak := range peaks {
		peaks[r] = ExpSum(y[r*size:][:size], x[r*size:][:size], 1, peak)
	}
}

// ScaleEachRow sets each element of row r to x*factors[r].
func ScaleEachRow(y, x, factors []float32, size int) {
	if size > longRow {
		scaleEachRowGo(y, x, factors, size)
		return
	}
	for lo, hi := range rowRuns(len(factors), size) {
		scaleEachRow(y[lo*size:hi*size], x[lo*size:hi*size], factors[lo:hi], size)
	}
}

func scaleEachRowGo(y, x, factors []float32, size int) {
	for r, factor := range factors {
		MulScalar(y[r*size:][:size], x[r*size:][:size], factor)
	}
}

// NormalizeEachRow sets each element of row r to (x-centers[r])*factors[r] + shifts[r].
func NormalizeEachRow(y, x, centers, factors, shifts []float32, size int) {
	for lo, hi := range rowRuns(len(centers), size) {
		// Only a row that is by itself is long enough to be cut.
		for from, to := range spans((hi - lo) * size) {
			from, to = lo*size+from, lo*size+to
			normalizeEachRow(y[from:to], x[from:to], centers[lo:hi], factors[lo:hi], shifts[lo:hi], min(size, to-from))
		}
	}
}

func normalizeEachRowGo(y, x, centers, factors, shifts []float32, size int) {
	for r, center := range centers {
		for i := r * size; i < (r+1)*size; i++ {
			y[i] = (x[i]-center)*factors[r] + shifts[r]
		}
	}
}

// FindEachRow replaces wanted[r] by the first or last index at which row r has it or NaN,
// or else by +Inf. Rows are not cut, so they should have a few thousand elements at most.
func FindEachRow(wanted, x []float32, size int, last bool) {
	for lo, hi := range rowRuns(len(wanted), size) {
		findEachRow(wanted[lo:hi], x[lo*size:hi*size], size, directionOf(last))
	}
}

// FindColumns is [FindEachRow] for columns, which are as for [SumColumns].
func FindColumns(wanted, x []float32, rows, stride int, last bool) {
	columnStrips(wanted, x, rows, stride, func(lo, hi int) { findColumns(wanted[lo:hi], x[lo:], rows, stride, directionOf(last)) })
}

func directionOf(last bool) float32 {
	if last {
		return -1
	}
	return 1
}

func findEachRowGo(wanted, x []float32, size int, direction float32) {
	for r := range wanted {
		findColumnsGo(wanted[r:r+1], x[r*size:], size, 1, direction)
	}
}

func findColumnsGo(wanted, x []float32, rows, stride int, direction float32) {
	for c, target := range wanted {
		wanted[c] = infinity
		for r := range rows {
			if v := x[r*stride+c]; v == target || math.IsNaN(float64(v)) {
				wanted[c] = float32(r)
				if direction > 0 {
					break
				}
			}
		}
	}
}
