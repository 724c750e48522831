package simd

import (
	"math"
	"unsafe"
)

// TileArgs describes a product whose operands are words of four bytes. A word holds four unsigned bytes in A and
// four int8 in B, for exact sums in int32; or two bfloat16 in each, for sums in float32. Strides are in
// bytes, and nothing is checked: the caller vouches for every extent.
//
// Each kernel has a descriptor in package gemm, which says which of the two forms of A it reads.
type TileArgs struct {
	A     *uint8
	Rows  int
	Depth int // the bytes in a tap or a packed row, a positive multiple of the kernel's KR

	// Tap t of row r starts at A + RowOffsets[r] + TapOffsets[t], if the kernel reads rows where they lie.
	RowOffsets, TapOffsets *int
	Taps                   int
	// Otherwise rows are packed AStride apart. A and Sums then have room for whole tiles of rows.
	AStride int

	// B has a word for each column, for each word of a row in turn.
	B    unsafe.Pointer
	Cols int // a multiple of the kernel's Lanes, up to its NR

	// A kernel that takes split operands adds up these products of their parts, in order, for each KR bytes.
	Terms     *Term
	TermCount int

	// A kernel that saturates takes further words of weights, for the inputs at these places.
	Extras      int
	ExtraPlaces *QuadPlace
	ExtraB      *uint8
	// Octets, if not 0, lets the kernel for AVX2 add the products of two words in 16 bits. Depth is a multiple of 8.
	Octets int

	Initial    unsafe.Pointer // what the sums of each column start from
	Sums       unsafe.Pointer
	SumsStride int

	// The kernel prefetches from Ahead, which it moves on by AheadStep for each KR bytes of each tile of rows.
	Ahead     uintptr
	AheadStep int
}

// QuadPlace says where four bytes lie in a row.
type QuadPlace struct{ Tap, Offset int }

// Term says how many bytes after A and B the two parts of a product lie.
type Term struct{ A, B int }

func startRow[T int32 | float32](args *TileArgs, row int) []T {
	sums := rowAt[T](args.Sums, row*args.SumsStride, args.Cols)
	copy(sums, rowAt[T](args.Initial, 0, args.Cols))
	return sums
}

// ByteTilesGo is the twin of the kernels that multiply bytes. It takes A in either form, but not rearranged.
func ByteTilesGo(args TileArgs) {
	taps := []int{0}
	if args.AStride == 0 {
		taps = unsafe.Slice(args.TapOffsets, args.Taps)
	}
	for r := range args.Rows {
		start := r * args.AStride
		if args.AStride == 0 {
			start = unsafe.Slice(args.RowOffsets, args.Rows)[r]
		}
		sums := startRow[int32](&args, r)
		weights := rowAt[[4]int8](args.B, 0, len(taps)*args.Depth/4*args.Cols)
		for _, tap := range taps {
			for _, quad := range rowAt[[4]uint8](unsafe.Pointer(args.A), start+tap, args.Depth/4) {
				a0, a1, a2, a3 := int32(quad[0]), int32(quad[1]), int32(quad[2]), int32(quad[3])
				for c := range weights[:len(sums)] {
					w := &weights[c]
					sums[c] += a0*int32(w[0]) + a1*int32(w[1]) + a2*int32(w[2]) + a3*int32(w[3])
				}
				weights = weights[len(sums):]
			}
		}
	}
}

// BFloat16TilesGo is the twin of the kernels that multiply bfloat16. Like them, it takes subnormal operands and
// sums for 0. It rounds as AMX does, which sums the low and the high halves of 16 words apart.
func BFloat16TilesGo(args TileArgs) {
	const words, mostCols = 16, 32
	for r := range args.Rows {
		startRow[float32](&args, r)
	}
	var columns [mostCols][words][2]float32
	var row [words][2]float32
	for first := 0; first < args.Depth/4; first += words {
		for _, term := range unsafe.Slice(args.Terms, args.TermCount) {
			for i, word := range rowAt[uint32](args.B, term.B+4*first*args.Cols, words*args.Cols) {
				columns[i%args.Cols][i/args.Cols] = halvesOf(word)
			}
			for r := range args.Rows {
				for k, word := range rowAt[uint32](unsafe.Pointer(args.A), r*args.AStride+term.A+4*first, words) {
					row[k] = halvesOf(word)
				}
				sums := rowAt[float32](args.Sums, r*args.SumsStride, args.Cols)
				for c := range sums {
					var low, high float32
					for k := range &row {
						low += row[k][0] * columns[c][k][0]
						high += row[k][1] * columns[c][k][1]
					}
					sums[c] = flushed(sums[c] + flushed(flushed(low)+flushed(high)))
				}
			}
		}
	}
}

func halvesOf(word uint32) [2]float32 { return [2]float32{normal(word << 16), normal(word &^ 0xffff)} }

// normal returns the number with the given bits, or 0 if it is subnormal.
func normal(bits uint32) float32 {
	const exponent = 0x7f800000
	if bits&exponent == 0 {
		return 0
	}
	return math.Float32frombits(bits)
}

func flushed(x float32) float32 { return normal(math.Float32bits(x)) }

// ByteDepthwiseGo is the twin of the kernels that multiply byte c of each tap with a weight for column c.
// For each vector of columns, B holds a vector of int32 for each tap; they must fit an int16.
func ByteDepthwiseGo(args TileArgs) {
	lanes := level.Lanes()
	weights := rowAt[int32](args.B, 0, args.Taps*args.Cols)
	for r, start := range unsafe.Slice(args.RowOffsets, args.Rows) {
		sums := startRow[int32](&args, r)
		for t, tap := range unsafe.Slice(args.TapOffsets, args.Taps) {
			x := rowAt[uint8](unsafe.Pointer(args.A), start+tap, args.Cols)
			for first := 0; first < len(x); first += lanes {
				for lane, w := range weights[first*args.Taps+t*lanes:][:lanes] {
					sums[first+lane] += int32(x[first+lane]) * w
				}
			}
		}
	}
}

// AddRowTerms adds terms[r*termsStride] * factors[c] to sums[r*stride+c], for so many rows. The factors are whole vectors.
func AddRowTerms(sums, terms, factors []int32, rows, stride, termsStride int) {
	addRowTerms(sums[:(rows-1)*stride+len(factors)], terms[:(rows-1)*termsStride+1], factors, rows, stride, termsStride)
}

func addRowTermsGo(sums, terms, factors []int32, rows, stride, termsStride int) {
	for r := range rows {
		for c, factor := range factors {
			sums[r*stride+c] += terms[r*termsStride] * factor
		}
	}
}
