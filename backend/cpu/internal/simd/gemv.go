package simd

// Gemv adds to y the product of the row x with a matrix whose panels, of len(x) rows each, follow
// one another. Their width is one to four vectors, and divides the length of y. It beats [Gemm]
// on weights that are in a near cache, where the cost of a call and the latency of a sum count.
func Gemv(y, x, panels []float32, width int) {
	if lanes := level.Lanes(); width%lanes != 0 || width > 4*lanes || len(y)%width != 0 {
		panic("simd: the panels of Gemv are not whole")
	}
	for step := width * (1 + 8*maxSpan/(width*len(x)+1)); len(y) > 0; {
		step = min(step, len(y))
		gemv(y[:step], x, panels[:step*len(x):len(panels)], width)
		y, panels = y[step:], panels[step*len(x):]
	}
}

func gemvGo(y, x, panels []float32, width int) {
	for ; len(y) > 0; y = y[width:] {
		for _, factor := range x {
			axpyGo(y, panels[:width], factor)
			panels = panels[width:]
		}
	}
}
