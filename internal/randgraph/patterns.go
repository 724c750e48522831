package randgraph

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

// Patterns lists small models that each tempt a rewrite or a tuned kernel, with
// constants and data on which it could go wrong. They are for [Network.Try].
var Patterns = []Network{
	{Name: "scaled clip", draw: scaledClip},
	{Name: "gate in float64", draw: wideGate},
	{Name: "batch norm", draw: batchNorm},
	{Name: "differences", draw: differences},
	{Name: "large bias", draw: largeBias},
	{Name: "own bias", draw: ownBias},
	{Name: "constant layer", draw: constantLayer, Judge: Exact},
	{Name: "ends of a ramp", draw: endsOfRamp, Judge: Exact},
	{Name: "centred integer sums", draw: centredIntegerSums},
	{Name: "ignored channel", draw: ignoredChannel},
	{Name: "block weights", draw: blockWeights},
	{Name: "wide convolution", draw: wideConvolution},
	{Name: "root of a blur", draw: rootOfBlur},
	{Name: "transposed convolution", draw: transposedConvolution},
	{Name: "hidden scores", draw: hiddenScores},
	{Name: "whole quotient", draw: wholeQuotient, Judge: Exact},
	{Name: "whole power", draw: wholePower, Judge: Exact},
	{Name: "whole average", draw: wholeAverage, Judge: Exact},
	{Name: "count in windows", draw: countInWindows, Judge: Exact},
	{Name: "rounded steps", draw: roundedSteps, Judge: AsWritten},
	{Name: "widening mask", draw: wideningMask},
	{Name: "widening angles", draw: wideningAngles},
	{Name: "computed dims", draw: computedDims, Judge: Exact},
}

// filled returns a tensor whose element i is at(i).
func filled(dtype tensor.DType, at func(i int) float64, dims ...int) *tensor.Tensor {
	count, _ := tensor.Count(dims)
	return floats(dtype, lists.Map(lists.Range(0, count), at), dims...)
}

// wholes returns float32 whole numbers from low to high.
func (g *G) wholes(low, high int, dims ...int) *tensor.Tensor {
	return filled(tensor.Float32, func(int) float64 { return float64(g.Int(low, high)) }, dims...)
}

// given makes t an input with its own dims, which no trial spoils.
func (g *G) given(t *tensor.Tensor) string { return g.named(t) }

// outTruncated makes outputs that show whether x just misses a whole number, on either side.
func (g *G) outTruncated(x string) {
	if g.Flip() {
		g.Out(g.Call("Floor", x), g.Call("Ceil", x))
	} else {
		g.Out(g.Op("Cast", Attrs{"to": tensor.Int64}, x), g.Call("Equal", x, g.Call("Round", x)))
	}
}

func scaledClip(g *G) {
	dtype, start, span := Pick(g, tensor.Float32, tensor.Float64), Pick(g, -3, 0, 1e5, 1.7e9), Pick(g, 6, 7, 3600.0)
	number := func(x float64) string { return g.Constant(floats(dtype, []float64{x})) }
	since := g.Call("Sub", g.given(g.Between(dtype, start-span/4, start+span*5/4, 40)), number(start))
	if g.Flip() {
		g.Out(g.Call("Clip", g.Call("Div", since, number(span)), number(0), number(1)))
	} else {
		g.Out(g.Call("Div", g.Call("Clip", since, number(0), number(span)), number(span)))
	}
}

// wideGate has constants that only float32 would take for those of a fused activation.
func wideGate(g *G) {
	x := g.given(g.Random(tensor.Float64, 30))
	number := func(x float64) string { return g.Constant(tensor.Scalar(x)) }
	if g.Flip() {
		g.Out(g.Call("Mul", x, g.Call("Sigmoid", g.Call("Mul", x, number(1.702)))))
		return
	}
	curve := g.Call("Erf", g.Call("Div", x, number(Pick(g, math.Sqrt2, 1.414213))))
	g.Out(g.Call("Mul", g.Call("Mul", x, g.Call("Add", curve, number(1))), number(0.5)))
}

// batchNorm has a channel that lies near a large mean, perhaps after a layer that passes it on.
func batchNorm(g *G) {
	channels, mean, spread := g.Int(2, 20), Pick(g, 1e3, 1e5, 3e6), Pick(g, 0, 2.0)
	first := func(value, others float64) *tensor.Tensor {
		return floats(tensor.Float32, append([]float64{value}, slices.Repeat([]float64{others}, channels-1)...), channels)
	}
	ones := Pick(g, nil, []int{1, 1})
	x := g.given(filled(tensor.Float32, func(i int) float64 {
		if i%channels == 0 {
			return mean + g.Float(-spread, spread)
		}
		return g.Float(-2, 2)
	}, append([]int{9, channels}, ones...)...))
	if g.Flip() {
		identity := filled(tensor.Float32, func(i int) float64 { return float64(1 - min(i%(channels+1), 1)) }, append([]int{channels, channels}, ones...)...)
		x = g.Call([]string{"MatMul", "Conv"}[len(ones)/2], x, g.Constant(identity))
	}
	g.Out(g.Call("BatchNormalization", x, g.positive(channels), g.weight(3, channels), g.Constant(first(mean, 0)), g.Constant(first(spread, 1))))
}

// differences subtracts large numbers exactly, by a product, and then scales or shifts the little that is left.
func differences(g *G) {
	ones := Pick(g, nil, []int{1, 1})
	x := g.given(g.wholes(16e6, 16e6+20, append([]int{12, 2}, ones...)...))
	dims := []int{2, 1}
	if ones != nil {
		dims = []int{1, 2, 1, 1}
	}
	y := g.Call([]string{"MatMul", "Conv"}[len(ones)/2], x, g.Constant(floats(tensor.Float32, []float64{1, -1}, dims...)))
	g.Out(g.Call(Pick(g, "Mul", "Div", "Add"), y, g.Number(g.Float(0.1, 0.9))))
}

// largeBias adds to a long sum a number that would swallow each of its terms, and takes that off again.
func largeBias(g *G) {
	depth, bias := g.Int(200, 400), Pick(g, 4e6, 1e7)
	sums := g.Call("MatMul", g.given(g.Random(tensor.Float32, 8, depth)), g.weight(depth/16, depth, 16))
	g.Out(g.Call("Sub", g.Call("Add", sums, g.Number(bias)), g.Number(bias)))
}

// ownBias is [differences] by a convolution that has a small bias.
func ownBias(g *G) {
	channels := Pick(g, 1, 8)
	x := g.given(g.wholes(16e6, 16e6+20, 1, channels, 5, 6))
	w := g.Constant(filled(tensor.Float32, func(i int) float64 { return float64(1 - i%2*2) }, channels, 1, 1, 2))
	y := g.Op(Pick(g, "Conv", "ConvTranspose"), Attrs{"group": channels}, x, w, g.positive(channels))
	g.Out(g.Call("Slice", y, g.List(1), g.List(5), g.List(3)))
}

// constantLayer normalises a layer that gives nothing but its bias.
func constantLayer(g *G) {
	const width = 8
	bias, zeros := g.Constant(g.Between(tensor.Float32, 0.1, 0.3, width)), g.Constant(tensor.New(tensor.Float32, width))
	y := g.Call("Gemm", g.given(tensor.New(tensor.Float32, 3, width)), g.weight(width, width, width), bias)
	g.Out(g.Call("BatchNormalization", y, g.positive(width), zeros, bias, zeros))
}

// endsOfRamp gives a scaled clip the inputs at which it comes to 0 and 1.
func endsOfRamp(g *G) {
	start, span := -float64(g.Int(0, 7)), float64(g.Int(7, 60))
	since := g.Call("Sub", g.given(floats(tensor.Float32, []float64{start, start + span}, 2)), g.Number(start))
	g.Out(g.Call("Div", g.Call("Clip", since, g.Number(0), g.Number(span)), g.Number(span)))
}

// centredIntegerSums takes a large number from integer sums, exactly, and scales the little that is left.
func centredIntegerSums(g *G) {
	const depth, weight = 64, 127
	x := g.given(filled(tensor.Uint8, func(int) float64 { return float64(g.Int(254, 255)) }, 40, depth))
	sums := g.Call("MatMulInteger", x, g.Constant(filled(tensor.Int8, func(int) float64 { return weight }, depth, 4)))
	centred := g.Call("Add", g.Op("Cast", Attrs{"to": tensor.Float32}, sums), g.Number(-254.5*depth*weight))
	g.Out(g.Call("Mul", centred, g.Number(g.Float(0.1, 0.9))))
}

// ignoredChannel has a channel that is huge throughout, for which some outputs or all have next to no weight, and a hot pixel in another.
func ignoredChannel(g *G) {
	const huge = 1e6
	image, dims, attrs := g.wideImage()
	pixels, taps := image[2]*image[3], dims[2]*dims[3]
	hot := pixels + g.Int(0, pixels-1)
	x := g.given(filled(tensor.Float32, func(i int) float64 {
		if i < pixels || i == hot {
			return huge
		}
		return g.Float(-2, 2)
	}, image...))
	ignoring, gain := Pick(g, dims[0], dims[0]/2), Pick(g, 0, 1/huge)
	w := g.shaken(filled(tensor.Float32, func(i int) float64 {
		if i/taps%dims[1] == 0 && i/taps/dims[1] < ignoring {
			return gain * g.Float(-0.1, 0.1)
		}
		return g.Float(-0.1, 0.1)
	}, dims...))
	y := g.Op("Conv", attrs, x, Pick(g, g.Constant, g.Constant, g.given)(w))
	g.Out(g.Call("Slice", y, g.List(0), g.List(ignoring), g.List(1)))
}

// blockWeights has many weights that are exactly 0, which an outlier must not get past.
func blockWeights(g *G) {
	g.Import("", 21)
	x := g.Feed(g.Random(tensor.Float32, Pick(g, 1, 3, 20), 64))
	g.Out(g.Call("MatMul", x, g.blocks(64, 80)))
}

// wideImage returns dims, and the attributes of a convolution, that repay Winograd's algorithm.
func (g *G) wideImage() (image, weight []int, attrs Attrs) {
	channels, kernel := Pick(g, 24, 32), Pick(g, 3, 3, 5)
	return []int{1, channels, g.Int(21, 26), g.Int(21, 26)}, []int{24, channels, kernel, kernel},
		Attrs{"pads": slices.Repeat([]int{Pick(g, 0, kernel/2, kernel/2, kernel)}, 4)}
}

func wideConvolution(g *G) {
	image, dims, attrs := g.wideImage()
	x, w := g.Feed(g.Random(tensor.Float32, image...)), g.shaken(g.Between(tensor.Float32, -0.1, 0.1, dims...))
	if g.OneIn(3) {
		g.Out(g.Op("Conv", attrs, x, g.given(w)))
	} else {
		g.Out(g.activation(g.Op("Conv", attrs, x, g.Constant(w), g.weight(4, dims[0]))))
	}
}

// rootOfBlur takes the root of sums that are never negative, and are 0 in a blank corner.
func rootOfBlur(g *G) {
	image, dims, attrs := g.wideImage()
	x := g.given(g.besideHole(12, func() float64 { return g.Float(-2, 2) }, image))
	g.Out(g.Call("Sqrt", g.Op("Conv", attrs, g.Call("Mul", x, x), g.Constant(g.Between(tensor.Float32, 0, 0.1, dims...)))))
}

// besideHole returns an image that is 0 in a square at its first corner.
func (g *G) besideHole(side int, draw func() float64, image []int) *tensor.Tensor {
	return filled(tensor.Float32, func(i int) float64 {
		if i%image[3] < side && i/image[3]%image[2] < side {
			return 0
		}
		return draw()
	}, image...)
}

func transposedConvolution(g *G) {
	channels, stride := g.Int(1, 9), g.Int(2, 3)
	x := g.Feed(g.Random(tensor.Float32, 1, channels, g.Int(3, 8), g.Int(3, 8)))
	w := g.weight(channels, channels, g.Int(1, 9), g.Int(stride, 5), g.Int(stride, 5))
	g.Out(g.Op("ConvTranspose", Attrs{"strides": []int{stride, stride}, "pads": g.Ints(4, 0, 1)}, x, w))
}

// countInWindows counts the set pixels of a mask, which may have a large hole.
func countInWindows(g *G) {
	image, dims, attrs := g.wideImage()
	mask := g.besideHole(Pick(g, 0, 12), func() float64 { return float64(g.Int(0, 1)) }, image)
	counts := g.Op("Conv", attrs, g.given(mask), Pick(g, g.Constant, g.Constant, g.given)(g.wholes(Pick(g, 1, -2), 1, dims...)))
	g.Out(Pick(g, counts, g.Call("Equal", counts, g.Number(0))))
}

func wholeQuotient(g *G) {
	weights := g.wholes(1, 700, 3, 1)
	total := 0.0
	for _, w := range weights.Floats() {
		total += w
	}
	grey := filled(tensor.Float32, func(i int) float64 { return float64(i / 3) }, 256, 3)
	sums := g.Call("MatMul", g.given(grey), Pick(g, g.Constant, g.given)(weights))
	y := g.Call(Pick(g, "Identity", "Relu", "Transpose"), g.Call("Div", sums, g.Number(total)))
	if g.OneIn(3) {
		g.Out(y)
	} else {
		g.outTruncated(y)
	}
}

func wholePower(g *G) {
	root, steps := g.Int(2, 10), Pick(g, 1, 1, 2, 4)
	count := int(24/math.Log2(float64(root))) + 1
	exponents := filled(tensor.Float32, func(i int) float64 { return float64(i) / float64(steps) }, count)
	base := tensor.Scalar(float32(math.Pow(float64(root), float64(steps))))
	g.Out(g.Call("Pow", g.Constant(base), Pick(g, g.Constant, g.given)(exponents)))
}

// wholeAverage pools images of whole numbers, in which each channel may have one level.
func wholeAverage(g *G) {
	axes := g.Int(1, 3)
	size := g.Ints(axes, 7, 9)
	pixels, _ := tensor.Count(size)
	levels, noise := g.Ints(24, 1, 255), Pick(g, 0, 30)
	x := g.given(filled(tensor.Float32, func(i int) float64 { return float64(levels[i/pixels] + g.Int(0, noise)) }, append([]int{1, len(levels)}, size...)...))
	g.outTruncated(g.Op("AveragePool", Attrs{"kernel_shape": g.Ints(axes, 2, 7), "pads": g.Ints(2*axes, 0, 1)}, x))
}

// roundedSteps are each correctly rounded, and come to a whole number or 0 only for that reason.
func roundedSteps(g *G) {
	numbers, factor := filled(tensor.Float32, func(i int) float64 { return float64(i + 1) }, 255, 1), g.Number(float64(g.Int(3, 255)))
	x := g.given(numbers)
	switch g.Int(0, 5) {
	case 0:
		tenth := g.Number(0.1)
		less := g.given(filled(tensor.Float32, func(i int) float64 { return -float64(float32(i+1) * 0.1) }, 255, 1))
		g.Out(g.Call("Sqrt", g.Call("Add", g.Call("Mul", x, tenth), less)))
	case 1:
		g.outTruncated(g.Call("Mul", g.Call("Clip", g.Call("Div", x, factor), g.Number(0), g.Number(1)), factor))
	case 2:
		squares := g.Reduce("ReduceMean", g.Call("Mul", x, x), true, -1)
		g.outTruncated(g.Call("Div", x, g.Call("Sqrt", g.Call("Add", squares, g.Number(1e-12)))))
	case 3:
		step := g.Float(0.1, 0.9)
		g.outTruncated(g.Call("Div", g.Call("MatMul", x, g.Constant(floats(tensor.Float32, []float64{step}, 1, 1))), g.Number(step)))
	case 4:
		branch := g.Body()
		branch.Output("power", branch.Op("Pow", nil, g.Call("Reciprocal", x), g.Number(-3)))
		g.outTruncated(g.Op("If", Attrs{"then_branch": branch, "else_branch": branch}, g.given(tensor.Scalar(true))))
	default:
		g.outTruncated(g.Call("Pow", g.Call("Reciprocal", x), g.Number(Pick(g, -2, -3.0))))
	}
}

// attend ends attention, with or without the guard that PyTorch exports.
func (g *G) attend(scores, values string) string {
	weights := g.Op("Softmax", Attrs{"axis": -1}, scores)
	if g.Flip() {
		weights = g.Call("Where", g.Call("IsNaN", weights), g.Number(0), weights)
	}
	return g.Call("MatMul", weights, values)
}

func (g *G) scores(q, k string) string {
	return g.Call("MatMul", q, g.Op("Transpose", Attrs{"perm": []int{0, 1, 3, 2}}, k))
}

// hiddenScores has a key that is huge or not finite, which a Where hides from most queries.
func hiddenScores(g *G) {
	const size = 4
	queries, keys := Pick(g, 1, 2, g.Int(3, 40), g.Int(3, 40)), g.Int(3, 90)
	bad, poison := g.Int(1, keys-2), Pick(g, math.NaN(), math.Inf(1), 1e12, -1e35)
	k := filled(tensor.Float32, func(i int) float64 {
		if i/size%keys == bad && i%size == 0 {
			return poison
		}
		return g.Float(-2, 2)
	}, 1, 2, keys, size)
	rows := Pick(g, 1, queries, queries)
	seen := filled(tensor.Bool, func(i int) float64 {
		if i%keys == bad && i/keys != 1 || i%keys > 0 && g.OneIn(4) {
			return 0
		}
		return 1
	}, rows, keys)
	scores := g.scores(g.given(g.Random(tensor.Float32, 1, 2, queries, size)), g.given(k))
	scores = g.Call("Where", g.given(seen), scores, g.Number(Pick(g, math.Inf(-1), -math.MaxFloat32, -1e9, -1e4, -3)))
	if g.OneIn(4) {
		scores = g.Call(Pick(g, "Add", "Mul"), scores, g.Number(0.5))
	}
	g.Out(g.attend(scores, g.given(g.Random(tensor.Float32, 1, 2, keys, size))))
}

// named makes an input whose first dims have these names.
func (g *G) named(t *tensor.Tensor, names ...any) string {
	for _, d := range t.Dims()[len(names):] {
		names = append(names, d)
	}
	return g.feedAsItIs(t, names...)
}

// wideningMask has a mask of more batches or queries than the scores, whose named dims are 1.
func wideningMask(g *G) {
	batch, queries, masks, rows := Pick(g, 1, 3), Pick(g, 1, 4), Pick(g, 1, 3), Pick(g, 1, 4)
	q := g.named(g.Random(tensor.Float32, batch, 2, queries, 4), "batch", 2, "queries")
	k, v := g.named(g.Random(tensor.Float32, batch, 2, 5, 4), "batch"), g.named(g.Random(tensor.Float32, batch, 2, 5, 4), "batch")
	mask := g.named(g.Random(tensor.Float32, masks, 1, rows, 5), Pick[any](g, masks, "masks", "batch"), 1, Pick[any](g, rows, "rows"))
	if g.OneIn(3) {
		mask = g.Call("Expand", g.given(g.Random(tensor.Float32, 1, 1, 1, 5)), g.Call("Shape", mask))
	}
	y := g.attend(g.Call("Add", g.scores(q, k), mask), v)
	g.Out(y, g.Call("Shape", y))
}

func wideningAngles(g *G) {
	x := g.named(g.Random(tensor.Float32, Pick(g, 1, 2), 3, Pick(g, 1, 5), 4), "batch", 3, "length")
	dims := []int{Pick(g, 1, 2), 1, Pick(g, 1, 5), 4}
	angles := func() string { return g.named(g.Random(tensor.Float32, dims...), "tables", 1, "positions") }
	half := func(start int) string { return g.Call("Slice", x, g.List(start), g.List(start+2), g.List(3)) }
	turned := g.Op("Concat", Attrs{"axis": -1}, g.Call("Neg", half(2)), half(0))
	g.Out(g.Call("Add", g.Call("Mul", x, angles()), g.Call("Mul", turned, angles())))
}

// computedDims takes a size from another input's length, less a little, so that it may come to 0 or -1.
func computedDims(g *G) {
	rows, less := g.Int(1, 3), g.Int(0, 2)
	x := g.named(g.wholes(0, 9, rows, 6), "rows")
	list := g.named(g.wholes(0, 9, max(Pick(g, rows, 0, -1)+less, 0)), Pick(g, "length", "rows"))
	size := g.Call("Sub", g.Call("Shape", list), g.List(less))
	var y string
	switch g.Int(0, 3) {
	case 0:
		y = g.Call("Slice", x, g.List(0), size, g.List(0))
	case 1:
		y = g.Call("Slice", x, size, g.List(math.MaxInt), g.List(0))
	default:
		y = g.Call("Reshape", x, g.Op("Concat", Attrs{"axis": 0}, size, g.List(2, 3)))
	}
	g.Out(g.Call("Flatten", y), g.Call("Shape", y))
}
