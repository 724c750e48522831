package tensor

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/x448/float16"
)

// RoundMode says which power of two stands for a number cast to Float8E8M0.
type RoundMode uint8

// The rounding modes.
const (
	RoundUp      RoundMode = iota // away from zero
	RoundDown                     // towards zero
	RoundNearest                  // ties go up
)

// CastMode holds the attributes of ONNX's Cast. The zero value has its defaults.
type CastMode struct {
	// NoSaturate makes a value beyond the range of an 8-bit float infinite or
	// NaN, rather than the nearest in range.
	NoSaturate bool
	Round      RoundMode
}

// CastFunc converts the n elements at src into the n at dst. Only a string that
// is not a number makes it fail.
type CastFunc func(dst, src unsafe.Pointer, n int) error

// Cast returns a new tensor with the elements of t converted as by ONNX's Cast.
// Floats round once, to nearest; integers wrap; a float loses its fraction to
// become an integer, except that 2-bit and 4-bit integers take the nearest.
func Cast(t *Tensor, to DType) (*Tensor, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	cast, err := Caster(t.dtype, to, CastMode{})
	if err != nil {
		return nil, err
	}
	out := New(to, t.dims...)
	if out.err != nil {
		return nil, out.err
	}
	if err := cast(out.data, t.data, t.len); err != nil {
		return nil, err
	}
	return out, nil
}

// Caster returns the function that does [Cast]'s work between two dtypes. It
// allocates nothing unless one is String. Complex dtypes cast only to each other.
func Caster(from, to DType, mode CastMode) (CastFunc, error) {
	switch {
	case !from.Valid() || !to.Valid() || from.isComplex() != to.isComplex():
		return nil, fmt.Errorf("cannot cast %v to %v", from, to)
	case mode.Round > RoundNearest:
		return nil, fmt.Errorf("unknown rounding mode %d", mode.Round)
	case from == to:
		return func(dst, src unsafe.Pointer, n int) error { move(to, dst, src, n); return nil }, nil
	case from == String:
		return func(dst, src unsafe.Pointer, n int) error { return parseAll(to, mode, dst, elems[string](src, n)) }, nil
	case to == String:
		return func(dst, src unsafe.Pointer, n int) error { formatAll(elems[string](dst, n), from, src); return nil }, nil
	case from.isComplex():
		parts := directCasts[[2]DType{from.part(), to.part()}]
		return func(dst, src unsafe.Pointer, n int) error { return parts(dst, src, 2*n) }, nil
	}
	if cast := directCasts[[2]DType{from, to}]; cast != nil {
		return cast, nil
	}
	return func(dst, src unsafe.Pointer, n int) error { castReals(to, from, mode, dst, src, n); return nil }, nil
}

// directCasts has a loop for each pair that models often use.
var directCasts = map[[2]DType]CastFunc{
	{Float16, Float32}:  widenF16,
	{Float32, Float16}:  narrowF16,
	{BFloat16, Float32}: widenBF16,
	{Float32, BFloat16}: narrowBF16,
	{Float32, Float64}:  direct[float32, float64],
	{Float64, Float32}:  direct[float64, float32],
	{Int64, Float32}:    direct[int64, float32],
	{Int32, Float32}:    direct[int32, float32],
	{Int8, Float32}:     direct[int8, float32],
	{Uint8, Float32}:    direct[uint8, float32],
	{Bool, Float32}:     direct[uint8, float32],
	{Int64, Int32}:      direct[int64, int32],
	{Int32, Int64}:      direct[int32, int64],
	{Int8, Int32}:       direct[int8, int32],
	{Uint8, Int32}:      direct[uint8, int32],
	{Bool, Int32}:       direct[uint8, int32],
	{Uint8, Int64}:      direct[uint8, int64],
	{Bool, Int64}:       direct[uint8, int64],
}

func direct[From, To Number](dst, src unsafe.Pointer, n int) error {
	convert(elems[To](dst, n), elems[From](src, n))
	return nil
}

func convert[To, From Number](dst []To, src []From) {
	dst = dst[:len(src)]
	for i, x := range src {
		dst[i] = To(x)
	}
}

func widenF16(dst, src unsafe.Pointer, n int) error {
	y := elems[float32](dst, n)
	for i, x := range elems[F16](src, n) {
		y[i] = x.Float32()
	}
	return nil
}

func narrowF16(dst, src unsafe.Pointer, n int) error {
	y := elems[F16](dst, n)
	for i, x := range elems[float32](src, n) {
		y[i] = float16.Fromfloat32(x)
	}
	return nil
}

func widenBF16(dst, src unsafe.Pointer, n int) error {
	y := elems[float32](dst, n)
	for i, x := range elems[BF16](src, n) {
		y[i] = x.Float32()
	}
	return nil
}

func narrowBF16(dst, src unsafe.Pointer, n int) error {
	const infinity, quiet = 0x7f800000, 0x40
	y := elems[BF16](dst, n)
	for i, x := range elems[uint32](src, n) {
		if x&math.MaxInt32 > infinity {
			y[i] = BF16(x>>16) | quiet
		} else {
			y[i] = BF16((x + 0x7fff + x>>16&1) >> 16)
		}
	}
	return nil
}
