package liveconv

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/tensor"
)

// bindTransposed returns the step that takes images o.x of the dims of a
// convolution's result to o.y of the dims of its input, as its gradient goes.
//
// Inputs that are a stride apart are read by the same taps. So each such phase
// of the input is a convolution of stride 1 by those taps, in reverse.
func bindTransposed[T tensor.Float](n *backend.Node, p problem, o operands[T]) (backend.Step, error) {
	if step, ok := bindWinograd(n, p, o, true); ok {
		return step, nil
	}
	w, reorder := filterOf(n, &p, o.w)
	w.input, w.output = w.output, w.input
	steps, phases := []backend.Step{reorder}, 1
	for _, a := range p.Geometry {
		phases *= min(a.Stride, a.In)
	}
	for phase := range phases {
		c := &correlation[T]{operands: o, filter: w, chosen: []int{0}}
		c.problem = problem{batch: p.batch, groups: p.groups, inputs: p.outputs, outputs: p.inputs}
		for _, a := range p.Geometry {
			count := min(a.Stride, a.In)
			c.addAxis(a, phase%count)
			phase /= count
		}
		if !slices.ContainsFunc(c.places, func(a window.Axis) bool { return a.In != a.Out }) {
			c.places = nil
		}
		step, err := c.bind(n)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return backend.Sequential(steps...), nil
}

// addAxis gives c the axis that makes every Stride-th input of a, from the first on.
func (c *correlation[T]) addAxis(a window.Axis, first int) {
	var taps []int
	for tap := a.Kernel - 1; tap >= 0; tap-- {
		if (first+a.Before-tap*a.Dilation)%a.Stride == 0 {
			taps = append(taps, tap)
		}
	}
	reverse := window.Axis{In: a.Out, Out: ints.CeilDiv(a.In-first, a.Stride), Kernel: len(taps), Stride: 1, Dilation: 1}
	if len(taps) > 0 {
		reverse.Before = (taps[0]*a.Dilation - first - a.Before) / a.Stride
	}
	if len(taps) > 1 {
		reverse.Dilation = (taps[0] - taps[1]) * a.Dilation / a.Stride
	}
	var chosen []int
	for _, outer := range c.chosen {
		for _, tap := range taps {
			chosen = append(chosen, outer*a.Kernel+tap)
		}
	}
	c.Geometry, c.chosen = append(c.Geometry, reverse), chosen
	c.places = append(c.places, window.Axis{In: a.In, Out: reverse.Out, Kernel: 1, Stride: a.Stride, Dilation: 1, Before: -first})
}

// bindWeightGradient returns the step that writes dw, in ONNX's order, and dbias unless it is nil.
func bindWeightGradient[T tensor.Float](n *backend.Node, p problem, x, dy, dw, dbias matrix.Memory[T]) backend.Step {
	if p.isEmpty() || p.isDepthwise() {
		step := dw.Clear()
		if !p.isEmpty() {
			step = bindDepthwiseGradient(n, p, x, dy, dw)
		}
		return backend.Sequential(step, matrix.BindColumnSums(n, dbias, dy, p.pixels(), p.groups*p.outputs))
	}
	taps := p.taps()
	product := matrix.Outer[T]{Groups: p.groups, M: p.outputs, N: taps * p.inputs, Depth: p.pixels(), A: dy, Result: dw, SumsOfA: dbias}
	product.B = matrix.Plain(x, p.groups, p.inputs)
	if !p.isPointwise() {
		product.B = func(f *backend.Frame, to matrix.Rows[T], group int, at matrix.Window) gemm.Region[T] {
			gather(&p, to, x(f), group, at)
			// This is exact only while the next windows lie in one row, but the rows below are near.
			run := p.Run((at.Row+at.Rows)/p.width(), at.Col/p.inputs)
			if run.Lo >= run.Hi || p.inputs < shallow {
				return gemm.Region[T]{}
			}
			channels := p.groups * p.inputs
			pixels := matrix.At(x(f), min(run.Source*channels+group*p.inputs+at.Col%p.inputs, len(x(f))), run.Step*channels)
			return pixels.After((at.Row+at.Rows)%p.width(), min(at.Cols, p.inputs))
		}
	}
	if taps == 1 || p.inputs == 1 {
		return product.Bind(n)
	}
	product.Result = backend.NewScratch[T](n, p.groups*product.M*product.N).Of
	return backend.Sequential(product.Bind(n), matrix.BindTransposes(dw, product.Result, p.groups*p.outputs, taps, p.inputs))
}

func bindDepthwiseGradient[T tensor.Float](n *backend.Node, p problem, x, dy, dw matrix.Memory[T]) backend.Step {
	const mostBands = 32
	channels, taps, width := p.groups, p.taps(), p.width()
	rows, size := p.pixels()/width, taps*channels
	bands := min(rows, mostBands)
	partials, sums := backend.NewScratch[T](n, bands*size), backend.NewScratch[T](n, size)
	sumBands := backend.Split(bands, float64(rows/bands*width*size)/16, func(f *backend.Frame, _, lo, hi int) {
		x, dy := x(f), dy(f)
		for band := lo; band < hi; band++ {
			total := partials.Of(f)[band*size:][:size]
			clear(total)
			for row := band * rows / bands; row < (band+1)*rows/bands; row++ {
				for tap := range taps {
					if run := p.Run(row, tap); run.Lo < run.Hi {
						pixels, gradients := matrix.At(x, run.Source*channels, run.Step*channels), matrix.At(dy, (row*width+run.Lo)*channels, channels)
						matrix.MulAdd(matrix.At(total, tap*channels, 0), pixels, gradients, run.Hi-run.Lo, channels)
					}
				}
			}
		}
	})
	return backend.Sequential(sumBands, matrix.BindColumnSums(n, sums.Of, partials.Of, bands, size), matrix.BindTransposes(dw, sums.Of, 1, taps, channels))
}
