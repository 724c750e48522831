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
		rows: func(y, x []T, size int) { foldRows(kind, y, x, size) },
		columns: func(y, x []T, rows, stride int) {
			for c := range y {
				y[c] = foldLine(kind, x[c:], rows, stride)
			}
		},
		cost: 1.5,
	}
}

func foldRows[T tensor.Number](kind foldKind, y, x []T, size int) {
	for r := range y {
		y[r] = foldLine(kind, x[r*size:], size, 1)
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
	foldSum:       vectorFold(foldSum, simd.Sum, simd.SumColumns),
	foldSquares:   vectorFold(foldSquares, simd.SumSquares, simd.SumSquaresColumns),
	foldMax:       vectorFold(foldMax, simd.ReduceMax, simd.MaxColumns),
	foldMin:       vectorFold(foldMin, simd.ReduceMin, simd.MinColumns),
	foldLogSumExp: {logSumExpRows, logSumExpColumns, 1},
}

// shortRow is the length below which rows are transposed, so that a vector holds an element from each of many.
const shortRow = 16

func vectorFold(kind foldKind, row func([]float32) float32, columns func(y, x []float32, rows, stride int)) fold[float32] {
	rows := func(y, x []float32, size int) {
		if size < shortRow/2 {
			foldRows(kind, y, x, size)
			return
		}
		for r := range y {
			y[r] = row(x[r*size:][:size])
		}
	}
	return fold[float32]{rows, columns, 0.15}
}

func logSumExpRows(y, x []float32, size int) {
	for r := range y {
		row := x[r*size:][:size]
		if y[r] = simd.ReduceMax(row); !math.IsInf(float64(y[r]), 0) {
			y[r] += logSumAbout(row, y[r])
		}
	}
}

// logSumAbout returns the logarithm of the sum of e**(x[i]-peak).
func logSumAbout(x []float32, peak float32) float32 {
	var room [256]float32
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
