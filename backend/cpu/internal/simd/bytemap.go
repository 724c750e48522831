package simd

// wholeByteVectors rounds n down to a multiple of the bytes in a vector.
func wholeByteVectors(n int) int { return n &^ (4*level.Lanes() - 1) }

// MaxBytes sets y[i] to max(a[i], b[i]).
func MaxBytes(y, a, b []uint8) {
	whole := wholeByteVectors(len(a))
	zipSpans(maxBytes, y, a[:whole], b)
	maxBytesGo(y[whole:len(a)], a[whole:], b[whole:len(a)])
}

func maxBytesGo(y, a, b []uint8) {
	for i, v := range a {
		y[i] = max(v, b[i])
	}
}

// ByteTable is a function from bytes to bytes.
type ByteTable struct {
	values [256]uint8
	steps  [256]uint8 // within each half, the exclusive or with the value 16 places earlier
}

// NewByteTable returns the function that takes i to values[i].
func NewByteTable(values [256]uint8) *ByteTable {
	t := &ByteTable{values, values}
	for i := range values {
		if i%128 >= 16 {
			t.steps[i] ^= values[i-16]
		}
	}
	return t
}

// Apply sets y[i] to the function of x[i].
func (t *ByteTable) Apply(y, x []uint8) {
	whole := wholeByteVectors(len(x))
	for lo, hi := range spans(whole) {
		lookUp(y[lo:hi], x[lo:hi], t)
	}
	lookUpGo(y[whole:len(x)], x[whole:], t)
}

func lookUpGo(y, x []uint8, table *ByteTable) {
	for i, v := range x {
		y[i] = table.values[v]
	}
}
