package simd

import "math"

// Sin sets y[i] to the sine of x[i], within 3 ULP.
func Sin(y, x []float32) { turnedSine(y, x, 0) }

// Cos sets y[i] to the cosine of x[i], within 3 ULP.
func Cos(y, x []float32) { turnedSine(y, x, 1) }

func turnedSine(y, x []float32, quarterTurns int) {
	const (
		maxAngle = 1 << 17 // beyond it, the assembly has too few digits of π
		block    = 2048
	)
	for lo := 0; lo < len(x); lo += block {
		part := x[lo:min(lo+block, len(x))]
		if ReduceMax(part) <= maxAngle && ReduceMin(part) >= -maxAngle {
			sine(y[lo:][:len(part)], part, quarterTurns)
		} else {
			sineGo(y[lo:][:len(part)], part, quarterTurns)
		}
	}
}

func sineGo(y, x []float32, quarterTurns int) {
	at := [...]func(float64) float64{math.Sin, math.Cos}[quarterTurns]
	for i, v := range x {
		y[i] = float32(at(float64(v)))
	}
}

// Elu sets y[i] to x[i], or to alpha*(e**x[i] - 1) if it is negative, within 4 ULP.
func Elu(y, x []float32, alpha float32) { mapSpansWith(elu, y, x, alpha) }

func eluGo(y, x []float32, alpha float32) {
	for i, v := range x {
		if v < 0 {
			v = float32(float64(alpha) * math.Expm1(float64(v)))
		}
		y[i] = v
	}
}

// Softplus sets y[i] to log(1 + e**x[i]), within 6 ULP or 2**-124.
func Softplus(y, x []float32) { mapSpans(softplus, y, x) }

func softplusGo(y, x []float32) {
	for i, v := range x {
		y[i] = float32(max(float64(v), 0) + math.Log1p(math.Exp(-math.Abs(float64(v)))))
	}
}

// Atan sets y[i] to the arctangent of x[i], within 3 ULP.
func Atan(y, x []float32) { mapSpans(atanRow, y, x) }

func atanRowGo(y, x []float32) {
	for i, v := range x {
		y[i] = float32(math.Atan(float64(v)))
	}
}

// Pow sets y[i] to x[i]**exponents[i], within 8 ULP, and exactly where that is a whole
// number or has few digits. A zero result may lose or gain a sign.
func Pow(y, x, exponents []float32) {
	const maxExponent = 1 << 16
	var room [256]float32 // y may be x or the exponents, which are read again
	for lo := 0; lo < len(x); lo += len(room) {
		hi := min(lo+len(room), len(x))
		bases, powers, results := x[lo:hi], exponents[lo:hi], room[:hi-lo]
		leastBase, leastPower := ReduceMin(bases), ReduceMin(powers)
		usual := (leastBase > 0 || leastBase == 0 && leastPower > 0) && ReduceMax(bases) < infinity
		if !usual || !(leastPower > -maxExponent && ReduceMax(powers) < maxExponent) {
			powerGo(y[lo:hi], bases, powers)
			continue
		}
		power(results, bases, powers)
		for i, result := range results {
			if nearlyRound(result) {
				powerGo(results[i:], bases[i:i+1], powers[i:])
			}
		}
		copy(y[lo:hi], results)
	}
}

// nearlyRound reports whether x is positive, and within 8 ULP of a whole number or of one with 12 significant bits.
func nearlyRound(x float32) bool {
	const slack, fractionBits, bias = 8, 23, 127
	pattern := math.Float32bits(x)
	zeros := min(max(bias+fractionBits-int(pattern>>fractionBits), 0), 12) // the last bits, which such a number lacks
	return x > 0 && (pattern+slack)&(1<<zeros-1) <= 2*slack
}

func powerGo(y, x, exponents []float32) {
	for i, v := range x {
		y[i] = float32(math.Pow(float64(v), float64(exponents[i])))
	}
}
