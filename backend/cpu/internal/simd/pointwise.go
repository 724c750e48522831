package simd

import "math"

// Abs sets y[i] to the magnitude of x[i].
func Abs(y, x []float32) { mapSpans(absRow, y, x) }

func absRowGo(y, x []float32) {
	for i, v := range x {
		y[i] = float32(math.Abs(float64(v)))
	}
}

// Neg sets y[i] to -x[i].
func Neg(y, x []float32) { mapSpans(negRow, y, x) }

func negRowGo(y, x []float32) {
	for i, v := range x {
		y[i] = -v
	}
}

// Sign sets y[i] to 1 or -1 by the sign of x[i], and keeps 0 and NaN.
func Sign(y, x []float32) { mapSpans(signRow, y, x) }

func signRowGo(y, x []float32) {
	for i, v := range x {
		switch {
		case v > 0:
			v = 1
		case v < 0:
			v = -1
		}
		y[i] = v
	}
}

// Round sets y[i] to the whole number nearest to x[i], ties to even.
func Round(y, x []float32) { mapSpans(roundRow, y, x) }

func roundRowGo(y, x []float32) {
	for i, v := range x {
		y[i] = float32(math.RoundToEven(float64(v)))
	}
}

// Floor sets y[i] to x[i] rounded down.
func Floor(y, x []float32) { mapSpans(floorRow, y, x) }

func floorRowGo(y, x []float32) {
	for i, v := range x {
		y[i] = float32(math.Floor(float64(v)))
	}
}

// Ceil sets y[i] to x[i] rounded up.
func Ceil(y, x []float32) { mapSpans(ceilRow, y, x) }

func ceilRowGo(y, x []float32) {
	for i, v := range x {
		y[i] = float32(math.Ceil(float64(v)))
	}
}

// PRelu sets y[i] to x[i], times slope[i] if it is negative.
func PRelu(y, x, slope []float32) { zipSpans(preluRow, y, x, slope) }

func preluRowGo(y, x, slope []float32) {
	for i, v := range x {
		if v < 0 {
			v *= slope[i]
		}
		y[i] = v
	}
}

// Select sets y[i] to b[i] if condition[i] is 0, and otherwise to a[i]. It moves bits, so it serves any 4-byte type.
func Select(y []float32, condition []uint8, a, b []float32) {
	whole := wholeVectors(len(condition))
	for lo, hi := range spans(whole) {
		selectWhole(y[lo:hi], condition[lo:hi], a[lo:hi], b[lo:hi])
	}
	selectWholeGo(y[whole:], condition[whole:], a[whole:], b[whole:])
}

func selectWholeGo(y []float32, condition []uint8, a, b []float32) {
	for i, met := range condition {
		if met != 0 {
			y[i] = a[i]
		} else {
			y[i] = b[i]
		}
	}
}

// Equal sets y[i] to a[i] == b[i].
func Equal(y []bool, a, b []float32) {
	whole := wholeVectors(len(a))
	zipSpans(equalWhole, y, a[:whole], b)
	equalWholeGo(y[whole:], a[whole:], b[whole:])
}

func equalWholeGo(y []bool, a, b []float32) {
	for i := range a {
		y[i] = a[i] == b[i]
	}
}

// Less sets y[i] to a[i] < b[i].
func Less(y []bool, a, b []float32) {
	whole := wholeVectors(len(a))
	zipSpans(lessWhole, y, a[:whole], b)
	lessWholeGo(y[whole:], a[whole:], b[whole:])
}

func lessWholeGo(y []bool, a, b []float32) {
	for i := range a {
		y[i] = a[i] < b[i]
	}
}

// LessOrEqual sets y[i] to a[i] <= b[i].
func LessOrEqual(y []bool, a, b []float32) {
	whole := wholeVectors(len(a))
	zipSpans(lessOrEqualWhole, y, a[:whole], b)
	lessOrEqualWholeGo(y[whole:], a[whole:], b[whole:])
}

func lessOrEqualWholeGo(y []bool, a, b []float32) {
	for i := range a {
		y[i] = a[i] <= b[i]
	}
}

// And sets y[i] to a[i] && b[i].
func And(y, a, b []bool) {
	whole := wholeByteVectors(len(a))
	zipSpans(andWhole, y, a[:whole], b)
	andWholeGo(y[whole:], a[whole:], b[whole:])
}

func andWholeGo(y, a, b []bool) {
	for i, left := range a {
		right := b[i]
		y[i] = left && right
	}
}

// Or sets y[i] to a[i] || b[i].
func Or(y, a, b []bool) {
	whole := wholeByteVectors(len(a))
	zipSpans(orWhole, y, a[:whole], b)
	orWholeGo(y[whole:], a[whole:], b[whole:])
}

func orWholeGo(y, a, b []bool) {
	for i, left := range a {
		right := b[i]
		y[i] = left || right
	}
}

// Xor sets y[i] to a[i] != b[i].
func Xor(y, a, b []bool) {
	whole := wholeByteVectors(len(a))
	zipSpans(xorWhole, y, a[:whole], b)
	xorWholeGo(y[whole:], a[whole:], b[whole:])
}

func xorWholeGo(y, a, b []bool) {
	for i, left := range a {
		right := b[i]
		y[i] = left != right
	}
}

// Not sets y[i] to !x[i].
func Not(y, x []bool) {
	whole := wholeByteVectors(len(x))
	mapSpans(notWhole, y, x[:whole])
	notWholeGo(y[whole:], x[whole:])
}

func notWholeGo(y, x []bool) {
	for i, v := range x {
		y[i] = !v
	}
}
