package simd

import "unsafe"

// GemmArgs describes the product of some rows of A with one panel of B, a few
// vectors wide. Strides and steps are in bytes. Nothing is checked here: package
// gemm, the only caller, checks every extent first.
//
// A row of A is Taps runs of Depth elements. Run t of row r starts at
// A + r*AStride, moved on by TapOffsets[t] elements if there are TapOffsets; or,
// if there is a Table, at element Table[r][t] of A, or at Zero if that is negative.
type GemmArgs struct {
	A           unsafe.Pointer
	AStride     int
	TapOffsets  *int32
	Table       *int32
	TableStride int
	Zero        unsafe.Pointer
	Rows        int
	Taps, Depth int
	Spacing     int // between the elements of a run, most often their size
	Dots        Dots

	B           unsafe.Pointer // Taps*Depth rows, each readable up to a whole number of vectors
	BStride     int
	BSkip       int      // added to B after each tap
	BFormat     Half     // if set, Cols must reach into the last of GemmVectors vectors
	Widened     *float32 // if set, with a BFormat and exactly 6 Rows, it is given the rows of B
	Cols        int
	PanelStride int // if set, Cols spans GemmAbreast whole panels of float32, and Rows is 1

	C              unsafe.Pointer
	CStride        int
	Bias           unsafe.Pointer // Cols elements, or nil
	Accumulate     int            // if not 0, what C holds is added
	Residual       unsafe.Pointer // Rows by Cols elements, or nil
	ResidualStride int
	Far            int // if not 0, C and Residual are unlikely to be in cache, and each tile's are prefetched
	Clamp          int // if not 0, results are clamped to Lo..Hi; float32 only
	Lo, Hi         float32

	// Once in four rows of B, the kernel prefetches from Ahead and from each
	// AheadPart further on, within AheadSpan, and moves Ahead on by AheadStep.
	Ahead                           uintptr
	AheadSpan, AheadPart, AheadStep int
}

// Half is a 16-bit format in which float32 weights can be stored.
type Half int

// The formats. The zero value is none: weights are stored as they are computed with.
const (
	Float16 Half = iota + 1
	BFloat16
)

// Widen converts from the format to float32.
func (h Half) Widen(y []float32, x []uint16) {
	if h == Float16 {
		FromFloat16(y, x)
	} else {
		FromBFloat16(y, x)
	}
}

// GemmVectors returns the width, in vectors, of the widest panel that [Gemm] takes.
func GemmVectors() int { return levels[level].vectors }

// GemmAbreast returns how many panels [Gemm] can take at once for a single row.
// On one of AVX2's, the row would have too few sums to hide their latency.
func GemmAbreast() int { return levels[level].abreast }

// GemmRows returns how many rows [Gemm] computes at once on a panel so many vectors wide.
func GemmRows(vectors int) int {
	switch {
	case level == Portable:
		return 2
	case vectors == GemmVectors():
		return 6
	}
	return 8
}

// Gemm sets C to clamp(A·B + Bias + C + Residual), leaving out the terms that are absent.
func Gemm[T Float](g *GemmArgs) {
	size := int(unsafe.Sizeof(T(0)))
	vectors := (g.Cols*size-1)>>level.log2Bytes() + 1
	switch {
	case g.Dots == DotsGo:
		gemmDotsGo(g, vectors)
	case g.PanelStride != 0:
		gemmAbreast(g)
	case g.BFormat == Float16:
		gemmFloat16(g)
	case g.BFormat == BFloat16:
		gemmBFloat16(g)
	case size == 4 && runLean(g, vectors):
	case g.Dots != 0:
		gemmDots(g, vectors)
	case size == 4:
		gemmSingle(g, vectors)
	default:
		gemmDouble(g, vectors)
	}
}

// Panels of every width have the same twin, which takes one vector.
func gemmAbreastGo(g *GemmArgs)       { gemmGo[float32](g) }
func gemmSingleGo(g *GemmArgs, _ int) { gemmGo[float32](g) }
func gemmDoubleGo(g *GemmArgs, _ int) { gemmGo[float64](g) }

func gemmFloat16Go(g *GemmArgs)  { gemmHalfGo(g) }
func gemmBFloat16Go(g *GemmArgs) { gemmHalfGo(g) }

func gemmHalfGo(g *GemmArgs) {
	for r := range g.Rows {
		var sums, weights [4]float32
		for tap := range g.Taps {
			for k := range g.Depth {
				a := *(*float32)(unsafe.Add(gemmRun[float32](g, r, tap), k*g.Spacing))
				g.BFormat.Widen(weights[:], (*[4]uint16)(unsafe.Add(g.B, (tap*g.Depth+k)*g.BStride+tap*g.BSkip))[:])
				if g.Widened != nil {
					copy(unsafe.Slice(g.Widened, 4*g.Taps*g.Depth)[4*(tap*g.Depth+k):], weights[:])
				}
				for j, w := range weights {
					sums[j] += a * w
				}
			}
		}
		gemmStore(g, r, sums[:])
	}
}

// gemmGo works in tiles of 2 by 4, whose sums stay in registers.
func gemmGo[T Float](g *GemmArgs) {
	size := int(unsafe.Sizeof(T(0)))
	for r := 0; r < g.Rows; r += 2 {
		var s0, s1, s2, s3, t0, t1, t2, t3 T
		for tap := range g.Taps {
			upper, lower := gemmRun[T](g, r, tap), gemmRun[T](g, min(r+1, g.Rows-1), tap)
			first := unsafe.Add(g.B, tap*(g.Depth*g.BStride+g.BSkip))
			for k := range g.Depth {
				b, s, t := unsafe.Add(first, k*g.BStride), *(*T)(unsafe.Add(upper, k*g.Spacing)), *(*T)(unsafe.Add(lower, k*g.Spacing))
				b0, b1 := *(*T)(b), *(*T)(unsafe.Add(b, size))
				s0, s1, t0, t1 = s0+s*b0, s1+s*b1, t0+t*b0, t1+t*b1
				if size == 4 { // a vector holds only two of float64
					b2, b3 := *(*T)(unsafe.Add(b, 8)), *(*T)(unsafe.Add(b, 12))
					s2, s3, t2, t3 = s2+s*b2, s3+s*b3, t2+t*b2, t3+t*b3
				}
			}
		}
		gemmStore(g, r, []T{s0, s1, s2, s3})
		if r+1 < g.Rows {
			gemmStore(g, r+1, []T{t0, t1, t2, t3})
		}
	}
}

// gemmRun returns the start of one tap's run of a row of A.
func gemmRun[T Float](g *GemmArgs, row, tap int) unsafe.Pointer {
	size := int(unsafe.Sizeof(T(0)))
	offset := row * g.AStride
	switch {
	case g.Table != nil:
		offset = size * int(*(*int32)(unsafe.Add(unsafe.Pointer(g.Table), row*g.TableStride+4*tap)))
		if offset < 0 {
			return g.Zero
		}
	case g.TapOffsets != nil:
		offset += size * int(unsafe.Slice(g.TapOffsets, g.Taps)[tap])
	}
	return unsafe.Add(g.A, offset)
}

func gemmStore[T Float](g *GemmArgs, row int, sums []T) {
	c := unsafe.Slice((*T)(unsafe.Add(g.C, row*g.CStride)), g.Cols)
	for j := range c {
		v := sums[j]
		if g.Bias != nil {
			v += unsafe.Slice((*T)(g.Bias), g.Cols)[j]
		}
		if g.Accumulate != 0 {
			v += c[j]
		}
		if g.Residual != nil {
			v += unsafe.Slice((*T)(unsafe.Add(g.Residual, row*g.ResidualStride)), g.Cols)[j]
		}
		if g.Clamp != 0 {
			v = min(max(v, T(g.Lo)), T(g.Hi))
		}
		c[j] = v
	}
}
