package simd

import (
	"math"
	"unsafe"
)

// BlockChunk is the number of elements of a row that [BlockGemm] takes at a time.
const BlockChunk = 16

// BlockArgs describes the product of a tile of rows with weights that are
// (code - zero) * scale, where each block of a column has its own zero and
// scale. Strides are in bytes, and nothing is checked: the caller vouches for every extent.
type BlockArgs struct {
	// A holds the first four bytes of each row, then the next four of each, and so on.
	// It is int8 if there are Terms, and otherwise float32.
	A unsafe.Pointer
	// Terms holds, for each block and in it each row, what [QuantizeBlocks] gives.
	Terms *float32
	Rows  int // a power of two, at most [BlockGemmRows]

	// B holds panels one vector wide. Each block of a panel is a vector of scales
	// and then the codes, four bytes of each column at a time. Those hold four
	// 8-bit codes, or four 4-bit codes in their low halves and the next four in their high.
	B                      unsafe.Pointer
	Bits                   int
	Panels, Blocks, Chunks int // Chunks is for each block
	// Zeros holds a byte for each lane, and moves on by ZerosStep with each block.
	Zeros     *uint8
	ZerosStep int

	Out       *float32
	OutStride int
}

// BlockGemmRows returns the most rows that [BlockGemm] takes, if they are int8 or not.
func BlockGemmRows(bytes bool) int {
	rows := 16
	if level == AVX2 {
		rows /= 2
	}
	if bytes {
		rows /= 2
	}
	return rows
}

// BlockGemm sets Out to the product.
func BlockGemm(args *BlockArgs) {
	switch {
	case args.Terms != nil && args.Bits == 4:
		blockGemmBytes4(args)
	case args.Terms != nil:
		blockGemmBytes8(args)
	case args.Bits == 4:
		blockGemmFloats4(args)
	default:
		blockGemmFloats8(args)
	}
}

func blockGemmBytes4Go(args *BlockArgs)  { blockGemmGo[int8](args) }
func blockGemmBytes8Go(args *BlockArgs)  { blockGemmGo[int8](args) }
func blockGemmFloats4Go(args *BlockArgs) { blockGemmGo[float32](args) }
func blockGemmFloats8Go(args *BlockArgs) { blockGemmGo[float32](args) }

func blockGemmGo[T int8 | float32](args *BlockArgs) {
	lanes, vectors := level.Lanes(), args.Bits/2
	a, perWord := rowAt[T](args.A, 0, args.Blocks*args.Chunks*args.Rows*BlockChunk), 4/int(unsafe.Sizeof(T(0)))
	terms := rowAt[[2]float32](unsafe.Pointer(args.Terms), 0, args.Blocks*args.Rows)
	for col := range args.Panels * lanes {
		var totals [16]float32
		for block := range args.Blocks {
			index, lane := col/lanes*args.Blocks+block, col%lanes
			start := 4 * lanes * index * (1 + args.Chunks*vectors)
			scale := rowAt[float32](args.B, start, lanes)[lane]
			zero := float32(rowAt[uint8](unsafe.Pointer(args.Zeros), index*args.ZerosStep, lanes)[lane])
			quads := rowAt[[4]uint8](args.B, start+4*lanes, args.Chunks*vectors*lanes)
			for chunk := range args.Chunks {
				weights := unpackChunk(quads[chunk*vectors*lanes+lane:], lanes, args.Bits, zero)
				for r := range args.Rows {
					var sum float32
					row := a[(block*args.Chunks+chunk)*args.Rows*BlockChunk+r*perWord:]
					for i, weight := range &weights {
						sum += float32(row[(i-i%perWord)*args.Rows+i%perWord]) * weight
					}
					if terms != nil {
						sum *= terms[block*args.Rows+r][0]
					}
					totals[r] += sum * scale
				}
			}
		}
		for r, total := range totals[:args.Rows] {
			rowAt[float32](unsafe.Pointer(args.Out), r*args.OutStride+4*col, 1)[0] = total
		}
	}
}

func unpackChunk(quads [][4]uint8, stride, bits int, zero float32) (weights [BlockChunk]float32) {
	for v := range bits / 2 {
		for i, b := range quads[v*stride] {
			if bits == 8 {
				weights[4*v+i] = float32(b) - zero
			} else {
				weights[8*v+i], weights[8*v+4+i] = float32(b&15)-zero, float32(b>>4)-zero
			}
		}
	}
	return weights
}

// QuantizeBlocks turns each block of x into codes from -127 to 127, and sets
// terms[block*termsStride] to their scale and the next element to their sum. The
// size of a block is a multiple of [BlockChunk] that divides len(x).
func QuantizeBlocks(codes []int8, terms, x []float32, size, termsStride int) {
	step := max(maxSpan/size, 1) * size
	for lo := 0; lo < len(x); lo += step {
		hi := min(lo+step, len(x))
		quantizeBlocks(codes[lo:hi], terms[lo/size*termsStride:(hi/size-1)*termsStride+2], x[lo:hi], size, termsStride)
	}
}

func quantizeBlocksGo(codes []int8, terms, x []float32, size, termsStride int) {
	for block := range len(x) / size {
		values, peak := x[block*size:][:size], float32(1e-30)
		for _, v := range values {
			peak = max(peak, v, -v)
		}
		inverse, sum := math.MaxInt8/peak, int32(0)
		for i, v := range values {
			code := roundWithin(v*inverse, -math.MaxInt8, math.MaxInt8)
			codes[block*size+i], sum = int8(code), sum+code
		}
		terms[block*termsStride], terms[block*termsStride+1] = peak*(1.0/math.MaxInt8), float32(sum)
	}
}
