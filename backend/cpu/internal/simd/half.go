package simd

import (
	"math"

	"github.com/x448/float16"
)

// wholeVectors rounds n down to a multiple of the lanes in a vector.
func wholeVectors(n int) int { return n &^ (level.Lanes() - 1) }

// FromFloat16 widens the bits of float16 values.
func FromFloat16(y []float32, x []uint16) {
	whole := wholeVectors(len(x))
	mapSpans(fromFloat16, y, x[:whole])
	fromFloat16Go(y[whole:len(x)], x[whole:])
}

func fromFloat16Go(y []float32, x []uint16) {
	for i, v := range x {
		y[i] = float16.Frombits(v).Float32()
	}
}

// ToFloat16 rounds to the bits of the nearest float16 values, ties to even.
func ToFloat16(y []uint16, x []float32) {
	whole := wholeVectors(len(x))
	mapSpans(toFloat16, y, x[:whole])
	toFloat16Go(y[whole:len(x)], x[whole:])
}

func toFloat16Go(y []uint16, x []float32) {
	for i, v := range x {
		y[i] = float16.Fromfloat32(v).Bits()
	}
}

// FromBFloat16 widens the bits of bfloat16 values.
func FromBFloat16(y []float32, x []uint16) {
	whole := wholeVectors(len(x))
	mapSpans(fromBFloat16, y, x[:whole])
	fromBFloat16Go(y[whole:len(x)], x[whole:])
}

func fromBFloat16Go(y []float32, x []uint16) {
	for i, v := range x {
		y[i] = math.Float32frombits(uint32(v) << 16)
	}
}

// ToBFloat16 rounds to the bits of the nearest bfloat16 values, ties to even.
func ToBFloat16(y []uint16, x []float32) {
	whole := wholeVectors(len(x))
	mapSpans(toBFloat16, y, x[:whole])
	toBFloat16Go(y[whole:len(x)], x[whole:])
}

func toBFloat16Go(y []uint16, x []float32) {
	const quietNaN = 0x7fc0
	for i, v := range x {
		bits := math.Float32bits(v)
		y[i] = uint16((bits + 0x7fff + bits>>16&1) >> 16)
		if math.IsNaN(float64(v)) {
			y[i] = quietNaN
		}
	}
}
