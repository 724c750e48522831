package simd

// GemvWidth returns the number of columns in a panel of [Gemv], which is a full one of [Gemm].
func GemvWidth() int { return GemmVectors() * level.Lanes() }

// Gemv adds to y the product of the row x with a matrix whose panels, of len(x) rows each,
// follow one another. The length of y is a multiple of [GemvWidth]. It beats [Gemm] on
// weights that are in a near cache, where the cost of a call and the latency of a sum count.
func Gemv(y, x, panels []float32) {
	width := GemvWidth()
	for step := width * (1 + 8*maxSpan/(width*len(x)+1)); len(y) > 0; {
		step = min(step, len(y))
		gemv(y[:step], x, panels[:step*len(x):len(panels)])
		y, panels = y[step:], panels[step*len(x):]
	}
}

func gemvGo(y, x, panels []float32) {
	for width := GemvWidth(); len(y) >= width; y = y[width:] {
		for _, factor := range x {
			for j, w := range panels[:width] {
				y[j] += factor * w
			}
			panels = panels[width:]
		}
	}
}
