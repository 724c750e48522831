package simd

import (
	"math"
	"unsafe"
)

// Byte is the set of types that hold 8-bit codes.
type Byte interface{ uint8 | int8 }

// unsigned returns the memory of codes, and what turns one of them into a uint8 of the same order by exclusive or.
func unsigned[T Byte](codes []T) (memory []uint8, flip int32) {
	if ^T(0) < 0 {
		flip = 0x80
	}
	return View[uint8](codes), flip
}

// Quantize sets y[i] to x[i]/scale, rounded to even, plus zero, saturated. NaN gives the lowest code.
func Quantize[T Byte](y []T, x []float32, scale float32, zero T) {
	codes, flip := unsigned(y)
	shifted := int32(zero) + flip
	if !(scale > 0x1p-60 && scale < 0x1p60) { // the assembly multiplies by the reciprocal
		quantizeGo(codes[:len(x)], x, scale, 0, 0, shifted, flip)
		return
	}
	for lo, hi := range spans(len(x)) {
		quantize(codes[lo:hi], x[lo:hi], scale, float32(-shifted)*scale, float32(math.MaxUint8-shifted)*scale, shifted, flip)
	}
}

// quantizeGo has no need of the bounds on x, which stand for saturation in the assembly.
func quantizeGo(y []uint8, x []float32, scale, _, _ float32, zero, flip int32) {
	for i, v := range x {
		y[i] = uint8((roundWithin(v/scale, float32(-zero), float32(math.MaxUint8-zero)) + zero) ^ flip)
	}
}

// roundWithin rounds v to even within lo..hi, and takes NaN for lo.
func roundWithin(v, lo, hi float32) int32 {
	if !(v > lo) {
		v = lo
	}
	return int32(math.RoundToEven(float64(min(v, hi))))
}

// Dequantize sets y[i] to (x[i]-zero)*scale.
func Dequantize[T Byte](y []float32, x []T, scale float32, zero T) {
	codes, flip := unsigned(x)
	for lo, hi := range spans(len(x)) {
		dequantize(y[lo:hi], codes[lo:hi], scale, int32(zero)+flip, flip)
	}
}

func dequantizeGo(y []float32, x []uint8, scale float32, zero, flip int32) {
	for i, v := range x {
		y[i] = float32(int32(v)^flip-zero) * scale
	}
}

// RangeWithZero returns the least and the greatest of 0 and the numbers in x, leaving out NaN.
func RangeWithZero(x []float32) (least, greatest float32) {
	var bounds [2]float32
	for lo, hi := range spans(len(x)) {
		widenRange(&bounds, x[lo:hi])
	}
	return bounds[0], bounds[1]
}

func widenRangeGo(bounds *[2]float32, x []float32) {
	for _, v := range x {
		if v < bounds[0] {
			bounds[0] = v
		} else if v > bounds[1] {
			bounds[1] = v
		}
	}
}

// ByteSum makes a code of two others, a and b: a*A + b*B + Shift, rounded to
// even within Lo..Hi, plus Zero. That must lie from 0 to 255.
type ByteSum struct {
	A, B, Shift float32
	Lo, Hi      float32
	Zero        int32
}

func (s *ByteSum) of(a int32, b uint8) uint8 {
	return uint8(roundWithin(fma32(float32(b), s.B, fma32(float32(a), s.A, s.Shift)), s.Lo, s.Hi) + s.Zero)
}

func fma32(a, b, c float32) float32 { return float32(float64(a)*float64(b) + float64(c)) }

// AddBytes sets y[i] to the sum of a[i] and b[i].
func AddBytes(y, a, b []uint8, sum *ByteSum) {
	for lo, hi := range spans(len(a)) {
		addBytes(y[lo:hi], a[lo:hi], b[lo:hi], sum)
	}
}

func addBytesGo(y, a, b []uint8, sum *ByteSum) {
	for i, v := range a {
		y[i] = sum.of(int32(v), b[i])
	}
}

// ScaleArgs describes how at least one row of integer sums becomes a result.
// Strides are in bytes, and nothing is checked: the caller vouches for every extent.
type ScaleArgs struct {
	Rows, Cols int
	// These are readable up to a whole number of vectors.
	Sums               *int32
	SumsStride         int
	Scale, Bias, Slope *float32 // one for each column; Slope may be nil

	Out, Residual unsafe.Pointer // Residual may be nil, or Out itself
	OutStride     int            // of both
	Lo, Hi        float32
	Zero          int32
	Sum           ByteSum
}

// ScaleSums sets each float32 of Out to sum*Scale + Bias + Residual, times Slope if that is negative, clamped to Lo..Hi.
func ScaleSums(args *ScaleArgs) { scaleSums(args) }

// Requantize sets each uint8 of Out to sum*Scale + Bias, rounded to even within
// Lo..Hi, plus Zero. If there is a Residual, the Sum with that takes the place of adding Zero.
func Requantize(args *ScaleArgs) { requantize(args) }

func rowAt[T any](first unsafe.Pointer, offset, n int) []T {
	if first == nil {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(first, offset)), n)
}

func scaleSumsGo(args *ScaleArgs) {
	n := args.Cols
	scale, bias, slope := unsafe.Slice(args.Scale, n), unsafe.Slice(args.Bias, n), rowAt[float32](unsafe.Pointer(args.Slope), 0, n)
	for r := range args.Rows {
		out, residual := rowAt[float32](args.Out, r*args.OutStride, n), rowAt[float32](args.Residual, r*args.OutStride, n)
		for c, sum := range rowAt[int32](unsafe.Pointer(args.Sums), r*args.SumsStride, n) {
			v := fma32(float32(sum), scale[c], bias[c])
			if residual != nil {
				v += residual[c]
			}
			if slope != nil && v < 0 {
				v *= slope[c]
			}
			out[c] = min(max(v, args.Lo), args.Hi)
		}
	}
}

func requantizeGo(args *ScaleArgs) {
	n := args.Cols
	scale, bias := unsafe.Slice(args.Scale, n), unsafe.Slice(args.Bias, n)
	for r := range args.Rows {
		out, residual := rowAt[uint8](args.Out, r*args.OutStride, n), rowAt[uint8](args.Residual, r*args.OutStride, n)
		for c, sum := range rowAt[int32](unsafe.Pointer(args.Sums), r*args.SumsStride, n) {
			rounded := roundWithin(fma32(float32(sum), scale[c], bias[c]), args.Lo, args.Hi)
			if residual != nil {
				out[c] = args.Sum.of(rounded, residual[c])
			} else {
				out[c] = uint8(rounded + args.Zero)
			}
		}
	}
}
