package randgraph

import (
	"math"

	"github.com/tenon/tenon/tensor"
)

func quantised(g *G) {
	if g.Flip() {
		staticallyQuantised(g)
		return
	}
	rows, width := g.grown(g.Int(1, 30)), g.width()
	x := g.FeedAs(g.Random(tensor.Float32, rows, width), g.open("batch", rows), width)
	for range g.Int(1, 2) {
		next := g.width()
		q := g.OpN(3, "DynamicQuantizeLinear", nil, x)
		w, scale, zero := g.quantisedWeight(width, Pick(g, nil, []int{next}), width, next)
		sums := g.Op("Cast", Attrs{"to": tensor.Float32}, g.tap(g.Call("MatMulInteger", q[0], w, q[2], zero)))
		y := g.Commute("Add", g.Commute("Mul", sums, g.Commute("Mul", q[1], scale)), g.weight(4, next))
		x, width = g.finish(x, y, next == width), next
	}
	g.Out(x)
}

// quantisedWeight keeps to 7 bits, which no processor's pairwise products overflow.
func (g *G) quantisedWeight(fanIn int, scaleDims []int, dims ...int) (w, scale, zero string) {
	step := math.Sqrt(3/float64(fanIn)) / 63
	return g.Constant(g.Between(tensor.Int8, -63, 63, dims...)), g.Constant(g.Between(tensor.Float32, step/2, step, scaleDims...)),
		g.Constant(tensor.New(tensor.Int8, scaleDims...))
}

// staticallyQuantised draws convolutions between QuantizeLinear and DequantizeLinear.
func staticallyQuantised(g *G) {
	dtype := Pick(g, tensor.Uint8, tensor.Int8)
	round := func(x string) string {
		middle := 0.0
		if dtype == tensor.Uint8 {
			middle = 128
		}
		scale, zero := g.Number(g.Float(0.015, 0.03)), g.Constant(g.Between(dtype, middle-20, middle+20))
		return g.tap(g.Call("DequantizeLinear", g.Call("QuantizeLinear", x, scale, zero), scale, zero))
	}
	x := g.feedImage()
	x.name = round(x.name)
	for range g.Int(1, 3) {
		kernel, stride, groups, channels := Pick(g, 1, 3), Pick(g, 1, 1, 2), 1, Pick(g, x.channels, g.width())
		if g.OneIn(4) {
			groups, channels = x.channels, x.channels
		}
		w, scale, zero := g.quantisedWeight(x.channels/groups*kernel*kernel, Pick(g, nil, []int{channels}), channels, x.channels/groups, kernel, kernel)
		attrs := Attrs{"group": groups, "strides": []int{stride, stride}, "pads": []int{kernel / 2, kernel / 2, kernel / 2, kernel / 2}}
		y := g.Op("Conv", attrs, x.name, g.Op("DequantizeLinear", Attrs{"axis": 0}, w, scale, zero), g.weight(4, channels))
		y = round(g.Call(Pick(g, "Relu", "Identity"), y))
		switch {
		case stride == 1 && channels == x.channels && g.Flip():
			y = round(g.Commute("Add", x.name, y))
		case g.OneIn(4):
			y = round(g.Op("MaxPool", Attrs{"kernel_shape": []int{3, 3}, "pads": []int{1, 1, 1, 1}}, y))
		}
		x = x.strided(y, channels, stride)
	}
	if g.Flip() {
		width := g.width()
		w, scale, zero := g.quantisedWeight(x.channels, Pick(g, nil, []int{width}), x.channels, width)
		features := round(g.Call("Flatten", round(g.Call("GlobalAveragePool", x.name))))
		x.name = round(g.Commute("Add", g.Call("MatMul", features, g.Call("DequantizeLinear", w, scale, zero)), g.weight(1, width)))
	}
	g.Out(x.name)
}
