package reduce

import (
	"math"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/tensor"
)

// foldKind names a way to combine elements.
type foldKind uint8

const (
	foldSum foldKind = iota
	foldSquares
	foldProduct
	foldMax
	foldMin
	foldLogSumExp
)

// again returns the fold that combines this one's partial results.
func (k foldKind) again() foldKind {
	if k == foldSquares {
		return foldSum
	}
	return k
}

// fold is the loops of a foldKind. Neither is given an empty line.
type fold[T tensor.Number] struct {
	rows    func(y, x []T, size int)         // y[r] combines x[r*size:][:size]
	columns func(y, x []T, rows, stride int) // y[c] combines x[r*stride+c]
	cost    float64                          // nanoseconds for an element
}

func foldOf[T tensor.Number](kind foldKind) fold[T] {
	if tuned, ok := any(&vectorFolds[kind]).(*fold[T]); ok && tuned.rows != nil {
		return *tuned
	}
	return fold[T]{
		rows: func(y, x []T, size int) {
			for r := range y {
				y[r] = foldLine(kind, x[r*size:], size, 1)
			}
		},
		columns: func(y, x []T, rows, stride int) { foldColumns(kind, y, x, rows, stride) },
		cost:    1.5,
	}
}

func foldColumns[T tensor.Number](kind foldKind, y, x []T, rows, stride int) {
	if len(y) < 8 || kind == foldSquares || kind == foldLogSumExp {
		for c := range y {
			y[c] = foldLine(kind, x[c:], rows, stride)
		}
		return
	}
	copy(y, x)
	for r := 1; r < rows; r++ {
		foldInto(kind, y, x[r*stride:])
	}
}

// foldInto combines each of totals with the element of row below it.
func foldInto[T tensor.Number](kind foldKind, totals, row []T) {
	row = row[:len(totals)]
	if y, ok := any(totals).([]float32); ok && kind == foldSum {
		simd.Add(y, y, any(row).([]float32))
		return
	}
	switch kind {
	case foldSum:
		for c, v := range row {
			totals[c] += v
		}
	case foldProduct:
		for c, v := range row {
			totals[c] *= v
		}
	case foldMax:
		for c, v := range row {
			totals[c] = max(totals[c], v)
		}
	case foldMin:
		for c, v := range row {
			totals[c] = min(totals[c], v)
		}
	}
}

func foldLine[T tensor.Number](kind foldKind, x []T, count, stride int) T {
	total, end := x[0], count*stride
	switch kind {
	case foldSum:
		for i := stride; i < end; i += stride {
			total += x[i]
		}
	case foldSquares:
		total *= total
		for i := stride; i < end; i += stride {
			total += x[i] * x[i]
		}
	case foldProduct:
		for i := stride; i < end; i += stride {
			total *= x[i]
		}
	case foldMax:
		for i := stride; i < end; i += stride {
			total = max(total, x[i])
		}
	case foldMin:
		for i := stride; i < end; i += stride {
			total = min(total, x[i])
		}
	case foldLogSumExp:
		peak, sum := float64(foldLine(foldMax, x, count, stride)), 0.0
		if math.IsInf(peak, 0) {
			return T(peak)
		}
		for i := 0; i < end; i += stride {
			sum += math.Exp(float64(x[i]) - peak)
		}
		total = T(peak + math.Log(sum))
	}
	return total
}

var vectorFolds = [...]fold[float32]{
	foldSum:       {simd.SumEachRow, simd.SumColumns, 0.15},
	foldSquares:   {sumSquaresEachRow, simd.SumSquaresColumns, 0.15},
	foldMax:       {simd.MaxEachRow, simd.MaxColumns, 0.15},
	foldMin:       {simd.MinEachRow, simd.MinColumns, 0.15},
	foldLogSumExp: {logSumExpRows, logSumExpColumns, 1},
}

func sumSquaresEachRow(y, x []float32, size int) {
	clear(y)
	simd.SquaresEachRow(y, x, size)
}

func logSumExpRows(y, x []float32, size int) {
	for r := range y {
		row := x[r*size:][:size]
		y[r] = simd.ReduceMax(row)
		if !math.IsInf(float64(y[r]), 0) {
			y[r] += logSumAbout(row, y[r])
		}
	}
}

// logSumAbout returns the logarithm of the sum of e**(x[i]-peak).
func logSumAbout(x []float32, peak float32) float32 {
	var room [512]float32
	var sum float64
	for lo := 0; lo < len(x); lo += len(room) {
		sum += float64(simd.ExpSum(room[:], x[lo:min(lo+len(room), len(x))], 1, peak))
	}
	return float32(math.Log(sum))
}

func logSumExpColumns(y, x []float32, rows, stride int) {
	var room [stripWidth]float32
	logSums := room[:len(y)]
	simd.MaxColumns(y, x, rows, stride)
	logSumColumnsAbout(logSums, x, y, rows, stride)
	for c, peak := range y {
		if !math.IsInf(float64(peak), 0) {
			y[c] += logSums[c]
		}
	}
}

// logSumColumnsAbout is [logSumAbout] for each column of a strip.
func logSumColumnsAbout(y, x, peaks []float32, rows, stride int) {
	var room [stripWidth]float32
	terms := room[:len(y)]
	clear(y)
	for r := range rows {
		simd.Sub(terms, x[r*stride:][:len(y)], peaks)
		simd.Exp(terms, terms)
		simd.Add(y, y, terms)
	}
	simd.Log(y, y)
}

// isNaN relies on NaN being the one value that differs from itself.
func isNaN[T tensor.Number](x T) bool { return x != x }
