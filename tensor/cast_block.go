package tensor

import (
	"math"
	"math/bits"
	"unsafe"
)

// castReals converts between any two real dtypes, a block at a time: integers
// widen to int64 (uint64 keeps its bits) and floats to float64, both exactly.
func castReals(to, from DType, mode CastMode, dst, src unsafe.Pointer, n int) {
	const block = 128
	var intBlock [block]int64
	var floatBlock [block]float64
	for done := 0; done < n; done += block {
		count := min(block, n-done)
		ints, floats := intBlock[:count], floatBlock[:count]
		x, y := unsafe.Add(src, done*from.Size()), unsafe.Add(dst, done*to.Size())
		if from.IsFloat() {
			loadFloats(floats, from, x)
			if !to.IsFloat() {
				floatsToInts(ints, floats, to)
			}
		} else {
			loadInts(ints, from, x)
			if to.IsFloat() {
				intsToFloats(floats, ints, from, to)
			}
		}
		if to.IsFloat() {
			storeFloats(y, to, floats, mode)
		} else {
			storeInts(y, to, ints)
		}
	}
}

func loadInts(dst []int64, from DType, src unsafe.Pointer) {
	switch n := len(dst); from {
	case Int64, Uint64:
		copy(dst, elems[int64](src, n))
	case Int32:
		convert(dst, elems[int32](src, n))
	case Uint32:
		convert(dst, elems[uint32](src, n))
	case Int16:
		convert(dst, elems[int16](src, n))
	case Uint16:
		convert(dst, elems[uint16](src, n))
	case Int8, Int4, Int2:
		convert(dst, elems[int8](src, n))
	default:
		convert(dst, elems[uint8](src, n))
	}
}

func storeInts(dst unsafe.Pointer, to DType, src []int64) {
	switch n := len(src); to {
	case Int64, Uint64:
		copy(elems[int64](dst, n), src)
	case Int32, Uint32:
		convert(elems[int32](dst, n), src)
	case Int16, Uint16:
		convert(elems[int16](dst, n), src)
	case Bool:
		y := elems[bool](dst, n)
		for i, x := range src {
			y[i] = x != 0
		}
	case Int4, Int2:
		y, spare := elems[int8](dst, n), 8-to.Bits()
		for i, x := range src {
			y[i] = int8(x) << spare >> spare
		}
	default:
		y, mask := elems[uint8](dst, n), uint8(1<<to.Bits()-1)
		for i, x := range src {
			y[i] = uint8(x) & mask
		}
	}
}

func loadFloats(dst []float64, from DType, src unsafe.Pointer) {
	switch n := len(dst); from {
	case Float64:
		copy(dst, elems[float64](src, n))
	case Float32:
		convert(dst, elems[float32](src, n))
	case Float16:
		for i, x := range elems[F16](src, n) {
			dst[i] = float64(x.Float32())
		}
	case BFloat16:
		for i, x := range elems[BF16](src, n) {
			dst[i] = float64(x.Float32())
		}
	default:
		for i, x := range elems[uint8](src, n) {
			dst[i] = float64(byteFloats[from][x])
		}
	}
}

func storeFloats(dst unsafe.Pointer, to DType, src []float64, mode CastMode) {
	switch n := len(src); to {
	case Float64:
		copy(elems[float64](dst, n), src)
	case Float32:
		convert(elems[float32](dst, n), src)
	case Float16, BFloat16:
		y := elems[uint16](dst, n)
		for i, x := range src {
			y[i] = uint16(formats[to].encode(x, false))
		}
	case Float8E8M0:
		y := elems[uint8](dst, n)
		for i, x := range src {
			y[i] = encodeE8M0(x, mode)
		}
	default:
		y := elems[uint8](dst, n)
		for i, x := range src {
			y[i] = uint8(formats[to].encode(x, !mode.NoSaturate))
		}
	}
}

func floatsToInts(dst []int64, src []float64, to DType) {
	narrow := to.Bits() < 8
	for i, x := range src {
		switch {
		case to == Bool && x != 0:
			dst[i] = 1
		case to == Uint64 && x >= 0x1p63:
			dst[i] = truncate(x-0x1p63) + math.MinInt64
		case narrow:
			dst[i] = truncate(math.RoundToEven(x))
		default:
			dst[i] = truncate(x)
		}
	}
}

// truncate saturates, because Go leaves a conversion out of range to the processor.
func truncate(x float64) int64 {
	switch {
	case math.Abs(x) < 0x1p63:
		return int64(x)
	case x > 0:
		return math.MaxInt64
	case x < 0:
		return math.MinInt64
	}
	return 0
}

func intsToFloats(dst []float64, src []int64, from, to DType) {
	for i, x := range src {
		magnitude, sign := uint64(x), 1.0
		if x < 0 && from != Uint64 {
			magnitude, sign = -magnitude, -1
		}
		// A second rounding follows, so round to odd, which cannot create a tie.
		if excess := bits.Len64(magnitude) - 53; excess > 0 && to != Float64 {
			if lost := magnitude & (1<<excess - 1); lost != 0 {
				magnitude = (magnitude - lost) | 1<<excess
			}
		}
		dst[i] = sign * float64(magnitude)
	}
}
