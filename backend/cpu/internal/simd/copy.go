package simd

// CopyRows sets dst[r*dstStride+c] to src[r*srcStride+c]. It spares short rows
// a call each. Like [Transpose], it moves bits, and the two may not overlap.
func CopyRows(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	if cols == 0 {
		return
	}
	for r, end := range rowRuns(rows, cols) {
		height := end - r
		copyRows(rowsAt(dst, dstStride, r, height, cols), dstStride, rowsAt(src, srcStride, r, height, cols), srcStride, height, cols)
	}
}

// FillRows sets dst[r*dstStride+c] to src[r*srcStride].
func FillRows(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	if cols == 0 {
		return
	}
	for r, end := range rowRuns(rows, cols) {
		height := end - r
		fillRows(rowsAt(dst, dstStride, r, height, cols), dstStride, rowsAt(src, srcStride, r, height, 1), srcStride, height, cols)
	}
}

// rowsAt returns the memory of some rows, and panics unless all of it is there.
func rowsAt(matrix []float32, stride, first, rows, cols int) []float32 {
	matrix = matrix[first*stride:]
	_ = matrix[(rows-1)*stride:][cols-1]
	return matrix
}

func copyRowsGo(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	for r := range rows {
		copy(dst[r*dstStride:][:cols], src[r*srcStride:])
	}
}

func fillRowsGo(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	for r := range rows {
		row, value := dst[r*dstStride:][:cols], src[r*srcStride]
		for c := range row {
			row[c] = value
		}
	}
}
