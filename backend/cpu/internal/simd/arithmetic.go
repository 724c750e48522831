package simd

// Add sets y[i] to a[i] + b[i].
func Add(y, a, b []float32) { zipSpans(addRows, y, a, b) }

func addRowsGo(y, a, b []float32) {
	for i := range a {
		y[i] = a[i] + b[i]
	}
}

// AddScalar sets y[i] to x[i] + s.
func AddScalar(y, x []float32, s float32) { mapSpansWith(addScalar, y, x, s) }

func addScalarGo(y, x []float32, s float32) {
	for i := range x {
		y[i] = x[i] + s
	}
}

// Sub sets y[i] to a[i] - b[i].
func Sub(y, a, b []float32) { zipSpans(subRows, y, a, b) }

func subRowsGo(y, a, b []float32) {
	for i := range a {
		y[i] = a[i] - b[i]
	}
}

// SubScalar sets y[i] to x[i] - s.
func SubScalar(y, x []float32, s float32) { mapSpansWith(subScalar, y, x, s) }

func subScalarGo(y, x []float32, s float32) {
	for i := range x {
		y[i] = x[i] - s
	}
}

// ScalarSub sets y[i] to s - x[i].
func ScalarSub(y []float32, s float32, x []float32) { mapSpansWith(scalarSub, y, x, s) }

func scalarSubGo(y, x []float32, s float32) {
	for i := range x {
		y[i] = s - x[i]
	}
}

// Mul sets y[i] to a[i] * b[i].
func Mul(y, a, b []float32) { zipSpans(mulRows, y, a, b) }

func mulRowsGo(y, a, b []float32) {
	for i := range a {
		y[i] = a[i] * b[i]
	}
}

// MulScalar sets y[i] to x[i] * s.
func MulScalar(y, x []float32, s float32) { mapSpansWith(mulScalar, y, x, s) }

func mulScalarGo(y, x []float32, s float32) {
	for i := range x {
		y[i] = x[i] * s
	}
}

// Div sets y[i] to a[i] / b[i].
func Div(y, a, b []float32) { zipSpans(divRows, y, a, b) }

func divRowsGo(y, a, b []float32) {
	for i := range a {
		y[i] = a[i] / b[i]
	}
}

// DivScalar sets y[i] to x[i] / s.
func DivScalar(y, x []float32, s float32) { mapSpansWith(divScalar, y, x, s) }

func divScalarGo(y, x []float32, s float32) {
	for i := range x {
		y[i] = x[i] / s
	}
}

// ScalarDiv sets y[i] to s / x[i].
func ScalarDiv(y []float32, s float32, x []float32) { mapSpansWith(scalarDiv, y, x, s) }

func scalarDivGo(y, x []float32, s float32) {
	for i := range x {
		y[i] = s / x[i]
	}
}

// Min sets y[i] to min(a[i], b[i]), which is NaN if either is.
func Min(y, a, b []float32) { zipSpans(minRows, y, a, b) }

func minRowsGo(y, a, b []float32) {
	for i := range a {
		y[i] = min(a[i], b[i])
	}
}

// MinScalar sets y[i] to min(x[i], s), which is NaN if either is.
func MinScalar(y, x []float32, s float32) { mapSpansWith(minScalar, y, x, s) }

func minScalarGo(y, x []float32, s float32) {
	for i := range x {
		y[i] = min(x[i], s)
	}
}

// Max sets y[i] to max(a[i], b[i]), which is NaN if either is.
func Max(y, a, b []float32) { zipSpans(maxRows, y, a, b) }

func maxRowsGo(y, a, b []float32) {
	for i := range a {
		y[i] = max(a[i], b[i])
	}
}

// MaxScalar sets y[i] to max(x[i], s), which is NaN if either is.
func MaxScalar(y, x []float32, s float32) { mapSpansWith(maxScalar, y, x, s) }

func maxScalarGo(y, x []float32, s float32) {
	for i := range x {
		y[i] = max(x[i], s)
	}
}

// ScaleShift sets y[i] to x[i]*scale + shift.
func ScaleShift(y, x []float32, scale, shift float32) {
	for lo, hi := range spans(len(x)) {
		scaleShift(y[lo:hi], x[lo:hi], scale, shift)
	}
}

func scaleShiftGo(y, x []float32, scale, shift float32) {
	for i := range x {
		y[i] = x[i]*scale + shift
	}
}

// MulAdd sets y[i] to a[i]*b[i] + c[i].
func MulAdd(y, a, b, c []float32) {
	for lo, hi := range spans(len(a)) {
		mulAdd(y[lo:hi], a[lo:hi], b[lo:hi], c[lo:hi])
	}
}

func mulAddGo(y, a, b, c []float32) {
	for i := range a {
		y[i] = a[i]*b[i] + c[i]
	}
}

// Axpy adds a*x[i] to y[i].
func Axpy(y []float32, a float32, x []float32) { mapSpansWith(axpy, y, x, a) }

func axpyGo(y, x []float32, a float32) {
	for i := range x {
		y[i] += a * x[i]
	}
}
