package simd_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

// sameCodesAsTwin compares what compute gives at each level, for each length around the edges of vectors.
func sameCodesAsTwin[T comparable](t *testing.T, compute func(t *testing.T, random *rand.Rand, n int) []T) {
	simdtest.Levels(t, func(t *testing.T) {
		for n := 1; n <= 150; n++ {
			var want []T
			simdtest.At(simd.Portable, func() { want = compute(t, rand.New(rand.NewPCG(1, uint64(n))), n) })
			if got := compute(t, rand.New(rand.NewPCG(1, uint64(n))), n); !slices.Equal(got, want) {
				t.Fatalf("length %d: got %v, want %v", n, got, want)
			}
		}
	})
}

func TestQuantizeRoundsAsDivisionDoes(t *testing.T) {
	sameCodesAsTwin(t, func(t *testing.T, random *rand.Rand, n int) []int8 {
		scale, x, y := random.Float32()+0.01, simdtest.Guarded[float32](t, n), simdtest.Guarded[int8](t, n)
		for i := range x {
			x[i] = float32(random.IntN(600)-300) / 2 * scale // on or next to a tie
		}
		x[n/2] = []float32{float32(math.Inf(1)), float32(math.Inf(-1)), float32(math.NaN()), 1e30}[n%4]
		simd.Quantize(y, x, scale, int8(n))
		return y
	})
}

func TestDequantize(t *testing.T) {
	sameCodesAsTwin(t, func(t *testing.T, random *rand.Rand, n int) []float32 {
		y := simdtest.Guarded[float32](t, 2*n)
		simd.Dequantize(y, simdtest.Integers[int8](t, random, n, -128, 127), 0.3, -7)
		simd.Dequantize(y[n:], simdtest.Integers[uint8](t, random, n, 0, 255), 0.7, 200)
		return y
	})
}

func TestRangeWithZero(t *testing.T) {
	sameCodesAsTwin(t, func(t *testing.T, random *rand.Rand, n int) []float32 {
		x := simdtest.Integers[float32](t, random, n, n%2*2000-1000, 5000)
		x[n/2] = float32(math.NaN())
		least, greatest := simd.RangeWithZero(x)
		return []float32{least, greatest}
	})
}

var testByteSum = simd.ByteSum{A: 0.5, B: 0.75, Shift: -150, Lo: -100, Hi: 120, Zero: 101}

func TestBytePairs(t *testing.T) {
	sameCodesAsTwin(t, func(t *testing.T, random *rand.Rand, n int) []uint8 {
		a, b, y := simdtest.Integers[uint8](t, random, n, 0, 255), simdtest.Integers[uint8](t, random, n, 0, 255), simdtest.Guarded[uint8](t, 2*n)
		simd.MaxBytes(y, a, b)
		simd.AddBytes(y[n:], a, b, &testByteSum)
		return y
	})
}

func TestByteTable(t *testing.T) {
	sameCodesAsTwin(t, func(t *testing.T, random *rand.Rand, n int) []uint8 {
		x := simdtest.Integers[uint8](t, random, n, 0, 255)
		simd.NewByteTable([256]uint8(simdtest.Integers[uint8](t, random, 256, 0, 255))).Apply(x, x)
		return x
	})
}

func testScaling[T float32 | uint8](t *testing.T, kernel func(*simd.ScaleArgs)) {
	for variant := range 4 {
		t.Run(fmt.Sprint(variant), func(t *testing.T) {
			sameCodesAsTwin(t, func(t *testing.T, random *rand.Rand, n int) []T {
				const rows = 3
				padded := (n + 15) &^ 15
				eighths := func() *float32 {
					values := simdtest.Integers[float32](t, random, padded, -9, 9)
					simd.MulScalar(values, values, 0.125)
					return &values[0]
				}
				y := simdtest.Guarded[T](t, rows*n)
				args := simd.ScaleArgs{
					Rows: rows, Cols: n, Sums: &simdtest.Integers[int32](t, random, rows*padded, -300, 300)[0], SumsStride: 4 * padded,
					Scale: eighths(), Bias: eighths(), Out: unsafe.Pointer(&y[0]), OutStride: n * int(unsafe.Sizeof(y[0])),
					Lo: -30, Hi: 200, Zero: 31, Sum: testByteSum,
				}
				if variant&1 != 0 {
					args.Slope = eighths()
				}
				if variant&2 != 0 {
					args.Residual = unsafe.Pointer(&simdtest.Integers[T](t, random, rows*n, 0, 255)[0])
				}
				kernel(&args)
				return y
			})
		})
	}
}

func TestScaleSums(t *testing.T)  { testScaling[float32](t, simd.ScaleSums) }
func TestRequantize(t *testing.T) { testScaling[uint8](t, simd.Requantize) }

func TestQuantizeBlocks(t *testing.T) {
	sameCodesAsTwin(t, func(t *testing.T, random *rand.Rand, n int) []float32 {
		size, blocks := simd.BlockChunk<<(n%3), n%4+1
		x, codes := simdtest.Integers[float32](t, random, size*blocks, -n*(n%5), n*(n%5)), simdtest.Guarded[int8](t, size*blocks)
		terms := simdtest.Guarded[float32](t, 3*blocks-1)
		simd.QuantizeBlocks(codes, terms, x, size, 3)
		for _, code := range codes {
			terms = append(terms, float32(code))
		}
		return terms
	})
}
