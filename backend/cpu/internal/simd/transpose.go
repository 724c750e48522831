package simd

// Transpose sets dst[c*dstStride+r] to src[r*srcStride+c] for a source of rows
// by cols elements. It moves bits, so it serves any 4-byte type. The two may not overlap.
func Transpose(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	transposeGo(dst, dstStride, src, srcStride, rows, cols)
}

func transposeGo(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	for r := range rows {
		for c, v := range src[r*srcStride:][:cols] {
			dst[c*dstStride+r] = v
		}
	}
}
