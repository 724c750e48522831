package conv

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/internal/window"
	"github.com/tenon/tenon/operator"
)

// multiplyAddsPerNanosecond is about what one core does; it only sizes tasks.
const multiplyAddsPerNanosecond = 50

type denseSig = backend.In1[DenseConv, float32, float32]

// denseGemm computes any [DenseConv] by matrix products.
type denseGemm struct {
	denseSig
	filter *filter
}

func (k denseGemm) Load(op DenseConv, n *backend.Node) (_ backend.Binder[DenseConv], err error) {
	k.filter, err = loadFilter(op.Conv, n, denseWeight)
	return k, err
}

// geometryOf returns a window's path between two images that are described in ONNX's order.
func geometryOf(spec window.Spec, kernel []int, x, y operator.Info) window.Geometry {
	return spec.Over(x.Dims()[2:], kernel, y.Dims()[2:])
}

func (k denseGemm) Bind(op DenseConv, n *backend.Node) (backend.Step, error) {
	if n.In[denseResidual].Present() {
		n.InPlace(0, denseResidual)
	}
	batch, pixels := n.Out[0].Dims()[0], n.Out[0].Len()/k.filter.outputs
	switch {
	case n.In[denseGate].Present():
		return k.bindGated(n, batch, pixels/batch), nil
	case isPointwise(op.Conv, k.filter.kernel) && !op.Planar:
		return bindPointwise(n, k.filter, pixels, func(f *backend.Frame) (y, x, residual []float32) {
			return backend.Out[float32](f, 0), backend.In[float32](f, 0), backend.In[float32](f, denseResidual)
		}), nil
	}
	g := geometryOf(k.filter.spec, k.filter.kernel, onnxOrder(n.In[0], op.Planar), layout.InfoFirst(n.Out[0]))
	if op.Planar || k.filter.readsDirectly(g) {
		return k.bindDirect(op, n, g, batch)
	}
	return k.bindIndirect(n, g)
}

// deepPixel channels make a tap long enough to repay looking it up in a table.
const deepPixel = 64

// readsDirectly reports whether [direct] is faster than a table.
func (f *filter) readsDirectly(g window.Geometry) bool {
	if len(g) > 2 {
		return false
	}
	rows, cols := planeOf(g)
	// The kernels for narrow products take no table.
	narrow := f.groups[0].N < 32 && rows.Dilation*cols.Dilation == 1 && (cols.Out == 1 || cols.Out >= wideRow) && rows.Out >= wideRow
	return f.inputs < deepPixel || narrow
}

func bindPointwise(n *backend.Node, w *filter, pixels int, operands func(f *backend.Frame) (y, x, residual []float32)) backend.Step {
	plan := gemm.NewPlanFor[float32](n.Threads(), pixels, w.inputs, w.outputs)
	return overTasks(plan.Tasks(), func(f *backend.Frame, _, lo, hi int) {
		y, x, residual := operands(f)
		p := w.pointwise(y, x, residual, pixels, w.inputs)
		for task := lo; task < hi; task++ {
			p.RunTask(&plan, task)
		}
	})
}

// overTasks returns a step that shares out tasks which are each worth it.
func overTasks(count int, body backend.Body) backend.Step {
	return func(f *backend.Frame) error {
		f.Parallel(count, 1, body)
		return nil
	}
}

// memo tells a worker what its scratch memory holds from its last task of a step.
type memo struct {
	held    backend.WorkerScratch[int]
	workers int
}

func newMemo(n *backend.Node) memo { return memo{backend.NewWorkerScratch[int](n, 1), n.Threads()} }

// before returns a step that makes every worker forget, and then runs step.
func (m memo) before(step backend.Step) backend.Step {
	return func(f *backend.Frame) error {
		for worker := range m.workers {
			m.held.Of(f, worker)[0] = -2
		}
		return step(f)
	}
}

// swap notes what the worker is about to hold, and returns what it held, which is below -1 at first.
func (m memo) swap(f *backend.Frame, worker, next int) (previous int) {
	held := &m.held.Of(f, worker)[0]
	previous, *held = *held, next
	return previous
}

// tiling cuts the result of a convolution into bands of rows, and each band into parts of its channels.
type tiling struct{ band, bands, part, parts int }

// newTiling plans for an image of rows that each have so many pixels.
func newTiling(n *backend.Node, w *filter, batch, rows, width int) tiling {
	const leastPixels, mostPixels = 48, 256
	b := w.groups[0]
	unit := b.Width()
	if len(w.groups) > 1 {
		unit = b.N
	}
	units, work := ceilDiv(w.outputs, unit), float64(rows*width)*float64(b.K)*float64(roundUp(w.outputs, 16))
	wanted := int(min(work/multiplyAddsPerNanosecond/4000+1, float64(ceilDiv(8*n.Threads(), batch))))
	// Every band reads all the weights, so a small image is better cut across its channels.
	bands := max(ceilDiv(rows*width, mostPixels), min(ceilDiv(wanted, units), rows*width/leastPixels))
	if bands > 1 {
		bands = roundUp(bands, 2)
	}
	t := tiling{band: ceilDiv(rows, bands)}
	if width == 1 && bands > 4 {
		t.band = roundUp(t.band, 24) // whole tiles, of 6 rows or 8
	}
	t.bands = ceilDiv(rows, t.band)
	t.part = ceilDiv(units, ceilDiv(wanted, t.bands)) * unit
	t.parts = ceilDiv(w.outputs, t.part)
	return t
}

// task returns a band's number among those of all images, its image and first row, and the part's first channel.
func (t tiling) task(i int) (band, image, row, channel int) {
	band = i / t.parts
	return band, band / t.bands, band % t.bands * t.band, i % t.parts * t.part
}

func (k denseGemm) bindDirect(op DenseConv, n *backend.Node, g window.Geometry, batch int) (backend.Step, error) {
	w := k.filter
	rows, cols := planeOf(g)
	tiles, held := newTiling(n, w, batch, rows.Out, cols.Out), newMemo(n)
	d, err := newDirect(n, w, g, op.Planar, tiles.band)
	if err != nil {
		return nil, err
	}
	return held.before(overTasks(batch*tiles.bands*tiles.parts, func(f *backend.Frame, worker, lo, hi int) {
		x, y := k.Args(f)
		for i := lo; i < hi; i++ {
			band, image, row, channel := tiles.task(i)
			end, at := min(row+tiles.band, rows.Out), (image*rows.Out+row)*cols.Out*w.outputs+channel
			a := d.windows(f, worker, x[image*d.imageLen():][:d.imageLen()], row, end, held.swap(f, worker, band) != band)
			d.multiplyRows(a, end-row, target{
				y: y[at:], residual: from(backend.In[float32](f, denseResidual), at),
				stride: w.outputs, lo: channel, hi: min(channel+tiles.part, w.outputs),
			})
		}
	})), nil
}

// bindGated scales each band of pixels on its way into the cache.
func (k denseGemm) bindGated(n *backend.Node, batch, pixels int) backend.Step {
	w := k.filter
	tiles, held := newTiling(n, w, batch, pixels, 1), newMemo(n)
	scratch := backend.NewWorkerScratch[float32](n, tiles.band*w.inputs)
	return held.before(overTasks(batch*tiles.bands*tiles.parts, func(f *backend.Frame, worker, lo, hi int) {
		x, y := k.Args(f)
		scaled, width := scratch.Of(f, worker), w.groups[0].Width()
		for i := lo; i < hi; i++ {
			band, image, row, channel := tiles.task(i)
			first, count := image*pixels+row, min(tiles.band, pixels-row)
			if held.swap(f, worker, band) != band {
				simd.ScaleChannels(scaled, x[first*w.inputs:][:count*w.inputs], backend.In[float32](f, denseGate)[image*w.inputs:][:w.inputs])
			}
			p := w.pointwise(y[first*w.outputs:], scaled, from(backend.In[float32](f, denseResidual), first*w.outputs), count, w.inputs)
			next := x[(first+count)*w.inputs:]
			p.Ahead = next[:min(len(next), count*w.inputs)]
			p.RunBlock(0, count, channel/width, ceilDiv(min(channel+tiles.part, w.outputs), width))
		}
	}))
}
