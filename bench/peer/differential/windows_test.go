package differential

import (
	"slices"

	"github.com/tenon/tenon/internal/randgraph"
	"github.com/tenon/tenon/tensor"
)

// window draws the attributes of a sliding window, and spatial dims that it fits.
func window(g *graph, dilated bool) (a attrs, kernel, space []int) {
	rank := pick(g, 1, 2, 2, 2, 2, 3)
	kernel, dilations := g.Ints(rank, 1, 4), slices.Repeat([]int{1}, rank)
	if g.Flip() {
		kernel = slices.Repeat([]int{pick(g, 1, 2, 3, 3, 5)}, rank)
	}
	a = some(g, attrs{"strides": pick(g, g.Ints(rank, 1, 3), slices.Repeat([]int{g.Int(1, 2)}, rank))})
	a["kernel_shape"] = kernel
	pads := make([]int, 2*rank)
	for i := range pads {
		pads[i] = g.Int(0, kernel[i%rank]-1)
	}
	if strides, _ := a["strides"].([]int); g.OneIn(3) && slices.Max(append(strides, 1)) <= slices.Min(kernel) {
		// ONNX Runtime sizes SAME padding without the dilation, and lets a long stride make it negative.
		a["auto_pad"], dilated = pick(g, "SAME_UPPER", "SAME_LOWER", "VALID"), false
	} else {
		a["pads"] = pads
	}
	if dilated && g.OneIn(3) {
		dilations = g.Ints(rank, 1, 3)
		a["dilations"] = dilations
	}
	for i := range kernel {
		space = append(space, (kernel[i]-1)*dilations[i]+g.Int(1, 36/rank/rank))
	}
	return a, kernel, space
}

// filters draws groups, and the channels into and out of each.
func filters(g *graph, a attrs) (groups, in, out int) {
	groups, in, out = pick(g, 1, 1, 2, 3), pick(g, g.Int(1, 5), g.Int(6, 36)), pick(g, g.Int(1, 5), g.Int(6, 70))
	if g.OneIn(4) {
		groups, in, out = g.Int(2, 40), 1, pick(g, 1, 1, 2)
	}
	a["group"] = groups
	return groups, in, out
}

func shape(batch, channels int, space []int) []int { return append([]int{batch, channels}, space...) }

var windows = []family{
	{name: "Conv", opsets: since(7), draw: func(g *graph) {
		a, kernel, space := window(g, true)
		groups, in, out := filters(g, a)
		if g.Flip() {
			delete(a, "kernel_shape")
		}
		x := feed(g, f32, shape(g.Int(1, 2), groups*in, space)...)
		g.Out(g.Op("Conv", a, x, either(g, shape(groups*out, in, kernel)...), perhaps(g, either(g, groups*out))))
	}},
	{name: "ConvTranspose", opsets: since(11), draw: func(g *graph) {
		a, kernel, space := window(g, true)
		groups, in, out := filters(g, a)
		if strides, ok := a["strides"].([]int); ok && a["auto_pad"] == nil {
			extra := within(g, strides)
			for i := range extra {
				extra[i]--
			}
			a["output_padding"] = extra
		}
		x := feed(g, f32, shape(g.Int(1, 2), groups*in, space)...)
		g.Out(g.Op("ConvTranspose", a, x, either(g, shape(groups*in, out, kernel)...), perhaps(g, either(g, groups*out))))
	}},
	{name: "MaxPool", opsets: since(10), draw: func(g *graph) {
		a, _, space := window(g, true)
		a["ceil_mode"], a["storage_order"] = a["auto_pad"] == nil && g.Flip(), g.OneIn(4)
		g.Out(g.OpN(g.Int(1, 2), "MaxPool", a, feed(g, f32, shape(g.Int(1, 2), g.Int(1, 20), space)...))...)
	}},
	{name: "AveragePool", opsets: since(10), draw: func(g *graph) {
		a, _, space := window(g, g.Opset >= 19)
		a["ceil_mode"], a["count_include_pad"] = a["auto_pad"] == nil && g.Flip(), g.Flip()
		g.Out(g.Op("AveragePool", a, feed(g, f32, shape(g.Int(1, 2), g.Int(1, 20), space)...)))
	}},
	{name: "LpPool", opsets: since(11), draw: func(g *graph) {
		a, _, space := window(g, g.Opset >= 18)
		a["p"] = g.Int(1, 3)
		g.Out(g.Op("LpPool", a, feed(g, f32, shape(g.Int(1, 2), g.Int(1, 5), space)...)))
	}},
	{name: "GlobalPool", opsets: []int{7, 13, 21}, draw: func(g *graph) {
		x := feed(g, f32, g.Dims(3, 5)...)
		g.Out(g.Call("GlobalAveragePool", x), g.Call("GlobalMaxPool", x), g.Op("GlobalLpPool", some(g, attrs{"p": g.Int(1, 3)}), x))
	}},
	{name: "MaxUnpool", opsets: since(11), draw: func(g *graph) {
		k := g.Ints(2, 1, 3)
		a := attrs{"kernel_shape": k, "strides": k}
		g.Out(g.Op("MaxUnpool", a, g.OpN(2, "MaxPool", a, feed(g, f32, g.Int(1, 2), g.Int(1, 3), k[0]*g.Int(1, 4), k[1]*g.Int(1, 4)))...))
	}},
	{name: "Col2Im", opsets: since(18), draw: func(g *graph) {
		block, strides, dilations, pads := g.Ints(2, 1, 3), g.Ints(2, 1, 3), g.Ints(2, 1, 2), g.Ints(4, 0, 2)
		space, blocks := g.Ints(2, 5, 9), 1
		for i := range space {
			blocks *= (space[i]+pads[i]+pads[i+2]-(block[i]-1)*dilations[i]-1)/strides[i] + 1
		}
		x := feed(g, f32, g.Int(1, 2), g.Int(1, 3)*count(block), blocks)
		g.Out(g.Op("Col2Im", attrs{"strides": strides, "dilations": dilations, "pads": pads}, x, list(g, space...), list(g, block...)))
	}},
	{name: "Resize", opsets: since(13), draw: resize},
	{name: "Upsample", opsets: []int{7, 9, 10}, draw: func(g *graph) {
		a, x := attrs{"mode": pick(g, "nearest", "linear")}, feed(g, f32, shape(g.Int(1, 2), g.Int(1, 5), g.Ints(2, 4, 20))...)
		scales := []float32{1, 1, pick[float32](g, 1, 1.5, 2, 3), pick[float32](g, 1, 1.25, 2, 4)}
		if g.Opset == 7 {
			a["scales"] = scales
			g.Out(g.Op("Upsample", a, x))
			return
		}
		g.Out(g.Op(map[int]string{9: "Upsample", 10: "Resize"}[g.Opset], a, x, g.Either(tensor.Vector(scales...))))
	}},
	{name: "GridSample", opsets: since(20), draw: func(g *graph) {
		rank, batch := pick(g, 2, 2, 3), g.Int(1, 2)
		a := some(g, attrs{
			"mode": []string{"linear", "nearest", "cubic"}[g.Int(0, 4-rank)], "padding_mode": pick(g, "zeros", "border", "reflection"), "align_corners": g.Flip(),
		})
		reach := 1.5
		if a["mode"] == "cubic" && a["padding_mode"] == "border" {
			reach = 1 // further out, ONNX Runtime overshoots the border's values
		}
		grid := g.Feed(g.Between(f32, -reach, reach, slices.Concat([]int{batch}, g.Ints(rank, 1, 4), []int{rank})...))
		g.Out(g.Op("GridSample", a, feed(g, f32, shape(batch, g.Int(1, 3), g.Ints(rank, 2, 6))...), grid))
		g.Out(g.Op("AffineGrid", attrs{"align_corners": g.Flip()}, feed(g, f32, batch, rank, rank+1), list(g, shape(batch, 1, g.Ints(rank, 2, 5))...)))
	}},
	{name: "RoiAlign", opsets: []int{10, 13, 16, 21}, draw: func(g *graph) {
		a := attrs{"output_height": g.Int(1, 4), "output_width": g.Int(1, 4), "sampling_ratio": g.Int(0, 3), "spatial_scale": pick(g, 1, 0.5)}
		from(g, 16, a, "coordinate_transformation_mode", pick(g, "half_pixel", "output_half_pixel"))
		regions := g.Int(1, 4)
		g.Out(g.Op("RoiAlign", a, feed(g, f32, 2, g.Int(1, 3), g.Int(4, 12), g.Int(4, 12)), g.Feed(boxes(g, regions)), list(g, g.Ints(regions, 0, 1)...)))
	}},
	{name: "NonMaxSuppression", opsets: since(11), draw: func(g *graph) {
		batch, n := g.Int(1, 2), g.Int(1, 40)
		g.Out(g.Op("NonMaxSuppression", some(g, attrs{"center_point_box": g.Flip()}),
			g.Feed(boxes(g, batch*n).Reshape(batch, n, 4)), feed(g, f32, batch, g.Int(1, 3), n), list(g, g.Int(0, 12)),
			perhaps(g, g.Either(g.Between(f32, 0, 1, 1))), perhaps(g, either(g, 1))))
	}},
}

func boxes(g *graph, n int) *tensor.Tensor {
	corners := floats(g, 4*n, 0, 6)
	for box := range slices.Chunk(corners, 4) {
		box[2], box[3] = box[2]+box[0], box[3]+box[1]
	}
	return tensor.Of(corners, n, 4)
}

func resize(g *graph) {
	dims, mode := shape(g.Int(1, 2), g.Int(1, 5), g.Ints(2, 2, 12)), pick(g, "nearest", "linear", "cubic")
	transform := pick(g, "half_pixel", "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize", "half_pixel_symmetric")
	if transform == "half_pixel_symmetric" && g.Opset < 19 {
		transform = "asymmetric"
	}
	a, roi := attrs{"mode": mode, "coordinate_transformation_mode": transform}, ""
	switch mode {
	case "nearest":
		a["nearest_mode"] = pick(g, "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
	case "cubic":
		a["cubic_coeff_a"], a["exclude_outside"] = pick(g, -0.75, -0.5), g.Flip()
	}
	if mode != "nearest" && transform == "half_pixel" {
		from(g, 18, a, "antialias", g.Flip())
	}
	if transform == "tf_crop_and_resize" {
		low, high := floats(g, 2, -0.2, 0.4), floats(g, 2, 0.6, 1.2)
		roi, a["extrapolation_value"] = g.Either(tensor.Vector(0, 0, low[0], low[1], 1, 1, high[0], high[1])), 7.0
	}
	if g.Flip() {
		if transform == "align_corners" || transform == "tf_crop_and_resize" {
			dims = shape(dims[0], dims[1], []int{4 * g.Int(1, 3), 4 * g.Int(1, 3)}) // ONNX Runtime rounds the scaled length down
		}
		scale := func() float32 { return pick[float32](g, 0.5, 0.75, 1.5, 2, 2, 3, 4) }
		g.Out(g.Op("Resize", a, feed(g, f32, dims...), roi, g.Either(tensor.Vector(1, 1, scale(), scale()))))
		return
	}
	space := g.Ints(2, 1, 20)
	for i := range space {
		if roi != "" && space[i] == dims[2+i] {
			space[i]++ // ONNX Runtime does not crop an axis that keeps its length
		}
	}
	sizes := randgraph.Int64s(shape(dims[0], dims[1], space)...)
	g.Out(g.Op("Resize", a, feed(g, f32, dims...), roi, "", pick(g, g.Constant(sizes), g.FeedAs(sizes, 4))))
}
