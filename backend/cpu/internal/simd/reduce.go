package simd

import "math"

var infinity = float32(math.Inf(1))

// Sum returns the sum of x. The order of additions depends only on len(x) and the level.
func Sum(x []float32) float32 {
	var total float64
	for lo, hi := range spans(len(x)) {
		total += float64(sumRow(x[lo:hi]))
	}
	return float32(total)
}

func sumRowGo(x []float32) float32 {
	var total float64
	for _, v := range x {
		total += float64(v)
	}
	return float32(total)
}

// Dot returns the sum of a[i]*b[i].
func Dot(a, b []float32) float32 {
	var total float64
	for lo, hi := range spans(len(a)) {
		total += float64(dot(a[lo:hi], b[lo:hi]))
	}
	return float32(total)
}

func dotGo(a, b []float32) float32 {
	var total float64
	for i := range a {
		total += float64(a[i]) * float64(b[i])
	}
	return float32(total)
}

// SumSquares returns the sum of x[i]².
func SumSquares(x []float32) float32 { return SumSquaresAbout(x, 0) }

// SumSquaresAbout returns the sum of (x[i]-center)².
func SumSquaresAbout(x []float32, center float32) float32 {
	var total float64
	for lo, hi := range spans(len(x)) {
		total += float64(sumSquares(x[lo:hi], center))
	}
	return float32(total)
}

func sumSquaresGo(x []float32, center float32) float32 {
	var total float64
	for _, v := range x {
		total += float64(v-center) * float64(v-center)
	}
	return float32(total)
}

// ReduceMax returns the largest of x: NaN if x holds one, and -Inf if x is empty.
func ReduceMax(x []float32) float32 {
	best := -infinity
	for lo, hi := range spans(len(x)) {
		best = max(best, reduceMax(x[lo:hi]))
	}
	return best
}

func reduceMaxGo(x []float32) float32 {
	best := -infinity
	for _, v := range x {
		best = max(best, v)
	}
	return best
}

// ReduceMin returns the smallest of x: NaN if x holds one, and +Inf if x is empty.
func ReduceMin(x []float32) float32 {
	best := infinity
	for lo, hi := range spans(len(x)) {
		best = min(best, reduceMin(x[lo:hi]))
	}
	return best
}

func reduceMinGo(x []float32) float32 {
	best := infinity
	for _, v := range x {
		best = min(best, v)
	}
	return best
}
