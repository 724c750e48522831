package randgraph

import "github.com/tenon/tenon/tensor"

// image is a value of dims [batch channels height width].
type image struct {
	name                    string
	channels, height, width int
}

func (g *G) feedImage() image {
	batch, x := g.grown(Pick(g, 1, 1, 2, 3)), image{channels: Pick(g, 3, g.width())}
	x.height, x.width = g.grown(g.Int(3, 20)), g.grown(g.Int(3, 30))
	x.name = g.FeedAs(g.Random(tensor.Float32, batch, x.channels, x.height, x.width),
		g.open("batch", batch), x.channels, g.open("height", x.height), g.open("width", x.width))
	return x
}

func convolutional(g *G) {
	x := g.feedImage()
	for range g.Int(1, 6) {
		switch g.Int(0, 9) {
		case 0:
			x.name = g.squeezeAndExcite(x)
		case 1:
			stride := g.Int(1, 2)
			attrs := Attrs{"kernel_shape": []int{3, 3}, "pads": []int{1, 1, 1, 1}, "strides": []int{stride, stride}}
			x = x.strided(g.Op(Pick(g, "MaxPool", "AveragePool"), attrs, x.name), x.channels, stride)
		case 2:
			y := g.convolve(x, 1)
			x = x.strided(g.Op("Concat", Attrs{"axis": 1}, x.name, g.activation(y.name)), x.channels+y.channels, 1)
		case 3, 4:
			x = g.decorate(x)
		default:
			stride := Pick(g, 1, 1, 2)
			y := g.convolve(x, stride)
			y.name = g.finish(x.name, g.affine(y.name, y.channels, []int{1, 1}), stride == 1 && x.channels == y.channels)
			x = y
		}
	}
	switch g.Int(0, 2) {
	case 0:
		g.Out(x.name)
	case 1:
		g.Out(g.Op("Transpose", Attrs{"perm": []int{0, 2, 3, 1}}, x.name))
	default:
		g.Out(g.linear(g.Call("Flatten", g.Call("GlobalAveragePool", x.name)), x.channels, g.width()))
	}
}

// strided describes the result of a padded window that moves over x.
func (x image) strided(name string, channels, stride int) image {
	return image{name, channels, (x.height-1)/stride + 1, (x.width-1)/stride + 1}
}

// decorate applies one of the operators that stand between convolutions in detectors.
func (g *G) decorate(x image) image {
	switch g.Int(0, 6) {
	case 0:
		scales := g.Builder.Constant(tensor.Vector[float32](1, 1, 2, 2)) // float32 in any trial
		return image{g.Op("Resize", Attrs{"mode": Pick(g, "nearest", "linear")}, x.name, "", scales), x.channels, 2 * x.height, 2 * x.width}
	case 1:
		x.name = g.Call("PRelu", x.name, g.weight(3, Pick(g, 1, x.channels), 1, 1))
	case 2:
		extra := g.Int(1, 8)
		x.name, x.channels = g.Call("Pad", x.name, g.List(0, 0, 0, 0, 0, extra, 0, 0)), x.channels+extra
	case 3:
		x.name = g.Op("Softmax", Attrs{"axis": g.Int(1, 3)}, x.name)
	case 4:
		x.name = g.affine(x.name, x.channels, []int{1, 1})
	default:
		x.name = g.activation(g.groupNorm(x))
	}
	return x
}

// groupNorm is as PyTorch exports it.
func (g *G) groupNorm(x image) string {
	groups := g.Int(1, 4)
	for x.channels%groups != 0 {
		groups--
	}
	scale, bias := g.Constant(g.Between(tensor.Float32, 1, Pick(g, 1, 1, 2.0), groups)), g.Constant(tensor.New(tensor.Float32, groups))
	y := g.Op("InstanceNormalization", Attrs{"epsilon": 0.01}, g.Call("Reshape", x.name, g.List(0, groups, -1)), scale, bias)
	y = g.tap(g.Call("Reshape", y, g.Call("Shape", x.name)))
	return g.Commute("Add", g.Commute("Mul", y, g.positive(x.channels, 1, 1)), g.weight(4, x.channels, 1, 1))
}

func (g *G) convolve(x image, stride int) image {
	kernel, dilation := Pick(g, 1, 1, 3, 3, 3, 5), Pick(g, 1, 1, 1, 2)
	groups, channels := 1, Pick(g, x.channels, g.width())
	if g.OneIn(3) {
		groups, channels = x.channels, x.channels*Pick(g, 1, 1, 1, 2)
	} else if x.channels%2 == 0 && g.OneIn(5) {
		groups, channels = 2, 2*g.Int(1, 20)
	}
	attrs, pad := Attrs{"group": groups, "strides": []int{stride, stride}, "dilations": []int{dilation, dilation}}, kernel/2*dilation
	if g.OneIn(5) {
		x.name = g.tap(g.Call("Pad", x.name, g.List(0, 0, pad, pad, 0, 0, pad, pad), g.Number(Pick(g, 0, 0, 1.0))))
	} else {
		attrs["pads"] = []int{pad, pad, pad, pad}
	}
	inputs := []string{x.name, g.weight(x.channels/groups*kernel*kernel, channels, x.channels/groups, kernel, kernel), g.weight(4, channels)}
	return x.strided(g.tap(g.Op("Conv", attrs, inputs[:g.Int(2, 3)]...)), channels, stride)
}

func (g *G) squeezeAndExcite(x image) string {
	narrow, mean := g.Int(1, 12), g.Call("GlobalAveragePool", x.name)
	if g.OneIn(3) {
		mean = g.Reduce("ReduceMean", x.name, true, 2, 3)
	}
	hidden := g.activation(g.Call("Conv", g.tap(mean), g.weight(x.channels, narrow, x.channels, 1, 1), g.weight(4, narrow)))
	gate := g.Call(Pick(g, "Sigmoid", "HardSigmoid"), g.Call("Conv", hidden, g.weight(narrow, x.channels, narrow, 1, 1), g.weight(4, x.channels)))
	return g.Commute("Mul", x.name, g.tap(gate))
}
