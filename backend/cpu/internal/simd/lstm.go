package simd

import "math"

// LSTMCell sets c[i] to σ(forget[i])*c[i] + σ(input[i])*tanh(candidate[i]), and then
// h[i] to σ(output[i])*tanh(c[i]), where σ is [Sigmoid]. The length is that of h.
func LSTMCell(h, c, input, output, forget, candidate []float32) {
	for lo, hi := range spans(len(h)) {
		lstmCell(h[lo:hi], c[lo:hi], input[lo:hi], output[lo:hi], forget[lo:hi], candidate[lo:hi])
	}
}

func lstmCellGo(h, c, input, output, forget, candidate []float32) {
	gate := func(x float32) float64 { return 1 / (1 + math.Exp(-float64(x))) }
	for i := range h {
		c[i] = float32(gate(forget[i])*float64(c[i]) + gate(input[i])*math.Tanh(float64(candidate[i])))
		h[i] = float32(gate(output[i]) * math.Tanh(float64(c[i])))
	}
}
