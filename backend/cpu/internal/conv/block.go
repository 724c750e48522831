package conv

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// windowBlock is the kernel of [WindowBlock].
type windowBlock struct {
	backend.In1[WindowBlock, float32, float32]
	expand, project *filter
	slider          slider
}

func (k windowBlock) Load(op WindowBlock, n *backend.Node) (_ backend.Binder[WindowBlock], err error) {
	if n.In[expandWeight].Present() {
		if k.expand, err = loadFilter(op.Expand.Conv, n, expandWeight); err != nil {
			return nil, err
		}
	}
	if n.In[projectWeight].Present() {
		if k.project, err = loadFilter(op.Project, n, projectWeight); err != nil {
			return nil, err
		}
	}
	k.slider, err = loadSlider(op.Window, n)
	return k, err
}

// pipeline is a bound [WindowBlock]. A task takes a strip of rows, or a part of
// the channels, through every stage. A worker that goes on to the next strip
// keeps the expanded rows that the two share.
type pipeline struct {
	slider
	expand   *direct
	project  *filter // nil unless tasks do it
	channels int
	repeats  int // the number of outputs that each input channel has; each gets its own copy in the ring
	tiles    tiling
	held     memo

	expanded, slid backend.WorkerScratch[float32]
	ringRows       int
	stride         int                              // between pixels in both
	result         func(f *backend.Frame) []float32 // of the last stage that tasks do
	rowSums        *backend.Scratch[float32]
}

func (k windowBlock) Bind(op WindowBlock, n *backend.Node) (backend.Step, error) {
	images, err := op.stages(n.In)
	if err != nil {
		return nil, err
	}
	batch := images[2].Dims()[0]
	if images[2].Len() == 0 { // only the mean, of no pixels, has elements
		return func(f *backend.Frame) error {
			fill(backend.Out[float32](f, 1), float32(math.NaN()))
			return nil
		}, nil
	}
	p := &pipeline{slider: k.slider, project: k.project, channels: images[2].Dims()[1], held: newMemo(n)}
	p.rows, p.cols = geometryOf(p.spec, p.kernel, images[1], images[2]).Plane()
	p.result = func(f *backend.Frame) []float32 { return backend.Out[float32](f, 0) }
	p.repeats = p.channels / images[1].Dims()[1]
	p.tiles = p.plan(k.expand, batch, n.Threads())
	p.stride = roundUp(p.tiles.part, simd.Current().Lanes())

	if k.expand != nil || p.repeats > 1 {
		p.ringRows = min((p.tiles.band-1)*p.rows.Stride+p.rows.Span(), p.rows.In)
		p.expanded = backend.NewWorkerScratch[float32](n, p.ringRows*p.cols.In*p.stride)
	}
	if k.expand != nil {
		if p.expand, err = newDirect(n, k.expand, geometryOf(k.expand.spec, k.expand.kernel, images[0], images[1]), op.Expand.Planar, p.ringRows); err != nil {
			return nil, err
		}
	}
	step, pixels := p.held.before(overTasks(batch*p.tiles.bands*p.tiles.parts, p.run)), batch*p.rows.Out*p.cols.Out
	switch {
	case k.project != nil && p.tiles.parts > 1:
		slid := backend.NewScratch[float32](n, pixels*p.channels)
		p.project, p.result = nil, slid.Of
		step = inTurn(step, bindPointwise(n, k.project, pixels, func(f *backend.Frame) (y, x, residual []float32) {
			return backend.Out[float32](f, 0), slid.Of(f), backend.In[float32](f, blockResidual)
		}))
	case k.project != nil:
		p.slid = backend.NewWorkerScratch[float32](n, p.tiles.band*p.cols.Out*p.stride)
	}
	if n.Out[1].Present() {
		step = inTurn(step, p.bindMean(n, batch))
	}
	return step, nil
}

// plan cuts an image into strips of rows, or if it has few pixels into parts of its channels.
func (p *pipeline) plan(expand *filter, batch, threads int) tiling {
	pixels, unit := p.rows.Out*p.cols.Out, 4*simd.Current().Lanes()
	perChannel := (3 + p.group) * p.rows.Kernel * p.cols.Kernel // as long as so many multiply-adds of a product
	if expand != nil {
		unit = expand.groups[0].Width()
		perChannel += expand.groups[0].K * p.rows.Stride * p.cols.Stride
	}
	unit *= p.repeats
	if p.project != nil {
		perChannel += roundUp(p.project.outputs, 16)
	}
	nanoseconds := float64(pixels) * float64(roundUp(p.channels, 16)) * float64(perChannel) / multiplyAddsPerNanosecond
	wanted := int(min(nanoseconds/float64(tune("GRAIN", 3000))+1, float64(ceilDiv(tune("TASKS", 4)*threads, batch))))
	if threads == 1 {
		wanted = 1
	}
	if pixels <= tune("FEW", 64) || p.rows.Out == 1 {
		part := ceilDiv(ceilDiv(p.channels, unit), wanted) * unit
		return tiling{band: p.rows.Out, bands: 1, part: min(part, p.channels), parts: ceilDiv(p.channels, part)}
	}
	// A strip has enough pixels to repay reading the weights, if the cache holds it.
	rowBytes := 4 * p.channels * (p.cols.In*p.rows.Stride + p.cols.Out)
	least := max(ceilDiv(tune("LEAST", 96), p.cols.Out), tune("ROWS", 4))
	band := min(max(least, tune("L1", 32)<<10/rowBytes), max(simd.Caches().L2/2/rowBytes, 1))
	if expand == nil && p.project == nil {
		band = ceilDiv(p.rows.Out, wanted)
	}
	bands := max(ceilDiv(p.rows.Out, band), min(wanted, threads))
	if batch == 1 && bands > 1 {
		bands = roundUp(bands, min(threads, bands))
	}
	band = ceilDiv(p.rows.Out, bands)
	return tiling{band: band, bands: ceilDiv(p.rows.Out, band), part: p.channels, parts: 1}
}

func (p *pipeline) run(f *backend.Frame, worker, lo, hi int) {
	for task := lo; task < hi; task++ {
		strip, image, row, channel := p.tiles.task(task)
		end, first := min(row+p.tiles.band, p.rows.Out), (image*p.rows.Out+row)*p.cols.Out
		to := target{y: p.slid.Of(f, worker), stride: p.stride, lo: channel, hi: min(channel+p.tiles.part, p.channels)}
		if p.project == nil {
			to.y, to.stride = p.result(f)[first*p.channels+channel:], p.channels
		}
		var in ring
		if p.expand != nil || p.repeats > 1 {
			follows := p.held.swap(f, worker, strip) == strip-1 && row > 0
			in = p.expandRows(f, worker, image, row, end, follows, to)
		} else if size := p.rows.In * p.cols.In * p.channels; size > 0 {
			in = ring{data: backend.In[float32](f, 0)[image*size:][channel:size], rows: p.rows.In, stride: p.channels}
		}
		p.slide(in, row, end, to)
		for r := row; r < end && p.rowSums != nil; r++ {
			sums := p.rowSums.Of(f)[(image*p.rows.Out+r)*p.channels:]
			simd.SumColumns(sums[to.lo:to.hi], to.y[(r-row)*p.cols.Out*to.stride:], p.cols.Out, to.stride)
		}
		if w := p.project; w != nil {
			at := first * w.outputs
			product := w.pointwise(p.result(f)[at:], to.y, from(backend.In[float32](f, blockResidual), at), (end-row)*p.cols.Out, to.stride)
			product.Run()
		}
	}
}

// expandRows puts into the worker's ring what output rows lo to hi read. If they
// follow the worker's last strip, the rows that it read are there already.
func (p *pipeline) expandRows(f *backend.Frame, worker, image, lo, hi int, follows bool, to target) ring {
	in := ring{data: p.expanded.Of(f, worker), rows: p.ringRows, stride: p.stride}
	below := func(row int) int { return p.rows.Source(row, p.rows.Kernel-1) + 1 }
	top, bottom := max(p.rows.Source(lo, 0), 0), min(below(hi-1), p.rows.In)
	if follows {
		top = max(top, below(lo-1))
	}
	x := backend.In[float32](f, 0)
	size := len(x) / f.InDims(0)[0]
	x = x[image*size:][:size]
	for top < bottom {
		slot := top % in.rows
		count := min(bottom-top, in.rows-slot)
		to.y, to.stride = in.data[slot*p.cols.In*in.stride:], in.stride
		if p.expand != nil {
			p.expand.multiplyRows(p.expand.windows(f, worker, x, top, top+count, true), count, to)
		} else {
			p.repeat(x, top*p.cols.In, count*p.cols.In, to)
		}
		top += count
	}
	return in
}

func (p *pipeline) repeat(x []float32, first, pixels int, to target) {
	inputs := p.channels / p.repeats
	if to.hi-to.lo == p.channels && to.stride == p.channels {
		simd.RepeatChannels(to.y, x[first*inputs:][:pixels*inputs], p.repeats)
		return
	}
	for i := range pixels {
		simd.RepeatChannels(to.y[i*to.stride:], x[(first+i)*inputs:][to.lo/p.repeats:to.hi/p.repeats], p.repeats)
	}
}

// bindMean has tasks sum each row, which does not depend on how they are cut, and returns the step that adds the rows.
func (p *pipeline) bindMean(n *backend.Node, batch int) backend.Step {
	sums := backend.NewScratch[float32](n, batch*p.rows.Out*p.channels)
	p.rowSums = &sums
	return func(f *backend.Frame) error {
		means := backend.Out[float32](f, 1)
		for image := range batch {
			simd.SumColumns(means[image*p.channels:][:p.channels], sums.Of(f)[image*p.rows.Out*p.channels:], p.rows.Out, p.channels)
		}
		simd.DivScalar(means, means, float32(p.rows.Out*p.cols.Out))
		return nil
	}
}
