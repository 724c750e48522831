package simd

import "iter"

// Transpose sets dst[c*dstStride+r] to src[r*srcStride+c] for a source of rows
// by cols elements. It moves bits, so it serves any 4-byte type. The two may not overlap.
func Transpose(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	if rows <= 0 || cols <= 0 {
		return
	}
	if dstStride < 0 || srcStride < 0 {
		panic("simd: a stride is negative")
	}
	_, _ = dst[(cols-1)*dstStride+rows-1], src[(rows-1)*srcStride+cols-1]
	const tileCols, blockRows, blockCols = 4, 64, maxSpan / 64
	tileRows := level.Lanes()
	eights := tileRows > 8 && rows < tileRows
	if eights {
		tileRows = 8
	}
	if rows < tileRows || cols < tileCols {
		transposeGo(dst, dstStride, src, srcStride, rows, cols)
		return
	}
	for r, height := range wholeTiles(rows, tileRows, blockRows) {
		for c, width := range wholeTiles(cols, tileCols, blockCols) {
			if eights {
				transposeEights(dst[c*dstStride+r:], dstStride, src[r*srcStride+c:], srcStride, height, width)
			} else {
				transpose(dst[c*dstStride+r:], dstStride, src[r*srcStride+c:], srcStride, height, width)
			}
		}
	}
}

// wholeTiles covers 0..n with runs of whole tiles, each at most a block long, as
// starts and lengths. The last overlaps the one before if n is not a multiple
// of tile, which is a power of two.
func wholeTiles(n, tile, block int) iter.Seq2[int, int] {
	return func(yield func(start, length int) bool) {
		for start := 0; start < n; {
			start = min(start, n-tile)
			length := min(block, (n-start)&^(tile-1))
			if !yield(start, length) {
				return
			}
			start += length
		}
	}
}

func transposeEightsGo(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	transposeGo(dst, dstStride, src, srcStride, rows, cols)
}

func transposeGo(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	if cols < rows { // the longer loop goes inside
		for c := range cols {
			column, at := dst[c*dstStride:][:rows], c
			for r := range column {
				column[r], at = src[at], at+srcStride
			}
		}
		return
	}
	for r := range rows {
		for c, v := range src[r*srcStride:][:cols] {
			dst[c*dstStride+r] = v
		}
	}
}
