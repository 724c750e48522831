package simd

import "unsafe"

// ByteArgs describes exact sums of products over windows of unsigned bytes. Tap
// t of row r starts at A + RowOffsets[r] + TapOffsets[t]. Strides are in bytes,
// and nothing is checked: the caller vouches for every extent.
type ByteArgs struct {
	A                      *uint8
	RowOffsets, TapOffsets *int
	Rows, Taps             int
	Depth                  int // the bytes in a tap, a positive multiple of 4; only for ByteGemm

	B    unsafe.Pointer
	Cols int // a positive number of whole vectors

	// Only if [ByteGemmPairs], there may be further quads of weights, for the inputs at these places.
	Extras      int
	ExtraPlaces *QuadPlace
	ExtraB      *uint8
	Octets      bool // only if [ByteGemmOctets]

	Initial    *int32 // what the sums of each column start from
	Sums       *int32
	SumsStride int

	// If RowTerms is not nil, it holds a vector for each row, with one term in
	// every lane. ByteGemm adds its products with ColumnFactors.
	RowTerms, ColumnFactors *int32

	// ByteGemm prefetches from Ahead, which it moves on by AheadStep for each quad of each tile of rows.
	Ahead     uintptr
	AheadStep int
}

// QuadPlace says where four bytes lie in a row.
type QuadPlace struct{ Tap, Offset int }

// ByteGemmRows is how many rows [ByteGemm] computes at once.
const ByteGemmRows = 6

// ByteGemmVectors returns the width, in vectors, of the widest panel that [ByteGemm] takes.
func ByteGemmVectors() int {
	if level == AVX2 {
		return 2
	}
	return 4
}

// ByteGemmCenter returns what [ByteGemm] subtracts from each byte of A.
func ByteGemmCenter() int32 {
	if level == NEON {
		return 128
	}
	return 0
}

// ByteGemmPairs reports whether [ByteGemm] adds products two at a time in 16 bits. If so, the
// first two weights of a quad must add up to no more than 128 in magnitude, as must the last two.
func ByteGemmPairs() bool { return level >= AVX2 && !HasVNNI() }

// ByteGemmOctets reports whether [ByteGemm] is faster with Octets set. It then adds the pairs of
// two quads in 16 bits, so the limit of 128 is on four weights, and Depth must be a multiple of 8.
func ByteGemmOctets() bool { return level == AVX2 }

// ByteGemm multiplies rows with a panel B of int8. For each four bytes of each
// tap, the panel holds the four weights of the first column, then of the second, and so on.
func ByteGemm(args *ByteArgs) {
	switch vectors := args.Cols / level.Lanes(); {
	case args.Octets && vectors == 1:
		byteGemmOctets1(args)
	case args.Octets:
		byteGemmOctets2(args)
	case vectors == 1:
		byteGemm1(args)
	case vectors == 2:
		byteGemm2(args)
	case vectors == 3:
		byteGemm3(args)
	default:
		byteGemm4(args)
	}
}

func byteGemm1Go(args *ByteArgs) { byteGemmGo(args) }
func byteGemm2Go(args *ByteArgs) { byteGemmGo(args) }
func byteGemm3Go(args *ByteArgs) { byteGemmGo(args) }
func byteGemm4Go(args *ByteArgs) { byteGemmGo(args) }

func byteGemmOctets1Go(args *ByteArgs) { byteGemmGo(args) }
func byteGemmOctets2Go(args *ByteArgs) { byteGemmGo(args) }

func (args *ByteArgs) startRow(r int) []int32 {
	sums := rowAt[int32](unsafe.Pointer(args.Sums), r*args.SumsStride, args.Cols)
	copy(sums, unsafe.Slice(args.Initial, args.Cols))
	return sums
}

func byteGemmGo(args *ByteArgs) {
	for r, start := range unsafe.Slice(args.RowOffsets, args.Rows) {
		sums := args.startRow(r)
		weights := rowAt[[4]int8](args.B, 0, args.Taps*args.Depth/4*args.Cols)
		for _, tap := range unsafe.Slice(args.TapOffsets, args.Taps) {
			for _, quad := range rowAt[[4]uint8](unsafe.Pointer(args.A), start+tap, args.Depth/4) {
				a0, a1, a2, a3 := int32(quad[0]), int32(quad[1]), int32(quad[2]), int32(quad[3])
				for c := range weights[:len(sums)] {
					w := &weights[c]
					sums[c] += a0*int32(w[0]) + a1*int32(w[1]) + a2*int32(w[2]) + a3*int32(w[3])
				}
				weights = weights[len(sums):]
			}
		}
		if args.RowTerms != nil {
			term := rowAt[int32](unsafe.Pointer(args.RowTerms), 4*r*level.Lanes(), 1)[0]
			for c, factor := range unsafe.Slice(args.ColumnFactors, args.Cols) {
				sums[c] += term * factor
			}
		}
	}
}

// ByteDepthwise multiplies byte c of each tap with a weight for column c. For
// each vector of columns, B holds a vector of int32 for each tap; they must fit an int16.
func ByteDepthwise(args *ByteArgs) { byteDepthwise(args) }

func byteDepthwiseGo(args *ByteArgs) {
	lanes := level.Lanes()
	weights := rowAt[int32](args.B, 0, args.Taps*args.Cols)
	for r, start := range unsafe.Slice(args.RowOffsets, args.Rows) {
		sums := args.startRow(r)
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
