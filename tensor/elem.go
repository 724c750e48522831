package tensor

import (
	"math"

	"github.com/x448/float16"
)

// The element types that Go lacks. The floats hold bit patterns, so arithmetic
// on them is meaningless: widen them with their Float32 method or with [Cast].
type (
	// F16 is an IEEE 754 half-precision float.
	F16 = float16.Float16
	// BF16 is the upper half of a float32.
	BF16 uint16
	// F8E4M3FN is an 8-bit float with 3 mantissa bits and no infinity.
	F8E4M3FN uint8
	// F8E4M3FNUZ is an 8-bit float with 3 mantissa bits, no infinity and no negative zero.
	F8E4M3FNUZ uint8
	// F8E5M2 is the upper half of a half-precision float.
	F8E5M2 uint8
	// F8E5M2FNUZ is an 8-bit float with 2 mantissa bits, no infinity and no negative zero.
	F8E5M2FNUZ uint8
	// F8E8M0 is a power of two from 2**-127 to 2**127, or NaN.
	F8E8M0 uint8
	// F4E2M1 is a 4-bit float from -6 to 6, in the low half of a byte.
	F4E2M1 uint8
	// I4 is an integer from -8 to 7.
	I4 int8
	// U4 is an integer from 0 to 15.
	U4 uint8
	// I2 is an integer from -2 to 1.
	I2 int8
	// U2 is an integer from 0 to 3.
	U2 uint8
)

// The constraints have no tildes, since ~uint16 would admit F16's bit patterns as integers.
type (
	// Float admits Go's floats.
	Float interface{ float32 | float64 }
	// Signed admits Go's sized signed integers.
	Signed interface{ int8 | int16 | int32 | int64 }
	// Unsigned admits Go's sized unsigned integers.
	Unsigned interface {
		uint8 | uint16 | uint32 | uint64
	}
	// Integer admits Go's sized integers.
	Integer interface{ Signed | Unsigned }
	// Number admits the element types on which Go's arithmetic and ordering work.
	Number interface{ Integer | Float }
	// Elem admits the element type of every dtype.
	Elem interface {
		Number | bool | string | complex64 | complex128 | F16 | BF16 |
			F8E4M3FN | F8E4M3FNUZ | F8E5M2 | F8E5M2FNUZ | F8E8M0 | F4E2M1 | I4 | U4 | I2 | U2
	}
)

// Float32 returns the value of x.
func (x BF16) Float32() float32 { return math.Float32frombits(uint32(x) << 16) }

// Float32 returns the value of x.
func (x F8E4M3FN) Float32() float32 { return byteFloats[Float8E4M3FN][x] }

// Float32 returns the value of x.
func (x F8E4M3FNUZ) Float32() float32 { return byteFloats[Float8E4M3FNUZ][x] }

// Float32 returns the value of x.
func (x F8E5M2) Float32() float32 { return byteFloats[Float8E5M2][x] }

// Float32 returns the value of x.
func (x F8E5M2FNUZ) Float32() float32 { return byteFloats[Float8E5M2FNUZ][x] }

// Float32 returns the value of x.
func (x F8E8M0) Float32() float32 { return byteFloats[Float8E8M0][x] }

// Float32 returns the value of x.
func (x F4E2M1) Float32() float32 { return byteFloats[Float4E2M1][x] }

// DTypeOf returns the dtype whose elements have type T.
func DTypeOf[T Elem]() DType {
	for d := Undefined + 1; d < dtypeCount; d++ {
		if _, ok := dtypes[d].zero.(T); ok {
			return d
		}
	}
	return Undefined
}
