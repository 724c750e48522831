package simd

import (
	"math"
	"unsafe"
)

// Dots says what a product takes its elements for. Unless it is 0, each element of A and of B is a word
// of two bfloat16, and their product is the sum of two. Subnormal numbers then count as 0.
type Dots int

// The ways to multiply words.
const (
	DotsAVX512 Dots = iota + 1 // needs AVX512-BF16
	DotsGo
)

// addDots adds the products of two words' halves, in the order of VDPBF16PS.
func addDots(sum, a, b float32) float32 {
	x, y := halvesOf(math.Float32bits(a)), halvesOf(math.Float32bits(b))
	return flushed(flushed(sum+x[1]*y[1]) + x[0]*y[0])
}

func leanDotsGo(g *GemmArgs, vectors int) { gemmDotsGo(g, vectors) }

func gemmDotsGo(g *GemmArgs, _ int) {
	const widest = 64
	for r := range g.Rows {
		var sums [widest]float32
		for tap := range g.Taps {
			run := gemmRun[float32](g, r, tap)
			for k := range g.Depth {
				a := *(*float32)(unsafe.Add(run, k*g.Spacing))
				for c, b := range rowAt[float32](g.B, (tap*g.Depth+k)*g.BStride+tap*g.BSkip, g.Cols) {
					sums[c] = addDots(sums[c], a, b)
				}
			}
		}
		gemmStore(g, r, sums[:])
	}
}

func columnDotsGo(args *columnArgs, vectors int) {
	width := vectors * level.Lanes()
	for r := range args.rows {
		sums := rowAt[float32](args.c, 4*r*width, width)
		if args.keep == nil {
			clear(sums)
		} else {
			Mul(sums, sums, rowAt[float32](args.keep, 0, width))
		}
		for d := range args.depth {
			a := *(*float32)(unsafe.Add(args.a, r*args.rowStride+d*args.depthStride))
			for c, b := range rowAt[float32](args.b, 4*d*width, width) {
				sums[c] = addDots(sums[c], a, b)
			}
		}
	}
}

// RoundRows writes the rows of A to C as the nearest bfloat16, each row's runs end to end, and includes them in m.
// A row of an odd length gets a 0, so that it is whole words. It reads no other operand of g, whose Dots is set.
func RoundRows(g *GemmArgs, m *Magnitudes) {
	if g.Dots == DotsGo {
		roundRowsGo(g, m)
	} else {
		roundRows(g, m)
	}
	length := g.Taps * g.Depth
	for r := 0; r < g.Rows && length%2 == 1; r++ {
		rowAt[uint16](g.C, r*g.CStride, length+1)[length] = 0
	}
}

func roundRowsGo(g *GemmArgs, m *Magnitudes) {
	for r := range g.Rows {
		for tap := range g.Taps {
			run := rowAt[float32](gemmRun[float32](g, r, tap), 0, g.Depth)
			includeMagnitudesGo(m, run, 1, len(run), 0)
			toBFloat16Go(rowAt[uint16](g.C, r*g.CStride+2*tap*g.Depth, g.Depth), run)
		}
	}
}

// Interleave rounds rows of whole vectors to bfloat16, and makes a row of words of each two. An odd last
// row is taken twice. The words may replace the rows. The numbers must be below 2**127 or bfloat16 already.
func Interleave(words, x []float32, rows, width, stride int) {
	_, _ = words[(rows+1)/2*width-1], x[(rows-1)*stride+width-1]
	args := SplitArgs{Blocks: 1, Words: width, Parts: 1, FromLine: 8 * stride, Partner: 4 * stride, ToLine: 4 * width}
	for row := 0; row < rows; row += 2 * args.Lines {
		args.Lines = min((rows-row)/2, maxSpan/width+1)
		if args.Lines == 0 {
			args.Lines, args.Partner = 1, 0
		}
		args.From, args.To = unsafe.Pointer(&x[row*stride]), unsafe.Pointer(&words[row/2*width])
		split(&args)
	}
}

// Deinterleave widens each row of words, of whole vectors, into the two rows that it holds.
func Deinterleave(y, words []float32, width int) {
	for at := 0; at < len(words); at += width {
		deinterleave(y[2*at:][:width], y[2*at+width:][:width], words[at:][:width])
	}
}

func deinterleaveGo(low, high, words []float32) {
	for i, word := range words {
		low[i], high[i] = math.Float32frombits(math.Float32bits(word)<<16), math.Float32frombits(math.Float32bits(word)&^0xffff)
	}
}
