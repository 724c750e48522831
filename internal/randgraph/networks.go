package randgraph

import (
	"math"
	"slices"

	"github.com/tenon/tenon/tensor"
)

// Network draws one kind of model, in the forms that exporters use and rewrites look for.
type Network struct {
	Name string
	// Rounds marks a model that quantises inner values, where the least
	// difference in a float can move a result by a whole step.
	Rounds bool
	// Judge says what a [Trial] must give.
	Judge Judge
	draw  func(*G)
}

// Networks lists the kinds of model.
var Networks = []Network{
	{Name: "perceptron", draw: perceptron},
	{Name: "convolutional", draw: convolutional},
	{Name: "transformer", draw: transformer},
	{Name: "elementwise", draw: elementwise},
	{Name: "rearranging", draw: rearranging},
	{Name: "quantised", draw: quantised, Rounds: true},
}

// Draw returns the model for a seed.
func (n Network) Draw(seed int) *G { return n.DrawGrown(seed, 0) }

// DrawGrown returns the same model, with inputs whose open dims are larger.
func (n Network) DrawGrown(seed, growth int) *G {
	g := New(seed, 14, 17, 18, 21)
	g.growth = growth
	n.draw(g)
	return g
}

// weight returns a constant that keeps the scale of a sum of fanIn products near 1.
func (g *G) weight(fanIn int, dims ...int) string {
	reach := math.Sqrt(3 / float64(fanIn))
	return g.Constant(g.shaken(g.Between(tensor.Float32, -reach, reach, dims...)))
}

func (g *G) positive(dims ...int) string {
	return g.Constant(g.Between(tensor.Float32, 0.5, 1.5, dims...))
}

func (g *G) width() int { return Pick(g, g.Int(1, 20), 8*g.Int(1, 6), g.Int(17, 80)) }

func (g *G) activation(x string) string {
	switch g.Int(0, 10) {
	case 0, 1:
		return g.Call("Relu", x)
	case 2:
		return g.Call("Clip", x, Pick(g, "", g.Number(0), g.Number(-0.5)), g.Number(Pick(g, 6, 0.75)))
	case 3:
		return g.Commute("Mul", x, g.tap(g.Call("Sigmoid", x)))
	case 4:
		return g.Commute("Mul", x, g.tap(g.Op("HardSigmoid", Attrs{"alpha": Pick(g, 1.0/6, 0.2)}, x)))
	case 5:
		return g.Call("Div", g.Commute("Mul", x, g.Call("Clip", g.Commute("Add", x, g.Number(3)), g.Number(0), g.Number(6))), g.Number(6))
	case 6:
		return g.Op("LeakyRelu", Attrs{"alpha": g.Float(-0.5, 1.5)}, x)
	case 7:
		return g.Call(Pick(g, "Tanh", "Sigmoid", "HardSwish", "Softplus"), x)
	case 8:
		return g.gelu(x)
	case 9:
		return g.Commute("Mul", x, g.Call("Sigmoid", g.Commute("Mul", x, g.Number(1.702))))
	}
	return x
}

// gelu is now and then slightly wrong, which a rewrite must notice.
func (g *G) gelu(x string) string {
	var curve string
	switch half := g.Number(Pick(g, 0.5, 0.5, 0.5, 0.52)); g.Int(0, 2) {
	case 0:
		curve = g.Call("Erf", g.Call("Div", x, g.Number(math.Sqrt2)))
		return g.Commute("Mul", g.Commute("Mul", x, g.tap(g.Commute("Add", curve, g.Number(1)))), half)
	case 1:
		curve = g.Call("Erf", g.Commute("Mul", x, g.Number(1/math.Sqrt2)))
		return g.Commute("Mul", x, g.Commute("Mul", half, g.Commute("Add", curve, g.Number(1))))
	default:
		cubic := g.Commute("Add", x, g.Commute("Mul", g.Call("Pow", x, g.Number(3)), g.Number(0.044715)))
		curve = g.Call("Tanh", g.Commute("Mul", cubic, g.Number(math.Sqrt(2/math.Pi))))
		return g.Commute("Mul", g.Commute("Mul", x, half), g.Commute("Add", curve, g.Number(1)))
	}
}

// matrix returns a weight, which at the newest opsets may be stored in blocks of 4 or 8 bits.
func (g *G) matrix(from, to int) string {
	if g.Opset < 21 || !g.OneIn(3) {
		return g.weight(from, from, to)
	}
	return g.blocks(from, to)
}

func (g *G) blocks(from, to int) string {
	block, dtype, step := Pick(g, 16, 32), Pick(g, tensor.Int4, tensor.Uint4, tensor.Int8), math.Sqrt(3/float64(from))/8
	blocks, middle := (from+block-1)/block, 0.0
	if dtype == tensor.Uint4 {
		middle = 8
	}
	w := g.Op("DequantizeLinear", Attrs{"axis": 0, "block_size": block}, g.Constant(g.Between(dtype, middle-8, middle+7, from, to)),
		g.Builder.Constant(g.Between(tensor.Float32, step/2, step, blocks, to)), g.Constant(g.Between(dtype, middle-1, middle+1, blocks, to)))
	if !g.trial.Wide {
		return w
	}
	ones := filled(tensor.Float32, func(int) float64 { return 1 }, from, to)
	return g.Call("Mul", g.Op("Cast", Attrs{"to": tensor.Float64}, w), g.Constant(g.shaken(ones)))
}

func (g *G) linear(x string, from, to int) string {
	y := g.tap(g.Call("MatMul", x, g.matrix(from, to)))
	if g.OneIn(4) {
		return y
	}
	return g.tap(g.Commute("Add", y, g.weight(4, to)))
}

func perceptron(g *G) {
	rows, width := g.grown(Pick(g, 1, g.Int(2, 40))), g.width()
	x := g.FeedAs(g.Random(tensor.Float32, rows, width), g.open("batch", rows), width)
	for range g.Int(1, 4) {
		var y string
		next := Pick(g, width, g.width())
		if g.Flip() {
			y = g.linear(x, width, next)
		} else {
			attrs := Attrs{"transB": true, "alpha": Pick(g, 1, 1, 0.5), "beta": Pick(g, 1, 1, -2.0)}
			y = g.Op("Gemm", attrs, x, g.weight(width, next, width), g.weight(4, Pick(g, []int{next}, []int{1, next}, nil)...))
		}
		y = g.affine(y, next, nil)
		x, width = g.finish(x, y, next == width), next
	}
	if g.OneIn(3) {
		powers := g.tap(g.Call("Exp", g.Call("Sub", x, g.Reduce("ReduceMax", x, true, Pick(g, 1, 1, 0)))))
		x = g.Call("Div", powers, g.Reduce("ReduceSum", powers, true, -1))
	}
	g.Out(g.Call(Pick(g, "Identity", "Softmax", "LogSoftmax"), x))
}

// affine may scale and shift each channel. The ones are the axes after the channels'.
func (g *G) affine(x string, channels int, ones []int) string {
	dims := Pick(g, append([]int{channels}, ones...), append([]int{1, channels}, ones...), nil)
	switch g.Int(0, 5) {
	case 0, 1:
		return g.Call("BatchNormalization", x, g.weight(3, channels), g.weight(3, channels), g.weight(3, channels), g.positive(channels))
	case 2:
		return g.Commute("Add", g.tap(g.Commute("Mul", x, g.weight(3, dims...))), g.weight(3, dims...))
	case 3:
		return g.Call("Div", g.Commute("Sub", x, g.weight(3, dims...)), g.positive(dims...))
	}
	return x
}

// finish ends a layer from x to y with an activation and perhaps a residual, in either order.
func (g *G) finish(x, y string, sameDims bool) string {
	switch {
	case !sameDims || g.OneIn(3):
		return g.tap(g.activation(g.tap(y)))
	case g.Flip():
		return g.activation(g.tap(g.Commute("Add", x, y)))
	}
	return g.Commute("Add", x, g.tap(g.activation(y)))
}

func elementwise(g *G) {
	dims := g.Dims(1, 4)
	values := []string{g.Feed(g.Random(tensor.Float32, dims...))}
	for range g.Int(2, 9) {
		x, other := values[len(values)-1], Pick(g, values...)
		if g.Flip() {
			other = g.Either(g.Random(tensor.Float32, g.Broadcastable(dims)...))
		}
		switch g.Int(0, 7) {
		case 0, 1:
			x = g.activation(x)
		case 2, 3:
			x = g.Commute(Pick(g, "Add", "Sub", "Mul", "Min", "Max"), x, other)
		case 4:
			// A neutral constant may still broadcast.
			neutral := Pick(g, 0, 1.0)
			x = g.Commute(Pick(g, "Add", "Sub", "Mul"), x, g.Constant(g.Between(tensor.Float32, neutral, neutral, Pick(g, nil, append([]int{2}, dims...))...)))
		case 5:
			x = g.Call("Div", x, g.Call("Sqrt", g.Commute("Add", g.Call("Pow", other, g.Number(2)), g.Number(1))))
		case 6:
			x = g.Call("Where", g.Either(g.Random(tensor.Bool, g.Broadcastable(dims)...)), x, other)
		default:
			// A round trip through a narrower dtype is not an identity.
			source := g.Feed(g.Random(tensor.Float32, g.Broadcastable(dims)...))
			through := g.Op("Cast", Attrs{"to": Pick(g, tensor.Float64, tensor.Int32, tensor.Bool, tensor.Float32)}, source)
			x = g.Call("Add", g.Call(Pick(g, "Neg", "Abs"), x), g.Op("Cast", Attrs{"to": tensor.Float32}, through))
		}
		values = append(values, g.tap(x))
	}
	g.Out(values[len(values)-1])
}

func rearranging(g *G) {
	dims := g.Dims(2, 4)
	x := g.Feed(g.Random(tensor.Float32, dims...))
	for range g.Int(2, 8) {
		axis, last := g.Int(0, len(dims)-1), len(dims)-1
		switch choice := g.Int(0, 9); {
		case choice <= 2:
			perm, before := g.Perm(len(dims)), slices.Clone(dims)
			for i, from := range perm {
				dims[i] = before[from]
			}
			x = g.Op("Transpose", Attrs{"perm": perm}, x)
		case choice == 3 && axis < last:
			x = g.Call("Reshape", x, g.List(slices.Concat(make([]int, axis), []int{-1}, dims[axis+2:])...))
			dims = slices.Replace(dims, axis, axis+2, dims[axis]*dims[axis+1])
		case choice == 4 && dims[axis] == 1 && last > 0:
			x, dims = g.Call("Squeeze", x, g.List(axis)), slices.Delete(dims, axis, axis+1)
		case choice == 4:
			x, dims = g.Call("Unsqueeze", x, g.List(axis)), slices.Insert(dims, axis, 1)
		case choice == 5:
			start := g.Int(0, dims[axis]-1)
			x = g.Call("Slice", x, g.List(start), g.List(math.MaxInt), g.List(axis))
			dims[axis] -= start
		case choice == 6:
			x = g.Op("Concat", Attrs{"axis": axis}, x, g.Call("Neg", x))
			dims[axis] *= 2
		case choice == 7:
			x, dims[axis] = g.Reduce(Pick(g, "ReduceMean", "ReduceMax"), x, true, axis), 1
		case choice == 8 && last > 0:
			width := g.Int(1, 9)
			x, dims[last] = g.linear(x, dims[last], width), width
		default:
			x = g.activation(g.Commute("Mul", x, g.Either(g.Random(tensor.Float32, g.Broadcastable(dims)...))))
		}
		g.tap(x)
	}
	g.Out(x)
}
