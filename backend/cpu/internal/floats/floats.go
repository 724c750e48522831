// Package floats lets a formula be written once for both floats: float32 goes to the micro-kernels,
// and float64 to plain loops. An output may be one of the inputs.
package floats

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/tensor"
)

// IsSingle reports whether T is float32.
func IsSingle[T tensor.Float]() bool { return unsafe.Sizeof(T(0)) == 4 }

// Singles returns s, whose elements the caller knows to be float32.
func Singles[T tensor.Float](s []T) []float32 { return *(*[]float32)(unsafe.Pointer(&s)) }

// Add sets y to a + b, over the length of y.
func Add[T tensor.Float](y, a, b []T) {
	if IsSingle[T]() {
		simd.Add(Singles(y), Singles(a[:len(y)]), Singles(b[:len(y)]))
		return
	}
	for i := range y {
		y[i] = a[i] + b[i]
	}
}

// MulScalar sets y to x times a factor, over the length of y.
func MulScalar[T tensor.Float](y, x []T, factor T) {
	if IsSingle[T]() {
		simd.MulScalar(Singles(y), Singles(x[:len(y)]), float32(factor))
		return
	}
	for i := range y {
		y[i] = x[i] * factor
	}
}

// Pairwise sets y[i] to f(a[i], b[i]).
func Pairwise[T tensor.Float](y, a, b []T, f func(a, b float64) float64) {
	for i, v := range a {
		y[i] = T(f(float64(v), float64(b[i])))
	}
}

// Each sets y[i] to f(x[i]).
func Each[T tensor.Float](y, x []T, f func(float64) float64) {
	for i, v := range x {
		y[i] = T(f(float64(v)))
	}
}

// Map applies a micro-kernel to float32, and the same function of one number to float64.
func Map[T tensor.Float](y, x []T, vector func(y, x []float32), scalar func(float64) float64) {
	if IsSingle[T]() {
		vector(Singles(y), Singles(x))
	} else {
		Each(y, x, scalar)
	}
}

// Exp is [simd.Exp].
func Exp[T tensor.Float](y, x []T) { Map(y, x, simd.Exp, math.Exp) }

// Tanh is [simd.Tanh].
func Tanh[T tensor.Float](y, x []T) { Map(y, x, simd.Tanh, math.Tanh) }

// Sigmoid is [simd.Sigmoid].
func Sigmoid[T tensor.Float](y, x []T) {
	Map(y, x, simd.Sigmoid, func(v float64) float64 { return 1 / (1 + math.Exp(-v)) })
}

// Sub is [simd.Sub].
func Sub[T tensor.Float](y, a, b []T) {
	if IsSingle[T]() {
		simd.Sub(Singles(y), Singles(a), Singles(b))
		return
	}
	for i, v := range a {
		y[i] = v - b[i]
	}
}

// Mul is [simd.Mul].
func Mul[T tensor.Float](y, a, b []T) {
	if IsSingle[T]() {
		simd.Mul(Singles(y), Singles(a), Singles(b))
		return
	}
	for i, v := range a {
		y[i] = v * b[i]
	}
}

// Div is [simd.Div].
func Div[T tensor.Float](y, a, b []T) {
	if IsSingle[T]() {
		simd.Div(Singles(y), Singles(a), Singles(b))
		return
	}
	for i, v := range a {
		y[i] = v / b[i]
	}
}

// MulAdd is [simd.MulAdd].
func MulAdd[T tensor.Float](y, a, b, c []T) {
	if IsSingle[T]() {
		simd.MulAdd(Singles(y), Singles(a), Singles(b), Singles(c))
		return
	}
	for i, v := range a {
		y[i] = v*b[i] + c[i]
	}
}

// ScaleShift is [simd.ScaleShift].
func ScaleShift[T tensor.Float](y, x []T, scale, shift T) {
	if IsSingle[T]() {
		simd.ScaleShift(Singles(y), Singles(x), float32(scale), float32(shift))
		return
	}
	for i, v := range x {
		y[i] = v*scale + shift
	}
}

// Axpy is [simd.Axpy].
func Axpy[T tensor.Float](y []T, a T, x []T) {
	if IsSingle[T]() {
		simd.Axpy(Singles(y), float32(a), Singles(x))
		return
	}
	for i, v := range x {
		y[i] += a * v
	}
}

// Less is [simd.Less].
func Less[T tensor.Float](y []bool, a, b []T) {
	if IsSingle[T]() {
		simd.Less(y, Singles(a), Singles(b))
		return
	}
	for i, v := range a {
		y[i] = v < b[i]
	}
}

// Pow is [simd.Pow].
func Pow[T tensor.Float](y, a, b []T) {
	if IsSingle[T]() {
		simd.Pow(Singles(y), Singles(a), Singles(b))
	} else {
		Pairwise(y, a, b, math.Pow)
	}
}

// Select sets y[i] to a[i] where the condition holds, and to b[i] elsewhere.
func Select[T tensor.Float](y []T, condition []bool, a, b []T) {
	if IsSingle[T]() {
		simd.Select(Singles(y), *(*[]uint8)(unsafe.Pointer(&condition)), Singles(a), Singles(b))
		return
	}
	for i, holds := range condition {
		v := b[i]
		if holds {
			v = a[i]
		}
		y[i] = v
	}
}

// Sum is [simd.Sum].
func Sum[T tensor.Float](x []T) T {
	if IsSingle[T]() {
		return T(simd.Sum(Singles(x)))
	}
	var result T
	for _, v := range x {
		result += v
	}
	return result
}

// Dot is [simd.Dot].
func Dot[T tensor.Float](a, b []T) T {
	if IsSingle[T]() {
		return T(simd.Dot(Singles(a), Singles(b)))
	}
	var result T
	for i, v := range a {
		result += v * b[i]
	}
	return result
}

// SumSquaresAbout is [simd.SumSquaresAbout].
func SumSquaresAbout[T tensor.Float](x []T, center T) T {
	if IsSingle[T]() {
		return T(simd.SumSquaresAbout(Singles(x), float32(center)))
	}
	var result T
	for _, v := range x {
		result += (v - center) * (v - center)
	}
	return result
}

// Max is [simd.ReduceMax].
func Max[T tensor.Float](x []T) T {
	if IsSingle[T]() {
		return T(simd.ReduceMax(Singles(x)))
	}
	result := T(math.Inf(-1))
	for _, v := range x {
		result = max(result, v)
	}
	return result
}

// ExpSum sets y[i] to e**(x[i]-peak), and returns their sum.
func ExpSum[T tensor.Float](y, x []T, peak T) T {
	if IsSingle[T]() {
		return T(simd.ExpSum(Singles(y), Singles(x), 1, float32(peak)))
	}
	ScaleShift(y, x, 1, -peak)
	Exp(y, y)
	return Sum(y)
}

// Square sets s to scale*x² + shift.
func Square[T tensor.Float](s, x []T, scale, shift T) {
	Mul(s, x, x)
	ScaleShift(s, s, scale, shift)
}

// TanhSlope sets s to the slope of tanh where its value is y.
func TanhSlope[T tensor.Float](s, y []T) { Square(s, y, -1, 1) }

// SigmoidSlope sets s to the slope of the sigmoid where its value is y.
func SigmoidSlope[T tensor.Float](s, y []T) {
	ScaleShift(s, y, -1, 1)
	Mul(s, s, y)
}
