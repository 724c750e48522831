package simd

import (
	"math"
	"unsafe"
)

// Attention gives each query a lane. Its matrices then have a column for each
// query, and a softmax over keys needs no sum across lanes.

// ColumnProduct describes C = C·Keep + A·B, where the rows of B and C are Width
// elements that follow each other, and A is read where it lies.
type ColumnProduct struct {
	Rows, Depth int
	Width       int // a whole number of vectors, at most [GemmVectors]

	A                      []float32 // element (r, d) is A[r*RowStride+d*DepthStride]
	RowStride, DepthStride int
	B, C                   []float32
	Keep                   []float32 // a factor for each column of C, or nil to overwrite C
	Dots                   Dots
}

// columnArgs is a checked [ColumnProduct]. Strides are in bytes.
type columnArgs struct {
	a, b, c, keep          unsafe.Pointer
	rows, depth            int
	rowStride, depthStride int
}

// Run computes the product. Rows must be positive.
func (p *ColumnProduct) Run() {
	vectors := p.Width / level.Lanes()
	if p.Rows < 1 || p.Depth < 0 || p.RowStride < 0 || p.DepthStride < 0 || vectors*level.Lanes() != p.Width ||
		vectors < 1 || vectors > GemmVectors() {
		panic("simd: a column product has a bad extent")
	}
	_ = p.C[p.Rows*p.Width-1]
	args := columnArgs{depth: p.Depth, rowStride: 4 * p.RowStride, depthStride: 4 * p.DepthStride}
	if p.Depth > 0 {
		_, _ = p.A[(p.Rows-1)*p.RowStride+(p.Depth-1)*p.DepthStride], p.B[p.Depth*p.Width-1]
		args.b = unsafe.Pointer(&p.B[0])
	}
	if p.Keep != nil {
		args.keep = unsafe.Pointer(&p.Keep[:p.Width][0])
	}
	for row, end := range rowRuns(p.Rows, p.Depth) {
		args.c, args.rows = unsafe.Pointer(&p.C[row*p.Width]), end-row
		if p.Depth > 0 {
			args.a = unsafe.Pointer(&p.A[row*p.RowStride])
		}
		switch p.Dots {
		case DotsAVX512:
			columnDots(&args, vectors)
		case DotsGo:
			columnDotsGo(&args, vectors)
		default:
			columnProduct(&args, vectors)
		}
	}
}

func columnProductGo(args *columnArgs, vectors int) {
	width := vectors * level.Lanes()
	quad := func(p unsafe.Pointer, index int) *[4]float32 { return (*[4]float32)(unsafe.Add(p, 4*index)) }
	for r := range args.rows {
		for col := 0; col < width; col += 4 {
			var s0, s1, s2, s3 float32
			c := quad(args.c, r*width+col)
			if args.keep != nil {
				keep := quad(args.keep, col)
				s0, s1, s2, s3 = c[0]*keep[0], c[1]*keep[1], c[2]*keep[2], c[3]*keep[3]
			}
			for d := range args.depth {
				a, b := *(*float32)(unsafe.Add(args.a, r*args.rowStride+d*args.depthStride)), quad(args.b, d*width+col)
				s0, s1, s2, s3 = s0+a*b[0], s1+a*b[1], s2+a*b[2], s3+a*b[3]
			}
			*c = [4]float32{s0, s1, s2, s3}
		}
	}
}

// ExpColumns takes one block of rows through a running softmax down each of
// len(peak) columns, a whole number of vectors. It raises peak, which must be
// finite, to the column's largest score; sets keep to e**(old peak - peak); turns
// each score into e**(score - peak), or 0 if that is below 2**-100; and sets
// total to total*keep plus the sum of those.
func ExpColumns(scores, peak, total, keep []float32) {
	width := len(peak)
	if width == 0 || width%level.Lanes() != 0 || len(scores)%width != 0 {
		panic("simd: the columns are not whole vectors")
	}
	expColumns(scores, peak, total[:width], keep[:width], len(scores)/width)
}

func expColumnsGo(scores, peak, total, keep []float32, rows int) {
	width := len(peak)
	for c, old := range peak {
		for r := range rows {
			peak[c] = max(peak[c], scores[r*width+c])
		}
		keep[c] = float32(math.Exp(float64(old - peak[c])))
		total[c] *= keep[c]
		for r := range rows {
			scores[r*width+c] = float32(math.Exp(float64(scores[r*width+c] - peak[c])))
			total[c] += scores[r*width+c]
		}
	}
}

// AddOrReplace adds terms[i] to scores[i], or puts it there if it is at most limit.
func AddOrReplace(scores, terms []float32, limit float32) {
	mapSpansWith(addOrReplace, scores, terms[:len(scores)], limit)
}

func addOrReplaceGo(scores, terms []float32, limit float32) {
	for i, term := range terms {
		if term <= limit {
			scores[i] = term
		} else {
			scores[i] += term
		}
	}
}

// Rotate turns each pair (a, b) of elements half the length of x apart into
// (a*cos - b*sin, b*cos + a*sin). For b it takes the cosine and the sine that
// lie the given distance further on.
func Rotate(y, x, cos, sin []float32, distance int) {
	half := len(x) / 2
	_, _, _ = y[:2*half], cos[distance:distance+half], sin[distance:distance+half]
	for lo, hi := range spans(half) {
		rotate(y[lo:], x[lo:], cos[lo:], sin[lo:], hi-lo, half, distance)
	}
}

func rotateGo(y, x, cos, sin []float32, count, half, distance int) {
	for i := range count {
		a, b := x[i], x[half+i]
		y[i], y[half+i] = a*cos[i]-b*sin[i], b*cos[distance+i]+a*sin[distance+i]
	}
}
