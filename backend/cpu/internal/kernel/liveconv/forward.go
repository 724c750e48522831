package liveconv

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/conv"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/tensor"
)

// operands is the memory of a convolution: y = activation(x*w + bias + residual). The residual may be y itself.
type operands[T tensor.Float] struct {
	x, w, y        matrix.Memory[T]
	bias, residual matrix.Memory[T] // optional
	activation     simd.Activation  // float32 only, as is what follows

	// If there is a gate, y is 0 wherever that is not above lo and below hi.
	gate   matrix.Memory[T]
	lo, hi float32
}

// finish applies the gate to some of y, from an element on.
func (o *operands[T]) finish(f *backend.Frame, start, stride, rows, cols int) {
	if o.gate != nil {
		y, gate := floats.Singles(o.y(f)[start:]), floats.Singles(o.gate(f)[start:])
		simd.GateRows(simd.Strided{Data: y, Stride: stride}, simd.Strided{Data: gate, Stride: stride}, rows, cols, o.lo, o.hi)
	}
}

// filter is a weight with its taps outside its channels.
type filter[T tensor.Float] struct {
	data matrix.Memory[T]
	// The strides of a group, a tap, an input and an output.
	group, tap, input, output int
}

// filterOf returns the weight, and the step that must first reorder it, which may be nil.
func filterOf[T tensor.Float](n *backend.Node, p *problem, w matrix.Memory[T]) (filter[T], backend.Step) {
	taps := p.taps()
	count, rows := p.groups*p.outputs, p.inputs
	reordered := filter[T]{data: w, group: p.outputs * taps * p.inputs, tap: p.inputs, input: 1, output: taps * p.inputs}
	if p.isDepthwise() {
		count, rows, reordered.tap = 1, p.groups, p.groups
	}
	if taps == 1 || rows == 1 {
		return reordered, nil
	}
	reordered.data = backend.NewScratch[T](n, count*rows*taps).Of
	return reordered, matrix.BindTransposes(reordered.data, w, count, rows, taps)
}

// bindForward returns the step of a convolution whose weight and result have elements.
func bindForward[T tensor.Float](n *backend.Node, p problem, o operands[T]) (backend.Step, error) {
	if step, ok := bindWinograd(n, p, o, false); ok {
		return step, nil
	}
	w, reorder := filterOf(n, &p, o.w)
	c := &correlation[T]{problem: p, operands: o, filter: w, chosen: make([]int, p.taps())}
	for tap := range c.chosen {
		c.chosen[tap] = tap
	}
	step, err := c.bind(n)
	return backend.Sequential(reorder, step), err
}

// bindWinograd reports whether Winograd's algorithm suits p, and returns its step.
func bindWinograd[T tensor.Float](n *backend.Node, p problem, o operands[T], transposed bool) (backend.Step, bool) {
	single, ok := any(&o).(*operands[float32])
	if !ok || p.groups > 1 {
		return nil, false
	}
	return conv.LiveWinograd{
		Geometry: p.Geometry, Batch: p.batch, Inputs: p.inputs, Outputs: p.outputs, Transposed: transposed,
		X: single.x, W: single.w, Y: single.y, Bias: single.bias, Residual: single.residual, Activation: o.activation, Finish: single.finish,
	}.Bind(n)
}

// correlation is a convolution by some of a filter's taps.
type correlation[T tensor.Float] struct {
	problem
	operands[T]
	filter filter[T]
	chosen []int // the filter's tap for each of the problem's

	// If it is set, the result is every few pixels of y: those that a window of one tap reads.
	places window.Geometry

	band, bands, parts int // a task is a part of the panels for a band of pixels
	packed             backend.Scratch[T]
	table              backend.WorkerScratch[int32]
	windows, results   backend.WorkerScratch[T]
	zero               []T
}

// A tap of fewer than shallow inputs does not repay looking it up in a table.
const shallow = 16

func (c *correlation[T]) depth() int { return len(c.chosen) * c.inputs }

func (c *correlation[T]) bind(n *backend.Node) (backend.Step, error) {
	if c.isDepthwise() {
		return c.bindDepthwise(n), nil
	}
	if in, _, _ := c.Sizes(); c.batch*in*c.groups*c.inputs > math.MaxInt32 {
		return nil, fmt.Errorf("the images have %d elements, want at most %d", c.batch*in*c.groups*c.inputs, math.MaxInt32)
	}
	const leastBand, mostBand, tile, tasksPerThread = 96, 288, 6, 8
	pixels, depth, width := c.pixels(), c.depth(), gemm.PanelWidth[T](c.outputs)
	panels, reach := ints.CeilDiv(c.outputs, width), max(depth, c.outputs/2)
	c.band = min(max(simd.Caches().L2/8/max(reach, 1), leastBand), mostBand)
	c.band = ints.RoundUp(ints.CeilDiv(pixels, ints.CeilDiv(pixels, c.band)), tile)
	c.bands = ints.CeilDiv(pixels, c.band)
	c.parts = min(ints.CeilDiv(tasksPerThread*n.Threads(), c.bands*c.groups), panels)
	c.packed = backend.NewScratch[T](n, c.groups*gemm.PackedLen[T](depth, c.outputs))
	switch {
	case c.isPointwise():
	case c.inputs < shallow:
		c.windows = backend.NewWorkerScratch[T](n, c.band*depth)
	default:
		c.table, c.zero = backend.NewWorkerScratch[int32](n, c.band*len(c.chosen)), make([]T, c.inputs)
	}
	if c.places != nil {
		c.results = backend.NewWorkerScratch[T](n, c.band*ints.CeilDiv(panels, c.parts)*width)
	}
	return backend.Sequential(
		backend.Split(c.groups*panels, float64(depth*width), c.pack),
		backend.Split(c.groups*c.bands*c.parts, float64(c.band*panels*width/c.parts)*float64(depth+16)/50, c.run),
	), nil
}

func (c *correlation[T]) weights(f *backend.Frame, group int) gemm.Packed[T] {
	return gemm.PackedIn(c.packed.Of(f)[group*gemm.PackedLen[T](c.depth(), c.outputs):], c.depth(), c.outputs)
}

func (c *correlation[T]) pack(f *backend.Frame, _, lo, hi int) {
	panels, w := c.weights(f, 0).Panels(), &c.filter
	for i := lo; i < hi; i++ {
		group, panel := i/panels, i%panels
		for at, tap := range c.chosen {
			rows := c.weights(f, group).Sub(at*c.inputs, (at+1)*c.inputs, 0, c.outputs)
			rows.PackPanels(w.data(f)[group*w.group+tap*w.tap:], w.input, w.output, panel, panel+1)
		}
	}
}

func (c *correlation[T]) run(f *backend.Frame, worker, lo, hi int) {
	channels := c.groups * c.outputs
	for task := lo; task < hi; task++ {
		part, group, first := task%c.parts, task/c.parts%c.groups, task/c.parts/c.groups*c.band
		b, count := c.weights(f, group), min(c.band, c.pixels()-first)
		from, to := part*b.Panels()/c.parts*b.Width(), min((part+1)*b.Panels()/c.parts*b.Width(), c.outputs)
		channel := group*c.outputs + from
		p := gemm.Product[T]{M: count, A: c.left(f, worker, group, first, count), B: b.Sub(0, b.K, from, to)}
		p.Bias = gemm.From(c.bias.Of(f), channel)
		if c.places != nil {
			p.C, p.CStride = c.results.Of(f, worker), to-from
			p.Run()
			c.scatter(f, matrix.At(p.C, 0, p.CStride), matrix.Window{Row: first, Rows: count, Col: channel, Cols: to - from})
			continue
		}
		start := first*channels + channel
		p.C, p.CStride, p.Activation = c.y(f)[start:], channels, c.activation
		p.Residual, p.ResidualStride = gemm.From(c.residual.Of(f), start), channels
		p.Run()
		c.finish(f, start, channels, count, to-from)
	}
}

// left returns the windows of some pixels.
func (c *correlation[T]) left(f *backend.Frame, worker, group, first, count int) gemm.Rows[T] {
	x, channels, taps := c.x(f), c.groups*c.inputs, len(c.chosen)
	switch {
	case taps == 0:
		return gemm.Rows[T]{}
	case c.isPointwise():
		return gemm.Rows[T]{Data: x[first*channels+group*c.inputs:], Stride: channels}
	case c.inputs < shallow:
		windows := matrix.At(c.windows.Of(f, worker), 0, c.depth())
		gather(&c.problem, windows, x, group, matrix.Window{Row: first, Rows: count, Cols: c.depth()})
		return gemm.Rows[T]{Data: windows.Data, Stride: windows.Stride}
	}
	table := c.table.Of(f, worker)[:count*taps]
	for tap := range taps {
		for run := range c.runs(tap, first, count) {
			offset := run.Source*channels + group*c.inputs
			if run.Source < 0 {
				offset = gemm.Padding
			}
			for i := run.Lo; i < run.Hi; i, offset = i+1, offset+run.Step*channels {
				table[i*taps+tap] = int32(offset)
			}
		}
	}
	return gemm.Rows[T]{Data: x, Table: gemm.NewTable(table, taps), Zero: c.zero}
}

// scatter takes part of the result to its places in y.
func (c *correlation[T]) scatter(f *backend.Frame, result matrix.Rows[T], at matrix.Window) {
	channels, places := c.groups*c.outputs, problem{Geometry: c.places}
	for run := range places.runs(0, at.Row, at.Rows) {
		start, stride, rows := run.Source*channels+at.Col, run.Step*channels, run.Hi-run.Lo
		y, residual := matrix.At(c.y(f), start, stride), matrix.At(c.residual.Of(f), start, stride)
		if residual.Data == nil {
			matrix.Copy(y, result.From(run.Lo, 0), rows, at.Cols)
		}
		for r := 0; r < rows && residual.Data != nil; r++ {
			floats.Add(y.Row(r, at.Cols), result.Row(run.Lo+r, at.Cols), residual.Row(r, at.Cols))
		}
		if c.activation.Kind != operator.ActNone {
			c.activation.ApplyRows(floats.Singles(y.Data), rows, at.Cols, stride)
		}
		c.finish(f, start, stride, rows, at.Cols)
	}
}

// bindDepthwise adds up one row of the result at a time, tap by tap.
func (c *correlation[T]) bindDepthwise(n *backend.Node) backend.Step {
	channels, width := c.groups, c.width()
	c.results = backend.NewWorkerScratch[T](n, width*channels)
	if c.places == nil {
		c.places = make(window.Geometry, len(c.Geometry))
		for i, a := range c.Geometry {
			c.places[i] = window.Axis{In: a.Out, Out: a.Out, Kernel: 1, Stride: 1, Dilation: 1}
		}
	}
	return backend.Split(c.pixels()/width, float64(width*channels*(len(c.chosen)+4))/16, func(f *backend.Frame, worker, lo, hi int) {
		x, w, sums := c.x(f), c.filter.data(f), matrix.At(c.results.Of(f, worker), 0, channels)
		for row := lo; row < hi; row++ {
			if bias := c.bias.Of(f); bias != nil {
				matrix.Copy(sums, matrix.At(bias, 0, 0), width, channels)
			} else {
				clear(sums.Data)
			}
			for at, tap := range c.chosen {
				if run := c.Run(row, at); run.Lo < run.Hi {
					pixels := matrix.At(x, run.Source*channels, run.Step*channels)
					matrix.MulAdd(sums.From(run.Lo, 0), pixels, matrix.At(w, tap*channels, 0), run.Hi-run.Lo, channels)
				}
			}
			c.scatter(f, sums, matrix.Window{Row: row * width, Rows: width, Cols: channels})
		}
	})
}
