package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// layer is a convolution of square images. A hidden one is padded, and followed
// by ReLU and 2x2 max pooling; the last spans its whole input.
type layer struct {
	inputs, outputs, side, kernel int
	hidden                        bool
	weights, bias                 []float32

	x       []float32 // the latest input
	winners []place   // where each output came from
}

type place struct{ channel, row, column int }

type network []*layer

func newNetwork(random *rand.Rand) network {
	net := network{
		{inputs: 1, outputs: 8, side: imageSide, kernel: 3, hidden: true},
		{inputs: 8, outputs: 16, side: imageSide / 2, kernel: 3, hidden: true},
		{inputs: 16, outputs: len(glyphs), side: imageSide / 4, kernel: imageSide / 4},
	}
	for _, l := range net {
		fanIn := l.inputs * l.kernel * l.kernel
		l.bias = make([]float32, l.outputs)
		for range l.outputs * fanIn {
			l.weights = append(l.weights, float32(random.NormFloat64()/math.Sqrt(float64(fanIn))))
		}
	}
	return net
}

// taps calls visit with the index of each weight and input that meet at p.
func (l *layer) taps(p place, visit func(weight, input int)) {
	if l.hidden {
		p.row, p.column = p.row-l.kernel/2, p.column-l.kernel/2
	}
	for c := range l.inputs {
		for i := max(0, -p.row); i < min(l.kernel, l.side-p.row); i++ {
			for j := max(0, -p.column); j < min(l.kernel, l.side-p.column); j++ {
				visit(((p.channel*l.inputs+c)*l.kernel+i)*l.kernel+j, (c*l.side+p.row+i)*l.side+p.column+j)
			}
		}
	}
}

func (l *layer) convolve(p place) float32 {
	sum := l.bias[p.channel]
	l.taps(p, func(weight, input int) { sum += l.weights[weight] * l.x[input] })
	return sum
}

// silent is the winner of an output that ReLU set to 0, which passes no gradient.
var silent = place{channel: -1}

func (l *layer) forward(x []float32) (y []float32) {
	l.x, l.winners = x, l.winners[:0]
	for channel := range l.outputs {
		if !l.hidden {
			y, l.winners = append(y, l.convolve(place{channel: channel})), append(l.winners, place{channel: channel})
			continue
		}
		for cell, half := 0, l.side/2; cell < half*half; cell++ {
			best, winner := float32(0), silent
			for corner := range 4 {
				p := place{channel, cell/half*2 + corner/2, cell%half*2 + corner%2}
				if sum := l.convolve(p); sum > best {
					best, winner = sum, p
				}
			}
			y, l.winners = append(y, best), append(l.winners, winner)
		}
	}
	return y
}

// backward takes a step against the gradient of the outputs, and returns that of the inputs.
func (l *layer) backward(dy []float32, rate float32) (dx []float32) {
	dx, before := make([]float32, len(l.x)), slices.Clone(l.weights)
	for i, p := range l.winners {
		if p == silent {
			continue
		}
		l.bias[p.channel] -= rate * dy[i]
		l.taps(p, func(weight, input int) {
			dx[input] += dy[i] * before[weight]
			l.weights[weight] -= rate * dy[i] * l.x[input]
		})
	}
	return dx
}

func (net network) probabilities(x []float32) []float32 {
	for _, l := range net {
		x = l.forward(x)
	}
	top, sum := slices.Max(x), float32(0)
	for i := range x {
		x[i] = float32(math.Exp(float64(x[i] - top)))
		sum += x[i]
	}
	for i := range x {
		x[i] /= sum
	}
	return x
}

// learn takes one step of gradient descent on the cross entropy.
func (net network) learn(image []float32, digit int, rate float32) {
	gradient := net.probabilities(image)
	gradient[digit]--
	for _, l := range slices.Backward(net) {
		gradient = l.backward(gradient, rate)
	}
}

func (net network) export(training string) []byte {
	b := onnxtest.New(17)
	b.Metadata(map[string]string{"training": training})
	x := b.Input("image", tensor.Float32, "batch", 1, imageSide, imageSide)
	for _, l := range net {
		weights, bias := tensor.Of(l.weights, l.outputs, l.inputs, l.kernel, l.kernel), b.Constant(tensor.Vector(l.bias...))
		if l.hidden {
			x = b.Op("Conv", onnxtest.Attrs{"pads": slices.Repeat([]int{l.kernel / 2}, 4)}, x, b.Constant(weights), bias)
			x = b.Op("MaxPool", onnxtest.Attrs{"kernel_shape": []int{2, 2}, "strides": []int{2, 2}}, b.Op("Relu", nil, x))
		} else {
			matrix := b.Constant(weights.Reshape(l.outputs, len(l.weights)/l.outputs))
			x = b.Op("Gemm", onnxtest.Attrs{"transB": true}, b.Op("Flatten", nil, x), matrix, bias)
		}
	}
	b.TypedOutput("probabilities", b.Op("Softmax", nil, x), tensor.Float32, "batch", len(glyphs))
	return b.Bytes()
}
