package gpu

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
)

func refuseVolumes(_ operator.Operator, n *backend.Node) string {
	if rank := n.In[0].Rank(); rank > 4 {
		return fmt.Sprintf("the input has %d spatial axes, want 1 or 2", rank-2)
	}
	return ""
}

// A product multiplies the gaps of a ConvTranspose by its weights, which would spread one that is infinite or NaN.
func refuseUnsafeWeights(of operator.Operator, n *backend.Node) string {
	op := of.(operator.ConvTranspose)
	weights := n.In[inWeight].Const
	if weights == nil || slices.ContainsFunc(weights.Floats(), func(w float64) bool { return math.IsInf(w, 0) || math.IsNaN(w) }) {
		return "its weights are not known to be finite"
	}
	return refuseVolumes(op, n)
}

// slide is a window's path along one axis of an image.
type slide struct {
	in, out, taps, stride   divisor
	dilation, before, after int
}

func (p *plan) window(g window.Geometry) (w [2]slide) {
	if len(g) > len(w) {
		p.decline("the input has %d spatial axes, want 1 or 2", len(g))
		return w
	}
	rows, columns := g.Plane()
	for i, a := range []window.Axis{rows, columns} {
		p.limit(a.Reach() + a.Before + a.In + a.After)
		if a.In == 0 || a.Out == 0 {
			p.decline("an image has no pixels")
		}
		w[i] = slide{divisor(a.In), divisor(a.Out), divisor(a.Kernel), divisor(a.Stride), a.Dilation, a.Before, a.After}
	}
	return w
}

// convolution is the sizes of one, or of the one that a ConvTranspose is the transpose of.
type convolution struct {
	window                    [2]slide
	images, groups            int
	inputs, outputs           int // channels in each group
	inPixels, outPixels, taps int
	pointwise                 bool
	direct                    bool // it must not run as a product
}

func (p *plan) convolution(g window.Geometry, groups int) convolution {
	weight := p.In[inWeight].Dims()
	c := convolution{window: p.window(g), images: p.In[inX].Dims()[0], groups: cmp.Or(groups, 1), inputs: weight[1]}
	c.outputs = weight[0] / c.groups
	c.inPixels, c.outPixels, c.taps = g.Sizes()
	c.pointwise = !slices.ContainsFunc(g, func(a window.Axis) bool { return a.Kernel > 1 || a.Stride > 1 || a.Before != 0 || a.In != a.Out })
	return c
}

// fewChannels is how many a group may write and still gain nothing from the tiles of a product.
const fewChannels = 4

func bindConv(op operator.Conv, p *plan) {
	c := p.convolution(window.Spec(op.Window).Over(p.In[inX].Dims()[2:], p.In[inWeight].Dims()[2:], p.Out[0].Dims()[2:]), op.Group)
	p.convolve(c, false, op.Activation, factors{a: p.input(inWeight), b: p.input(inX), bias: in(inBias), residual: in(inResidual), c: out(0)})
}

func bindConvTranspose(direct bool) func(operator.ConvTranspose, *plan) {
	return func(op operator.ConvTranspose, p *plan) {
		x, w, y := p.In[inX].Dims(), p.In[inWeight].Dims(), p.Out[0].Dims()
		c := p.convolution(window.Spec(op.Window).Transposed(x[2:], w[2:], y[2:], op.OutputPadding, len(op.OutputShape) > 0), op.Group)
		c.direct = direct
		p.convolve(c, true, op.Activation, factors{a: p.input(inWeight), b: p.input(inX), bias: in(inBias), residual: absent, c: out(0)})
	}
}

type directConv struct {
	window             [2]slide
	count              int
	channels, perGroup divisor
	groups, depth      int
	wChannel, wDepth   int
	transposed, narrow bool
	activation         operator.Activation
}

// convolve applies the weights a to the images b, or applies the transpose of that.
func (p *plan) convolve(c convolution, transposed bool, activation operator.Activation, of factors) {
	read := c.inputs
	written := c.outputs
	readPixels := c.inPixels
	writtenPixels := c.outPixels
	f, wChannel, wDepth := patches, c.inputs*c.taps, c.taps
	if transposed {
		read, written, readPixels, writtenPixels = written, read, writtenPixels, readPixels
		f, wChannel, wDepth = readers, wDepth, wChannel
	}
	if written <= fewChannels || c.direct {
		params := directConv{
			window: c.window, count: c.images * c.groups * written * writtenPixels,
			channels: divisor(c.groups * written), perGroup: divisor(written), groups: c.groups, depth: read,
			wChannel: wChannel, wDepth: wDepth, transposed: transposed, narrow: narrow(of.a.Info), activation: activation,
		}
		p.launchItems(imageProgram, "convolve", params.count, params, spans{of.b.span, of.a.span, of.bias, of.residual}, spans{of.c})
		return
	}
	q := product{
		m: written, n: c.images * writtenPixels, k: read * c.taps, window: c.window,
		aRow: wChannel, aDepth: line{1, divisor(c.taps), wDepth}, bImage: c.groups * read * readPixels,
		cRow: writtenPixels, cColumn: line{1, divisor(writtenPixels), c.groups * written * writtenPixels},
		biasRow: 1, scale: 1, activation: activation,
	}
	of.batch.axes = []axis{along(c.groups, c.outputs*c.inputs*c.taps, read*readPixels, written*writtenPixels, written)}
	const manyPixels = 512 // so that few tiles are cut short by the end of an image
	if c.pointwise && (c.images == 1 || readPixels >= manyPixels) {
		f = plain
		q.n = writtenPixels
		q.aDepth = straight(wDepth)
		q.bDepth = readPixels
		q.bColumn = 1
		of.batch.axes = append(of.batch.axes, along(c.images, 0, q.bImage, q.cColumn.leap))
	}
	p.multiply(f, q, of)
}

type filterGradient struct {
	window           [2]slide
	images, channels int
	perGroup, depth  divisor
	narrow           bool
}

func bindConvGradient(op operator.Conv, p *plan) {
	x, w, dy := p.input(inX), p.input(inWeight), p.input(p.OutGradient(0))
	c := p.convolution(window.Spec(op.Window).Over(x.Dims()[2:], w.Dims()[2:], dy.Dims()[2:]), op.Group)
	channels, patch := c.groups*c.outputs, c.inputs*c.taps
	if p.wants(inX) {
		p.convolve(c, true, operator.Activation{}, bare(w, dy, out(inX)))
	}
	if p.wants(inWeight) && c.outputs <= fewChannels {
		params := filterGradient{c.window, c.images, channels, divisor(c.outputs), divisor(c.inputs), narrow(dy.Info)}
		p.launchGroups(imageProgram, "filter_gradient", w.Len(), params, spans{x.span, dy.span}, spans{out(inWeight)})
	} else if p.wants(inWeight) {
		q, of := matrices(c.outputs, patch, c.images*c.outPixels, false, false), bare(dy, x, out(inWeight))
		q.aRow, q.aDepth = c.outPixels, line{1, divisor(c.outPixels), channels * c.outPixels}
		q.window, q.bImage = c.window, c.groups*c.inputs*c.inPixels
		of.batch.axes = []axis{along(c.groups, c.outputs*c.outPixels, c.inputs*c.inPixels, c.outputs*patch)}
		p.multiply(patchesTransposed, q, of)
	}
	p.addendGradients(c.images, channels, c.outPixels)
}
