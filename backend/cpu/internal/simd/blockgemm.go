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
	if bytes && level == AVX2 {
		return 4
	}
	return 8
}

// BlockGemm sets Out to the product of rows of float32. Those of int8 have a kernel for each way to multiply bytes.
func BlockGemm(args *BlockArgs) { blockGemmFloats(args, args.Bits) }

// ByteBlocksGo is the twin of the kernels for rows of int8.
func ByteBlocksGo(args BlockArgs) { blockGemmGo[int8](&args) }

func blockGemmFloatsGo(args *BlockArgs, _ int) { blockGemmGo[float32](args) }

// UnpackBlocks sets Out to the weights, a row of them at each stride. It does not read A.
func UnpackBlocks(args *BlockArgs) { unpackBlocks(args, args.Bits) }

func (args *BlockArgs) set(row, col int, v float32) {
	*(*float32)(unsafe.Add(unsafe.Pointer(args.Out), row*args.OutStride+4*col)) = v
}

func unpackBlocksGo(args *BlockArgs, _ int) {
	for col := range args.Panels * level.Lanes() {
		for chunk := range args.Blocks * args.Chunks {
			centred, scale := args.chunk(col, chunk)
			for i, code := range &centred {
				args.set(chunk*BlockChunk+i, col, code*scale)
			}
		}
	}
}

func blockGemmGo[T int8 | float32](args *BlockArgs) {
	a, perWord := rowAt[T](args.A, 0, args.Blocks*args.Chunks*args.Rows*BlockChunk), 4/int(unsafe.Sizeof(T(0)))
	terms := rowAt[[2]float32](unsafe.Pointer(args.Terms), 0, args.Blocks*args.Rows)
	for col := range args.Panels * level.Lanes() {
		var totals [8]float32
		for chunk := range args.Blocks * args.Chunks {
			centred, scale := args.chunk(col, chunk)
			for r := range args.Rows {
				var sum float32
				row := a[chunk*args.Rows*BlockChunk+r*perWord:]
				for i, code := range &centred {
					sum += float32(row[(i-i%perWord)*args.Rows+i%perWord]) * code
				}
				if terms != nil {
					sum *= terms[chunk/args.Chunks*args.Rows+r][0]
				}
				totals[r] += sum * scale
			}
		}
		for r, total := range totals[:args.Rows] {
			args.set(r, col, total)
		}
	}
}

// chunk returns a chunk of a column's codes, less their zero, and their scale.
func (args *BlockArgs) chunk(col, chunk int) (centred [BlockChunk]float32, scale float32) {
	lanes, vectors := level.Lanes(), args.Bits/2
	block, lane := col/lanes*args.Blocks+chunk/args.Chunks, col%lanes
	start := 4 * lanes * block * (1 + args.Chunks*vectors)
	zero := float32(rowAt[uint8](unsafe.Pointer(args.Zeros), block*args.ZerosStep, lanes)[lane])
	quads := rowAt[[4]uint8](args.B, start+4*lanes*(1+chunk%args.Chunks*vectors), vectors*lanes)
	for v := range vectors {
		for i, b := range quads[v*lanes+lane] {
			if args.Bits == 8 {
				centred[4*v+i] = float32(b) - zero
			} else {
				centred[8*v+i], centred[8*v+4+i] = float32(b&15)-zero, float32(b>>4)-zero
			}
		}
	}
	return centred, rowAt[float32](args.B, start, lanes)[lane]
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
