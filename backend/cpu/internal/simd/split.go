package simd

import (
	"math"
	"unsafe"
)

// Magnitudes sums up the bits of some float32 values, without their signs.
type Magnitudes struct {
	Least    uint32 // one less than the least that is not 0
	Greatest uint32 // NaN is above infinity
	Any      uint32 // the bits that any has
}

// NoMagnitudes returns the [Magnitudes] of no values.
func NoMagnitudes() Magnitudes { return Magnitudes{Least: math.MaxUint32} }

// Include adds rows of cols elements that start stride apart.
func (m *Magnitudes) Include(x []float32, rows, cols, stride int) {
	if cols < 1 || stride < 0 || rows > 0 && (rows-1)*stride+cols > len(x) {
		panic("simd: rows are outside their data")
	}
	for lo, hi := range rowRuns(rows, cols) {
		includeMagnitudes(m, x[lo*stride:], hi-lo, cols, stride)
	}
}

func includeMagnitudesGo(m *Magnitudes, x []float32, rows, cols, stride int) {
	for r := range rows {
		for _, v := range x[r*stride:][:cols] {
			bits := math.Float32bits(v) &^ (1 << 31)
			m.Least = min(m.Least, bits-1)
			m.Greatest = max(m.Greatest, bits)
			m.Any |= bits
		}
	}
}

// Parts returns how many bfloat16 it takes for their sum to be any of the values.
func (m *Magnitudes) Parts() int {
	switch {
	case m.Any&0xffff == 0:
		return 1
	case m.Any&0xff == 0:
		return 2
	}
	return 3
}

// SplitArgs describes blocks of lines of numbers. Strides are in bytes, and nothing is checked.
type SplitArgs struct {
	Blocks, Lines int // positive
	Words         int // in a line: a positive number of whole vectors
	Parts         int // 1, 2 or 3; or 0 if the numbers are bfloat16 already, and not float32

	From                unsafe.Pointer
	FromBlock, FromLine int
	Partner             int // how far after the number for a word's low half that for its high half lies

	To                      unsafe.Pointer
	ToBlock, ToLine, ToPart int
}

// Split writes numbers as parts in bfloat16, two to a word. Each part is the nearest, ties away from 0, to what
// those before it leave. Three add up to any number from 2**-100 to 2**127 exactly.
func Split(args *SplitArgs) { split(args) }

func splitGo(args *SplitArgs) {
	for block := range args.Blocks {
		for line := range args.Lines {
			from := unsafe.Add(args.From, block*args.FromBlock+line*args.FromLine)
			to := unsafe.Add(args.To, block*args.ToBlock+line*args.ToLine)
			for i := range args.Words {
				low, high := args.element(from, i), args.element(unsafe.Add(from, args.Partner), i)
				for part := range max(args.Parts, 1) {
					*(*uint32)(unsafe.Add(to, part*args.ToPart+4*i)) = takePart(&low)>>16 | takePart(&high)
				}
			}
		}
	}
}

func (args *SplitArgs) element(line unsafe.Pointer, i int) float32 {
	if args.Parts == 0 {
		return math.Float32frombits(uint32(*(*uint16)(unsafe.Add(line, 2*i))) << 16)
	}
	return *(*float32)(unsafe.Add(line, 4*i))
}

// takePart subtracts from x the nearest bfloat16, and returns that as the bits of a float32.
func takePart(x *float32) uint32 {
	bits := (math.Float32bits(*x) + 0x8000) &^ 0xffff
	*x -= math.Float32frombits(bits)
	return bits
}

// StoreSums sets C to A + Bias + C + Residual, leaving out the terms that are absent. It reads no other operand of g.
func StoreSums(g *GemmArgs) { storeSums(g) }

func storeSumsGo(g *GemmArgs) {
	for r := range g.Rows {
		gemmStore(g, r, rowAt[float32](g.A, r*g.AStride, g.Cols))
	}
}
