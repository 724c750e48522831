package differential

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/randgraph"
	"github.com/tenon/tenon/tensor"
)

var movement = []family{
	{name: "Transpose", opsets: since(9), draw: func(g *graph) {
		dims := mayBeEmpty(g, g.Dims(1, 6))
		g.Out(g.Op("Transpose", some(g, attrs{"perm": g.Perm(len(dims))}), feed(g, anyDType(g), dims...)))
	}},
	{name: "Reshape", opsets: since(9), draw: func(g *graph) {
		dims := g.Dims(1, 5)
		x, kept := feed(g, anyDType(g), dims...), g.Int(0, len(dims))
		shape := slices.Clone(dims[kept:])
		slices.Reverse(shape)
		shape = append(make([]int, kept), append(shape, 1)...)
		if g.Flip() {
			shape[g.Int(0, len(shape)-1)] = -1
		}
		g.Out(g.Call("Reshape", x, list(g, shape...)), g.Op("Flatten", some(g, attrs{"axis": pick(g, len(dims), anyAxis(g, len(dims)))}), x))
	}},
	{name: "Squeeze", opsets: since(9), draw: func(g *graph) {
		dims, a := g.Dims(0, 3), attrs{}
		rank := len(dims) + g.Int(1, 3)
		axes := someAxes(g, rank)
		axes = axes[:min(len(axes), rank-len(dims))]
		for i, axis := range axes {
			axes[i] = axis % (len(dims) + len(axes))
		}
		x := g.Op("Unsqueeze", a, attrOrInput(g, 13, a, "axes", axes, feed(g, anyDType(g), dims...))...)
		g.Out(x, g.Call("Squeeze", x), g.Op("Squeeze", a, attrOrInput(g, 13, a, "axes", axes, x)...))
	}},
	{name: "Shape", opsets: since(15), draw: func(g *graph) {
		x := feed(g, f32, mayBeEmpty(g, g.Dims(0, 4))...)
		shape := g.Op("Shape", some(g, attrs{"start": g.Int(-6, 6), "end": g.Int(-6, 6)}), x)
		sums := g.Call(pick(g, "Add", "Sub", "Mul", "Min", "Max"), shape, g.List(g.Int(-9, 9)))
		divisor := g.List(pick(g, -3, -1, 2, 4))
		g.Out(shape, g.Call("Size", x), g.Call("Div", sums, divisor), g.Op("Mod", attrs{"fmod": g.Flip()}, sums, divisor), g.Call("Less", sums, shape))
		g.Out(g.Op("ConstantOfShape", some(g, attrs{"value": g.Random(anyNumber(g), 1)}), shape))
	}},
	{name: "Slice", opsets: since(9), draw: func(g *graph) {
		dims := mayBeEmpty(g, g.Dims(1, 4))
		x, axes := feed(g, anyDType(g), dims...), someAxes(g, len(dims))
		var starts, ends, steps []int
		for _, axis := range axes {
			size, step := at(dims, axis), pick(g, 1, 1, 2, 3, -1, -2)
			starts, steps = append(starts, g.Int(-size-2, size+2)), append(steps, step)
			ends = append(ends, pick(g, g.Int(-size-2, size+2), math.MaxInt*min(max(step, -1), 1)))
		}
		if g.Opset < 10 {
			g.Out(g.Op("Slice", attrs{"starts": starts, "ends": ends, "axes": axes}, x))
			return
		}
		g.Out(g.Call("Slice", x, list(g, starts...), list(g, ends...), list(g, axes...), perhaps(g, list(g, steps...))))
	}},
	{name: "Concat", opsets: since(9), draw: func(g *graph) {
		dims, dtype, inputs := g.Dims(1, 4), anyDType(g), []string{}
		axis := anyAxis(g, len(dims))
		for range g.Int(1, 4) {
			inputs = append(inputs, feed(g, dtype, with(dims, axis, g.Int(0, 6))...))
		}
		g.Out(g.Op("Concat", attrs{"axis": axis}, inputs...))
	}},
	{name: "Split", opsets: since(9), draw: func(g *graph) {
		dims, sizes, total := g.Dims(1, 4), g.Ints(g.Int(1, 4), 0, 5), 0
		for _, size := range sizes {
			total += size
		}
		axis, n := anyAxis(g, len(dims)), len(sizes)
		a, b, even := attrs{"axis": axis}, attrs{"axis": axis}, n*g.Int(3, 6)
		g.Out(g.OpN(n, "Split", a, attrOrInput(g, 13, a, "split", sizes, feed(g, anyDType(g), with(dims, axis, total)...))...)...)
		if g.Opset >= 18 {
			b["num_outputs"], even = n, even-g.Int(0, 2)
		}
		g.Out(g.OpN(n, "Split", b, feed(g, f32, with(dims, axis, even)...))...)
	}},
	{name: "Expand", opsets: since(9), draw: func(g *graph) {
		dims := mayBeEmpty(g, g.Dims(1, 4))
		small := g.Broadcastable(dims)
		x := feed(g, anyDType(g), small...)
		g.Out(g.Call("Expand", x, list(g, g.Broadcastable(dims)...)))
		g.Out(g.Call("Tile", feed(g, anyDType(g), dims...), list(g, mayBeEmpty(g, g.Ints(len(dims), 1, 3))...)))
	}},
	{name: "Pad", opsets: since(7), draw: func(g *graph) {
		dims, mode := g.Ints(g.Int(1, 4), 3, 7), pick(g, "constant", "reflect", "edge", "wrap")
		if mode == "wrap" && g.Opset < 19 {
			mode = "constant"
		}
		a, dtype, axes, rank := attrs{"mode": mode}, anyNumber(g), "", len(dims)
		if g.Opset >= 18 && g.Flip() {
			chosen := someAxes(g, rank)
			axes, rank = list(g, chosen...), len(chosen)
		}
		pads := g.Ints(2*rank, 0, 2)
		if mode == "constant" {
			pads = g.Ints(2*rank, -1, 4)
		}
		if g.Opset < 11 {
			a["pads"], a["value"] = pads, g.Float(-1, 1)
			g.Out(g.Op("Pad", a, feed(g, f32, dims...)))
			return
		}
		inputs := []string{feed(g, dtype, dims...), list(g, pads...), perhaps(g, g.Either(g.Random(dtype)))}
		if axes != "" {
			inputs = append(inputs, axes)
		}
		g.Out(g.Op("Pad", a, inputs...))
	}},
	{name: "Gather", opsets: since(11), draw: func(g *graph) {
		dims := g.Dims(1, 4)
		// No strings: ONNX Runtime's Gather copies only the first of each row.
		x, axis := feed(g, pick(g, f32, i64, u8), dims...), anyAxis(g, len(dims))
		size := at(dims, axis)
		g.Out(g.Op("Gather", attrs{"axis": axis}, x, indices(g, size, mayBeEmpty(g, g.Ints(g.Int(0, 3), 1, 3))...)))
		g.Out(g.Op("GatherElements", attrs{"axis": axis}, x, indices(g, size, with(within(g, dims), axis, g.Int(1, 7))...)))
	}},
	{name: "GatherND", opsets: since(12), draw: func(g *graph) {
		dims := g.Dims(1, 4)
		batch := g.Int(0, len(dims)-1)
		depth := g.Int(1, len(dims)-batch)
		limit := float64(slices.Min(dims[batch:][:depth]))
		where := g.Between(i64, -limit, limit-1, slices.Concat(dims[:batch], g.Ints(g.Int(0, 2), 1, 3), []int{depth})...)
		g.Out(g.Op("GatherND", attrs{"batch_dims": batch}, feed(g, anyDType(g), dims...), g.Either(where)))
	}},
	{name: "Scatter", opsets: since(18), draw: func(g *graph) {
		dims, dtype, reduction := g.Dims(1, 4), anyNumber(g), pick(g, "none", "add", "mul", "min", "max")
		x, axis := feed(g, dtype, dims...), anyAxis(g, len(dims))
		// With no reduction, the result of a repeated index is not defined.
		repeats := 1
		if reduction != "none" {
			repeats = g.Int(1, 6)
		}
		updates := with(within(g, dims), axis, repeats)
		g.Out(g.Op("ScatterElements", attrs{"axis": axis, "reduction": reduction}, x, indices(g, at(dims, axis), updates...), feed(g, dtype, updates...)))
		depth := g.Int(1, len(dims))
		limit := float64(slices.Min(dims[:depth]))
		where := g.Either(g.Between(i64, -limit, limit-1, repeats, depth))
		g.Out(g.Op("ScatterND", attrs{"reduction": reduction}, x, where, feed(g, dtype, append([]int{repeats}, dims[depth:]...)...)))
	}},
	{name: "Select", opsets: since(11), draw: func(g *graph) {
		dims := g.Dims(1, 3)
		x, axis := g.Feed(g.Between(i64, 0, 2, dims...)), anyAxis(g, len(dims))
		g.Out(g.Call("NonZero", x), g.Op("Compress", some(g, attrs{"axis": axis}), x, feed(g, tensor.Bool, g.Int(1, at(dims, axis)))))
		g.Out(g.OpN(g.Int(1, 4), "Unique", some(g, attrs{"axis": axis, "sorted": g.Flip()}), x)...)
	}},
	{name: "OneHot", opsets: since(11), draw: func(g *graph) {
		dims := g.Dims(1, 3)
		depth := g.Either(tensor.Scalar(int64(g.Int(1, 9))))
		g.Out(g.Op("OneHot", some(g, attrs{"axis": anyAxis(g, len(dims)+1)}), feed(g, i64, dims...), depth, g.Either(g.Random(pick(g, f32, i64), 2))))
	}},
	{name: "Range", opsets: since(11), draw: func(g *graph) {
		dtype := anyNumber(g)
		step := g.Call(pick(g, "Identity", "Neg"), g.Either(g.Between(dtype, pick(g, 1, 1.5), 3)))
		g.Out(g.Call("Range", feed(g, dtype), g.Either(g.Random(dtype)), step))
	}},
	{name: "Triangles", opsets: since(14), draw: func(g *graph) {
		diagonal := perhaps(g, g.Either(tensor.Scalar(int64(g.Int(-7, 7)))))
		g.Out(g.Op("Trilu", some(g, attrs{"upper": g.Flip()}), feed(g, pick(g, f32, f64, i64), mayBeEmpty(g, g.Dims(2, 4))...), diagonal))
		g.Out(g.Op("EyeLike", some(g, attrs{"k": g.Int(-6, 6), "dtype": anyNumber(g)}), feed(g, f32, g.Dims(2, 2)...)))
	}},
	{name: "DepthToSpace", opsets: since(11), draw: func(g *graph) {
		block, d := g.Int(1, 3), g.Dims(4, 4)
		g.Out(g.Op("DepthToSpace", attrs{"blocksize": block, "mode": pick(g, "DCR", "CRD")}, feed(g, f32, d[0], d[1]*block*block, d[2], d[3])))
		g.Out(g.Op("SpaceToDepth", attrs{"blocksize": block}, feed(g, f32, d[0], d[1], d[2]*block, d[3]*block)))
	}},
	{name: "ReverseSequence", opsets: since(10), draw: func(g *graph) {
		dims, time := g.Dims(2, 4), g.Int(0, 1)
		lengths := list(g, g.Ints(dims[1-time], 1, dims[time])...)
		g.Out(g.Op("ReverseSequence", attrs{"time_axis": time, "batch_axis": 1 - time}, feed(g, anyDType(g), dims...), lengths))
	}},
	{name: "CenterCropPad", opsets: since(18), draw: func(g *graph) {
		dims := g.Dims(1, 4)
		axes := someAxes(g, len(dims))
		g.Out(g.Op("CenterCropPad", attrs{"axes": axes}, feed(g, f32, dims...), list(g, g.Ints(len(axes), 1, 8)...)))
	}},
	{name: "Sequences", opsets: since(11), draw: func(g *graph) {
		dims := g.Dims(1, 3)
		axis, position := anyAxis(g, len(dims)), func(low, high int) string { return g.Either(tensor.Scalar(int64(g.Int(low, high)))) }
		x, n := feed(g, f32, dims...), at(dims, axis)
		s := g.Op("SplitToSequence", attrs{"axis": axis}, x)
		s = g.Call("SequenceInsert", s, g.Call("Neg", g.Call("SequenceAt", s, position(-n, n-1))), perhaps(g, position(-n, n)))
		s = g.Call("SequenceErase", s, perhaps(g, position(-n-1, n)))
		g.Out(g.Call("SequenceLength", s), g.Op("ConcatFromSequence", attrs{"axis": anyAxis(g, len(dims)), "new_axis": g.Flip()}, s))
		chunks := g.Op("SplitToSequence", attrs{"axis": axis}, x, pick(g, position(1, 4), g.Constant(randgraph.Int64s(1, n-1))))
		g.Out(g.Call("SequenceAt", chunks, position(-1, 0)))
	}},
}

// indices adds indices, from either end, into an axis of the given size.
func indices(g *graph, size int, dims ...int) string {
	return g.Either(g.Between(pick(g, i32, i64), -float64(size), float64(size-1), dims...))
}

// within returns dims that are no larger than the given ones.
func within(g *graph, dims []int) (smaller []int) {
	for _, d := range dims {
		smaller = append(smaller, pick(g, d, g.Int(1, d)))
	}
	return smaller
}
