package gemm

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// Each check runs a kernel as a layer would, on every height and width of tile and over several steps.
var (
	bytesCheck     = check{twin: simd.ByteTilesGo, passes: multipliesBytes}
	depthwiseCheck = check{twin: simd.ByteTilesGo, passes: multipliesDepthwise}
	blocksCheck    = check{twin: simd.ByteTilesGo, passes: multipliesBlocks}
	bfloat16Check  = check{twin: simd.BFloat16TilesGo, passes: multipliesFloats}
)

// series gives the same irregular numbers in every process.
type series uint32

// draw returns count whole numbers from lo to hi.
func draw[T float32 | int32 | int8 | uint8](s *series, count, lo, hi int) []T {
	values := simd.Aligned[T](count)
	for i := range values {
		*s = *s*1664525 + 1013904223
		values[i] = T(lo + int(uint64(*s)*uint64(hi-lo+1)>>32))
	}
	return values
}

// checkedRows returns numbers of rows that reach each height of a kernel's tiles.
func (k *Kernel) checkedRows() []int { return []int{k.MR + 5, 3} }

// drawWindows describes overlapping rows of two taps of random bytes.
func drawWindows(s *series, rows, depth, cols int) simd.TileArgs {
	const rowStep, tapStep = 3, 7
	starts := make([]int, rows)
	for r := range starts {
		starts[r] = r * rowStep
	}
	return simd.TileArgs{
		A: &draw[uint8](s, rows*rowStep+tapStep+depth, 0, math.MaxUint8)[0], Rows: rows, Depth: depth, Cols: cols, SumsStride: 4 * cols,
		RowOffsets: &starts[0], TapOffsets: &[]int{tapStep, 0}[0], Taps: 2,
	}
}

// sumsOf returns the sums that run gives from initial ones.
func (k *Kernel) sumsOf(run func(simd.TileArgs), args simd.TileArgs, initial []int32) []int32 {
	sums := make([]int32, ints.RoundUp(args.Rows, k.MR)*args.Cols)
	args.Initial, args.Sums, args.Ahead = unsafe.Pointer(&initial[0]), unsafe.Pointer(&sums[0]), uintptr(args.B)
	run(args)
	return sums[:args.Rows*args.Cols]
}

func multipliesBytes(k *Kernel) bool {
	var s series
	depth := ints.RoundUp(k.KR/2+1, 4) // two taps end inside a second step
	lo, hi := math.MinInt8, math.MaxInt8
	if k.Saturates {
		lo, hi = -64, 64
	}
	for cols := k.Lanes; cols <= k.NR; cols += k.Lanes {
		for _, rows := range k.checkedRows() {
			args, weights := drawWindows(&s, rows, depth, cols), draw[int8](&s, 2*depth*cols+k.Overrun(), lo, hi)
			args.B = unsafe.Pointer(&weights[0])
			initial := draw[int32](&s, cols, -1<<28, 1<<28)
			want := k.sumsOf(simd.ByteTilesGo, args, initial)
			for i, weight := range weights[:2*depth*cols] {
				initial[i/4%cols] += k.Center * int32(weight)
			}
			k.PackRows(&args, simd.Aligned[uint8](k.RowsLen(rows, 2*depth)), true)
			if !slices.Equal(k.sumsOf(k.Run, args, initial), want) {
				return false
			}
		}
	}
	return true
}

func multipliesDepthwise(k *Kernel) bool {
	var s series
	cols := 2 * k.Lanes
	args := drawWindows(&s, k.MR+3, cols, cols)
	args.B = unsafe.Pointer(&draw[int32](&s, args.Taps*cols, -math.MaxUint8, math.MaxUint8)[0])
	initial := draw[int32](&s, cols, -1<<28, 1<<28)
	return slices.Equal(k.sumsOf(k.Depthwise, args, initial), k.sumsOf(simd.ByteDepthwiseGo, args, initial))
}

// multipliesBlocks has whole numbers for scales, so that the sums are exact in any order.
func multipliesBlocks(k *Kernel) bool {
	const blocks = 2
	var s series
	for _, bits := range []int{4, 8} {
		blockBytes := k.Lanes * (4 + simd.BlockChunk*bits/8)
		weights := draw[uint8](&s, blocks*blockBytes, 0, math.MaxUint8)
		for block := range blocks {
			copy(weights[block*blockBytes:], simd.View[byte](draw[float32](&s, k.Lanes, 1, 3)))
		}
		for rows := simd.BlockGemmRows(true); rows > 0; rows /= 2 {
			codes, terms := draw[int8](&s, blocks*rows*simd.BlockChunk, -math.MaxInt8, math.MaxInt8), make([]float32, 2*blocks*rows)
			for i, code := range codes {
				at := 2 * (i/(rows*simd.BlockChunk)*rows + i/4%rows)
				terms[at] = float32(1 + at%3)
				terms[at+1] += float32(code)
			}
			got, want := make([]float32, rows*k.Lanes), make([]float32, rows*k.Lanes)
			args := simd.BlockArgs{
				A: unsafe.Pointer(&codes[0]), Terms: &terms[0], Rows: rows, B: unsafe.Pointer(&weights[0]), Bits: bits, Panels: 1, Blocks: blocks, Chunks: 1,
				Zeros: &draw[uint8](&s, blocks*k.Lanes, 0, 1<<bits-1)[0], ZerosStep: k.Lanes, Out: &got[0], OutStride: 4 * k.Lanes,
			}
			k.Blocks(args)
			args.Out = &want[0]
			simd.ByteBlocksGo(args)
			if !slices.Equal(got, want) {
				return false
			}
		}
	}
	return true
}

// multipliesFloats compares whole products, with the conversion of their operands, to FMA's. The twin gives
// those too, but takes a hundred times as long. Whole numbers of up to three parts have exact sums, which
// shows each term; numbers of full precision show that the sums are rounded as float32.
func multipliesFloats(k *Kernel) bool {
	const depth = stepDepth + 13
	cases := []struct {
		a, b      int // the largest numbers
		tolerance float64
	}{{255, 255, 0}, {1 << 18, 1, 0}, {511, 511, 0}, {1, 1 << 18, 0}, {1 << 24, 1 << 24, 0x1p48 * 0x1p-18}}
	if !k.Splits {
		cases = cases[:1]
	}
	var s series
	u, rows, cols := &Unit{Kernel: k, rounds: !k.Splits}, k.checkedRows()[0], k.NR+k.Lanes-1
	room := simd.Aligned[float32](u.RoomLen(rows, depth))
	for _, c := range cases {
		p := Product[float32]{
			M: rows, A: Rows[float32]{Data: draw[float32](&s, rows*depth, -c.a, c.a), Stride: depth},
			B:    PackedIn(draw[float32](&s, PackedLen[float32](depth, cols), -c.b, c.b), depth, cols),
			Bias: draw[float32](&s, cols, -99, 99), C: make([]float32, rows*cols), CStride: cols,
		}
		p.Run()
		want := p.C
		p.B, p.C, p.Room = p.B.On(u), make([]float32, len(want)), room
		p.Run()
		if !slices.EqualFunc(p.C, want, func(got, want float32) bool { return math.Abs(float64(got-want)) <= c.tolerance }) {
			return false
		}
	}
	return true
}
