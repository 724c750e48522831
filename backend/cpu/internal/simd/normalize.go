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

// LayerNorm sets y[i] to (x[i]-mean)*invStd*scale[i] + bias[i], where invStd is
// 1/sqrt(variance+epsilon). The bias may be nil.
func LayerNorm(y, x, scale, bias []float32, epsilon float32) (mean, invStd float32) {
	n := float32(len(x))
	mean = Sum(x) / n
	// Subtract the mean first: E[x²] - E[x]² cancels to nothing when the mean is large.
	invStd = inverseRoot(SumSquaresAbout(x, mean)/n + epsilon)
	Normalize(y, x, scale, bias, mean, invStd)
	return mean, invStd
}

// AddLayerNorm is [LayerNorm] of x + residual.
func AddLayerNorm(y, x, residual, scale, bias []float32, epsilon float32) (mean, invStd float32) {
	Add(y, x, residual)
	return LayerNorm(y, y[:len(x)], scale, bias, epsilon)
}

// RMSNorm sets y[i] to x[i]*invRMS*scale[i], where invRMS is 1/sqrt(mean(x²)+epsilon).
func RMSNorm(y, x, scale []float32, epsilon float32) (invRMS float32) {
	invRMS = inverseRoot(SumSquares(x)/float32(len(x)) + epsilon)
	Normalize(y, x, scale, nil, 0, invRMS)
	return invRMS
}

func inverseRoot(x float32) float32 { return float32(1 / math.Sqrt(float64(x))) }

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
