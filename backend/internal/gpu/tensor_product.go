package gpu

import (
	"slices"

	"github.com/tenon/tenon/operator"
)

// tensorProduct is a product whose factors are each a matrixList. Its batch gives the number of a matrix in each.
type tensorProduct struct {
	product              product
	tiles                int
	aMatrices, bMatrices int
	aSize, bSize         int
	implicit             bool
	images               int
	tapDepth             divisor
	quads                bool
}

// multiplyOnTensorCores launches a product, unless the device or the sizes do not suit them.
func (p *plan) multiplyOnTensorCores(f form, q product, of factors) (launched bool) {
	const mostPacked, leastSide, leastDepth = 1 << 30, 32, 16
	planes := floatPlanes
	if q.narrowA && q.narrowB {
		planes = 1
	}
	if !p.hasTensorTiling(planes) || q.k == 0 || planes > 1 && (min(q.m, q.n) < leastSide || q.k < leastDepth) {
		return false
	}
	t, packer := describeFactors(f, q, of.batch, planes)
	if packer.elements() > mostPacked {
		return false
	}
	t.product.batch = p.walk(packer.batch)
	tiling := p.chooseTensorTiling(&t.product, planes)

	var inPlace spans
	if packer.a.inPlace {
		inPlace = append(inPlace, of.a.span)
	}
	if packer.b.inPlace {
		inPlace = append(inPlace, of.b.span)
	}
	p.ifAligned(inPlace, func() {
		of := of
		of.a.span, of.b.span = p.pack(packer, q, of.a.span, of.b.span)
		p.launchTensorProduct(tiling, t, packer, of)
	}, func() {
		p.multiplyWhole(f, q, of)
	})
	return true
}

func (p *plan) launchTensorProduct(tiling tensorTiling, t tensorProduct, packer packer, of factors) {
	whole, q := t.product, &t.product
	reads, c := spans{of.a.span, of.b.span, of.bias, of.residual}, of.c
	t.tiles, t.quads = q.tiles()*int(q.parts), q.hasQuads(of.batch)
	if q.parts > 1 {
		q.cRow, q.cColumn, q.scale, q.activation, q.narrowC = q.n, straight(1), 1, operator.Activation{}, false
		reads, c = spans{of.a.span, of.b.span, absent, absent}, p.scratch(q.batches*q.m*q.n*int(q.parts))
		t.quads = q.n%4 == 0
	}
	task := &Task{Groups: t.tiles, Params: p.encode(t)}
	if tiling.program.Capability == hopper {
		task.Groups, task.Shared = min(t.tiles, p.traits.Units*tiling.resident), tiling.shared
		task.Maps = tensorMaps(tiling, t, packer)
	}
	p.launch(tiling.program, "multiply", task, reads, spans{c})
	if q.parts > 1 {
		p.addParts(whole, c, of)
	}
}

// hasQuads reports whether every four columns are neighbours in c, at a multiple of four.
func (q *product) hasQuads(batch path) bool {
	numbers := []int{q.n, q.cRow, int(q.cColumn.period), q.cColumn.leap}
	for _, a := range batch.axes {
		numbers = append(numbers, a.step[2], a.step[3]*q.biasColumn)
	}
	return q.cColumn.step == 1 && !slices.ContainsFunc(numbers, func(n int) bool { return n%4 != 0 })
}

func tensorMaps(tiling tensorTiling, t tensorProduct, packer packer) []TensorMap {
	const size, swizzle = 2, 128
	boxes := func(span, width, height, pitch, matrices, boxHeight int) TensorMap {
		return TensorMap{
			Span: span, ElementSize: size, Swizzle: swizzle, Box: []int{slabDepth, boxHeight, 1},
			Dims: []int{width, height, matrices * packer.planes}, Strides: []int{pitch * size, pitch * height * size},
		}
	}
	q := t.product
	a := boxes(0, q.aRow, q.m, q.aRow, t.aMatrices, tiling.rows)
	switch {
	case q.bDepth > 1:
		return []TensorMap{a, boxes(1, q.n, q.k, q.bDepth, t.bMatrices, slabDepth)}
	case !t.implicit:
		return []TensorMap{a, boxes(1, q.bColumn, q.n, q.bColumn, t.bMatrices, tiling.columns)}
	}
	rows, columns, pixel := q.window[0], q.window[1], q.bColumn*size
	return []TensorMap{a, {
		Span: 1, ElementSize: size, Swizzle: swizzle,
		Dims:    []int{q.bColumn, int(columns.in), int(rows.in), t.images * t.bMatrices * packer.planes},
		Strides: []int{pixel, pixel * int(columns.in), pixel * int(columns.in*rows.in)},
		Steps:   []int{1, int(columns.stride), int(rows.stride), 1},
		Im2col: &Im2col{
			Lower: []int{-columns.before, -rows.before}, Upper: []int{columns.lastCorner(), rows.lastCorner()},
			Channels: slabDepth, Pixels: tiling.columns,
		},
	}}
}

// lastCorner is how far past the last input the last window starts.
func (s slide) lastCorner() int { return int((s.out-1)*s.stride-(s.in-1)) - s.before }

// suitsIm2col reports whether TMA's fields can hold the path.
func (s slide) suitsIm2col() bool {
	const mostStride, mostCorner = 8, 127
	corners := max(s.before, -s.before, s.lastCorner(), -s.lastCorner())
	return s.stride <= mostStride && corners <= mostCorner && int(s.taps-1)*s.dilation <= mostCorner
}
