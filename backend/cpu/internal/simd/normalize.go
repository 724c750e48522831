package simd

import "math"

// Softmax sets y[i] to e**x[i] divided by the sum of them all. A row that holds
// NaN or +Inf, or nothing but -Inf, becomes NaN.
func Softmax(y, x []float32) {
	total := ExpSum(y, x, 1, ReduceMax(x))
	MulScalar(y, y[:len(x)], 1/total)
}

// ExpSum sets y[i] to e**((x[i]-peak)*scale) and returns their sum. No exponent
// may be positive: peak is at least the largest of x, and scale is not negative.
// Results below 2**-125 may be 0, so that no later product is slowed by them.
func ExpSum(y, x []float32, scale, peak float32) float32 {
	var total float64
	for lo, hi := range spans(len(x)) {
		total += float64(expSum(y[lo:hi], x[lo:hi], scale, peak))
	}
	return float32(total)
}

func expSumGo(y, x []float32, scale, peak float32) float32 {
	for i, v := range x {
		y[i] = float32(math.Exp(float64((v - peak) * scale)))
	}
	return sumRowGo(y)
}

// MaxNormWidth is the longest row that [LayerNorm] takes.
const MaxNormWidth = maxSpan

// LayerNorm sets each row of y to (x-mean)/sqrt(variance+epsilon)*scale + bias,
// where rows are as long as scale. The bias may be nil. Unless centered, the mean is taken to be 0.
func LayerNorm(y, x, scale, bias []float32, epsilon float32, centered bool) {
	width, centers := len(scale), 0
	if width == 0 || width > MaxNormWidth || len(x)%width != 0 || len(y) < len(x) || bias != nil && len(bias) != width {
		panic("simd: the rows of a norm do not fit")
	}
	if centered {
		centers = 1
	}
	for lo, step := 0, maxSpan/width*width; lo < len(x); lo += step {
		layerNorm(y[lo:], x[lo:min(lo+step, len(x))], scale, bias, centers, epsilon, float32(width))
	}
}

func layerNormGo(y, x, scale, bias []float32, centers int, epsilon, count float32) {
	for lo := 0; lo < len(x); lo += len(scale) {
		row, mean := x[lo:][:len(scale)], float32(0)
		if centers != 0 {
			mean = Sum(row) / count
		}
		// Subtract the mean first: E[x²] - E[x]² cancels to nothing when the mean is large.
		Normalize(y[lo:], row, scale, bias, mean, float32(1/math.Sqrt(float64(SumSquaresAbout(row, mean)/count+epsilon))))
	}
}

// Normalize sets y[i] to (x[i]-mean)*factor*scale[i] + bias[i]. The bias may be nil.
func Normalize(y, x, scale, bias []float32, mean, factor float32) {
	for lo, hi := range spans(len(x)) {
		if bias == nil {
			normalize(y[lo:hi], x[lo:hi], scale[lo:hi], mean, factor)
		} else {
			normalizeBias(y[lo:hi], x[lo:hi], scale[lo:hi], bias[lo:hi], mean, factor)
		}
	}
}

func normalizeGo(y, x, scale []float32, mean, factor float32) {
	for i, v := range x {
		y[i] = (v - mean) * factor * scale[i]
	}
}

func normalizeBiasGo(y, x, scale, bias []float32, mean, factor float32) {
	for i, v := range x {
		y[i] = (v-mean)*factor*scale[i] + bias[i]
	}
}
