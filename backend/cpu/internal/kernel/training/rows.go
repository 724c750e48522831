package training

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/tensor"
)

// These functions are the micro-kernels of the same names, for either float. The output may be an input.

// pairwise and each go through float64, and so serve that dtype and rare functions.
func pairwise[T tensor.Float](y, a, b []T, f func(a, b float64) float64) {
	for i, v := range a {
		y[i] = T(f(float64(v), float64(b[i])))
	}
}

func each[T tensor.Float](y, x []T, f func(float64) float64) {
	for i, v := range x {
		y[i] = T(f(float64(v)))
	}
}

func mapped[T tensor.Float](y, x []T, vector func(y, x []float32), scalar func(float64) float64) {
	if matrix.IsSingle[T]() {
		vector(matrix.Singles(y), matrix.Singles(x))
	} else {
		each(y, x, scalar)
	}
}

func exp[T tensor.Float](y, x []T) { mapped(y, x, simd.Exp, math.Exp) }

func tanh[T tensor.Float](y, x []T) { mapped(y, x, simd.Tanh, math.Tanh) }

func sigmoid[T tensor.Float](y, x []T) {
	mapped(y, x, simd.Sigmoid, func(v float64) float64 { return 1 / (1 + math.Exp(-v)) })
}

func fill[T tensor.Float](y []T, v T) {
	if len(y) == 0 {
		return
	}
	y[0] = v
	for done := 1; done < len(y); done *= 2 {
		copy(y[done:], y[:done])
	}
}

func add[T tensor.Float](y, a, b []T) {
	if matrix.IsSingle[T]() {
		simd.Add(matrix.Singles(y), matrix.Singles(a), matrix.Singles(b))
		return
	}
	for i, v := range a {
		y[i] = v + b[i]
	}
}

func sub[T tensor.Float](y, a, b []T) {
	if matrix.IsSingle[T]() {
		simd.Sub(matrix.Singles(y), matrix.Singles(a), matrix.Singles(b))
		return
	}
	for i, v := range a {
		y[i] = v - b[i]
	}
}

func mul[T tensor.Float](y, a, b []T) {
	if matrix.IsSingle[T]() {
		simd.Mul(matrix.Singles(y), matrix.Singles(a), matrix.Singles(b))
		return
	}
	for i, v := range a {
		y[i] = v * b[i]
	}
}

func div[T tensor.Float](y, a, b []T) {
	if matrix.IsSingle[T]() {
		simd.Div(matrix.Singles(y), matrix.Singles(a), matrix.Singles(b))
		return
	}
	for i, v := range a {
		y[i] = v / b[i]
	}
}

func mulAdd[T tensor.Float](y, a, b, c []T) {
	if matrix.IsSingle[T]() {
		simd.MulAdd(matrix.Singles(y), matrix.Singles(a), matrix.Singles(b), matrix.Singles(c))
		return
	}
	for i, v := range a {
		y[i] = v*b[i] + c[i]
	}
}

func mulScalar[T tensor.Float](y, x []T, s T) {
	if matrix.IsSingle[T]() {
		simd.MulScalar(matrix.Singles(y), matrix.Singles(x), float32(s))
		return
	}
	for i, v := range x {
		y[i] = v * s
	}
}

func scaleShift[T tensor.Float](y, x []T, scale, shift T) {
	if matrix.IsSingle[T]() {
		simd.ScaleShift(matrix.Singles(y), matrix.Singles(x), float32(scale), float32(shift))
		return
	}
	for i, v := range x {
		y[i] = v*scale + shift
	}
}

func axpy[T tensor.Float](y []T, a T, x []T) {
	if matrix.IsSingle[T]() {
		simd.Axpy(matrix.Singles(y), float32(a), matrix.Singles(x))
		return
	}
	for i, v := range x {
		y[i] += a * v
	}
}

func less[T tensor.Float](y []bool, a, b []T) {
	if matrix.IsSingle[T]() {
		simd.Less(y, matrix.Singles(a), matrix.Singles(b))
		return
	}
	for i, v := range a {
		y[i] = v < b[i]
	}
}

func equal[T tensor.Float](y []bool, a, b []T) {
	if matrix.IsSingle[T]() {
		simd.Equal(y, matrix.Singles(a), matrix.Singles(b))
		return
	}
	for i, v := range a {
		y[i] = v == b[i]
	}
}

func pow[T tensor.Float](y, a, b []T) {
	if matrix.IsSingle[T]() {
		simd.Pow(matrix.Singles(y), matrix.Singles(a), matrix.Singles(b))
	} else {
		pairwise(y, a, b, math.Pow)
	}
}

// choose sets y[i] to a[i] where the condition holds, and to b[i] elsewhere.
func choose[T tensor.Float](y []T, condition []bool, a, b []T) {
	if matrix.IsSingle[T]() {
		simd.Select(matrix.Singles(y), *(*[]uint8)(unsafe.Pointer(&condition)), matrix.Singles(a), matrix.Singles(b))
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

func sum[T tensor.Float](x []T) T {
	if matrix.IsSingle[T]() {
		return T(simd.Sum(matrix.Singles(x)))
	}
	var result T
	for _, v := range x {
		result += v
	}
	return result
}

func dot[T tensor.Float](a, b []T) T {
	if matrix.IsSingle[T]() {
		return T(simd.Dot(matrix.Singles(a), matrix.Singles(b)))
	}
	var result T
	for i, v := range a {
		result += v * b[i]
	}
	return result
}

func largest[T tensor.Float](x []T) T {
	if matrix.IsSingle[T]() {
		return T(simd.ReduceMax(matrix.Singles(x)))
	}
	result := T(math.Inf(-1))
	for _, v := range x {
		result = max(result, v)
	}
	return result
}

// expSum sets y[i] to e**(x[i]-peak), and returns their sum.
func expSum[T tensor.Float](y, x []T, peak T) T {
	if matrix.IsSingle[T]() {
		return T(simd.ExpSum(matrix.Singles(y), matrix.Singles(x), 1, float32(peak)))
	}
	scaleShift(y, x, 1, -peak)
	exp(y, y)
	return sum(y)
}
