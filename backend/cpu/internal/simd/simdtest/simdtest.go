// Package simdtest helps to test code that runs on micro-kernels.
package simdtest

import (
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// Number is the set of element types that the helpers serve.
type Number interface {
	float32 | float64 | int8 | uint8 | int16 | uint16 | int32 | uint32 | int64
}

// Levels runs test once at each level that the machine has. The level is
// process-wide, so the test must not be parallel.
func Levels(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	for _, level := range simd.Levels() {
		At(level, func() { t.Run(level.String(), test) })
	}
}

// At calls f with the given level in use. At [simd.Portable] the twins run.
func At(level simd.Level, f func()) {
	defer simd.Use(simd.Use(level))
	f()
}

// Guarded returns n zeroed elements that end at an unmapped page, where the
// system has such pages, so that reading or writing past them crashes the test.
func Guarded[T Number](t testing.TB, n int) []T {
	t.Helper()
	if n == 0 {
		return []T{}
	}
	bytes := guardedBytes(t, n*int(unsafe.Sizeof(T(0))))
	return unsafe.Slice((*T)(unsafe.Pointer(&bytes[0])), n)
}

// Integers returns n guarded whole numbers from lo to hi. Sums of products of
// small ones are exact, whatever their order.
func Integers[T Number](t testing.TB, random *rand.Rand, n, lo, hi int) []T {
	t.Helper()
	s := Guarded[T](t, n)
	for i := range s {
		s[i] = T(lo + random.IntN(hi-lo+1))
	}
	return s
}
