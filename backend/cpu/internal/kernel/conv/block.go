package conv

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/memo"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// windowBlock is the kernel of [WindowBlock].
type windowBlock struct {
	backend.In1[WindowBlock, float32, float32]
	choice          gemm.Choice
	expand, project *filter
	slider          slider
}

func (k windowBlock) Name() string {
	for _, f := range []*filter{k.expand, k.project} {
		if f != nil && f.groups[0].Interleaved() {
			return f.groups[0].Unit().Label("windowBlock")
		}
	}
	return "windowBlock"
}

// unitFor returns the unit for the stage whose weight is at an input. Strips are
// too small for a unit that converts its weights on each use, and only pointwise stages have their rows at hand.
func (k windowBlock) unitFor(op DenseConv, n *backend.Node, at int) *gemm.Unit {
	unit, dims := k.choice.UnitOf(n), n.In[at].Dims()
	if unit == nil || unit.Dots == 0 || op.Planar || !isPointwise(op.Conv, dims[2:]) || dims[1]%2 != 0 {
		return nil
	}
	return unit.For(gemm.ManyRows, dims[1], dims[0])
}

func (k windowBlock) Load(op WindowBlock, n *backend.Node) (_ backend.Binder[WindowBlock], err error) {
	if n.In[expandWeight].Present() {
		k.expand, err = loadFilter(op.Expand.Conv, n, expandWeight, k.unitFor(op.Expand, n, expandWeight))
		if err != nil {
			return nil, err
		}
	}
	if n.In[projectWeight].Present() {
		k.project, err = loadFilter(op.Project, n, projectWeight, k.unitFor(DenseConv{Conv: op.Project}, n, projectWeight))
		if err != nil {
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
	held     memo.Memo

	expanded, slid          backend.WorkerScratch[float32]
	expandRoom, projectRoom backend.WorkerScratch[float32]
	ringRows                int
	stride                  int                              // between pixels in both
	result                  func(f *backend.Frame) []float32 // of the last stage that tasks do
	rowSums                 *backend.Scratch[float32]
}

func (k windowBlock) Bind(op WindowBlock, n *backend.Node) (backend.Step, error) {
	images, err := op.stages(n.In)
	if err != nil {
		return nil, err
	}
	batch := images[2].Dims()[0]
	if images[2].Len() == 0 { // only the mean, of no pixels, has elements
		return func(f *backend.Frame) error {
			broadcast.Fill(backend.Out[float32](f, 1), float32(math.NaN()))
			return nil
		}, nil
	}
	p := &pipeline{slider: k.slider, project: k.project, channels: images[2].Dims()[1], held: memo.New(n)}
	p.rows, p.cols = geometryOf(p.spec, p.kernel, images[1], images[2]).Plane()
	p.result = func(f *backend.Frame) []float32 { return backend.Out[float32](f, 0) }
	p.repeats = p.channels / images[1].Dims()[1]
	p.tiles = p.plan(k.expand, batch, n.Threads())
	p.stride = ints.RoundUp(p.tiles.widest(), simd.Current().Lanes())

	if k.expand != nil || p.repeats > 1 {
		p.ringRows = min((p.tiles.tallest()-1)*p.rows.Stride+p.rows.Span(), p.rows.In)
		p.expanded = backend.NewWorkerScratch[float32](n, p.ringRows*p.cols.In*p.stride)
	}
	if k.expand != nil {
		p.expandRoom = k.expand.interleavedRoom(n, p.ringRows*p.cols.In)
		p.expand, err = newDirect(n, k.expand, geometryOf(k.expand.spec, k.expand.kernel, images[0], images[1]), op.Expand.Planar, p.ringRows)
		if err != nil {
			return nil, err
		}
	}
	step, pixels := p.held.Before(overTasks(p.tiles.tasks(batch), p.run)), batch*p.rows.Out*p.cols.Out
	switch {
	case k.project != nil && p.tiles.parts > 1:
		slid := backend.NewScratch[float32](n, pixels*p.channels)
		p.project, p.result = nil, slid.Of
		step = backend.Sequential(step, bindPointwise(n, k.project, blockResidual, slid.Of))
	case k.project != nil:
		p.slid = backend.NewWorkerScratch[float32](n, p.tiles.tallest()*p.cols.Out*p.stride)
		p.projectRoom = k.project.interleavedRoom(n, p.tiles.tallest()*p.cols.Out)
	}
	if n.Out[1].Present() {
		step = backend.Sequential(step, p.bindMean(n, batch))
	}
	return step, nil
}

// plan cuts an image into strips of rows, or if it has few pixels into parts of its channels. For many threads it does both.
func (p *pipeline) plan(expand *filter, batch, threads int) tiling {
	const fewPixels, stripPixels, stripRows, tasksPerThread = 64, 96, 4, 4
	pixels, unit := p.rows.Out*p.cols.Out, 4*simd.Current().Lanes()
	perChannel := (3 + p.group) * p.rows.Kernel * p.cols.Kernel // as long as so many multiply-adds of a product
	if expand != nil {
		unit = expand.groups[0].Width()
		perChannel += expand.groups[0].K * p.rows.Stride * p.cols.Stride
	}
	unit *= p.repeats
	if p.project != nil {
		perChannel += ints.RoundUp(p.project.outputs, 16)
	}
	work := float64(pixels) * float64(ints.RoundUp(p.channels, simd.Current().Lanes())) * float64(perChannel)
	wanted := int(min(work/worthSharing+1, float64(ints.CeilDiv(tasksPerThread*(threads-1)+1, batch))))
	t := tiling{rows: p.rows.Out, bands: 1, channels: p.channels, parts: 1, unit: unit}
	units, busy := ints.CeilDiv(p.channels, unit), min(wanted, ints.CeilDiv(threads, batch))
	if pixels <= fewPixels || t.rows == 1 || t.rows < busy && threads > fewThreads {
		t.parts = evenly(wanted, threads, units)
		if t.parts < busy && threads > fewThreads { // though strips then expand the rows that they share twice
			t.bands = min(ints.CeilDiv(busy, t.parts), t.rows)
		}
		return t
	}
	t.bands = wanted
	if expand != nil || p.project != nil {
		// A strip has enough pixels to repay reading the weights, if the cache holds it.
		rowBytes := 4 * p.channels * (p.cols.In*p.rows.Stride + p.cols.Out)
		rows := min(max(ints.CeilDiv(stripPixels, p.cols.Out), stripRows), max(simd.Caches().L2/2/max(rowBytes, 1), 1))
		t.bands = max(t.rows/rows, min(wanted, ints.CeilDiv(threads, batch)))
	}
	t.bands = evenly(t.bands, ints.CeilDiv(threads, batch), t.rows)
	return t
}

func (p *pipeline) run(f *backend.Frame, worker, lo, hi int) {
	for task := lo; task < hi; task++ {
		t := p.tiles.tile(task)
		first := (t.image*p.rows.Out + t.row) * p.cols.Out
		to := target{y: p.slid.Of(f, worker), stride: p.stride, lo: t.lo, hi: t.hi}
		if p.project == nil {
			to.y, to.stride = p.result(f)[first*p.channels+t.lo:], p.channels
		}
		var in ring
		if p.expand != nil || p.repeats > 1 {
			in = p.expandRows(f, worker, t, p.held.Swap(f, worker, task) == task-p.tiles.parts && t.row > 0)
		} else if size := p.rows.In * p.cols.In * p.channels; size > 0 {
			in = ring{data: backend.In[float32](f, 0)[t.image*size:][t.lo:size], rows: p.rows.In, stride: p.channels}
		}
		p.slide(f, in, t.row, t.end, to)
		for r := t.row; r < t.end && p.rowSums != nil; r++ {
			sums := p.rowSums.Of(f)[(t.image*p.rows.Out+r)*p.channels:]
			simd.SumColumns(sums[t.lo:t.hi], to.y[(r-t.row)*p.cols.Out*to.stride:], p.cols.Out, to.stride)
		}
		if w := p.project; w != nil {
			at, slid := first*w.outputs, gemm.Rows[float32]{Data: to.y, Stride: to.stride}
			product := w.product(p.result(f)[at:], slid, gemm.From(backend.In[float32](f, blockResidual), at), (t.end-t.row)*p.cols.Out)
			product.Room = p.projectRoom.Of(f, worker)
			product.Run()
		}
	}
}

// expandRows puts into the worker's ring what a strip reads. If it
// follows the worker's last strip, the rows that it read are there already.
func (p *pipeline) expandRows(f *backend.Frame, worker int, t tile, follows bool) ring {
	in := ring{data: p.expanded.Of(f, worker), rows: p.ringRows, stride: p.stride}
	below := func(row int) int { return p.rows.Source(row, p.rows.Kernel-1) + 1 }
	top, bottom := max(p.rows.Source(t.row, 0), 0), min(below(t.end-1), p.rows.In)
	if follows {
		top = max(top, below(t.row-1))
	}
	x := backend.In[float32](f, 0)
	size := len(x) / f.InDims(0)[0]
	x = x[t.image*size:][:size]
	for top < bottom {
		slot := top % in.rows
		count := min(bottom-top, in.rows-slot)
		to := target{y: in.data[slot*p.cols.In*in.stride:], room: p.expandRoom.Of(f, worker), stride: in.stride, lo: t.lo, hi: t.hi}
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
