package conv

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/memo"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// flat is a convolution as one matrix product, with a row for each pixel of the whole batch.
type flat struct {
	*filter
	tiles    tiling
	shared   bool // the parts of a band are those of [filter.share]
	residual int  // the input that it is
	room     backend.WorkerScratch[float32]
}

func newFlat(n *backend.Node, w *filter, residual int) flat {
	const fewPanels, leastRows = 4, 24
	p := flat{filter: w, tiles: w.tiling(n.Threads(), 1, n.Out[0].Len()/w.outputs, 1), residual: residual}
	t := &p.tiles
	if unit := w.unitFor(n); unit != nil {
		if !w.groups[0].Interleaved() {
			// Each task converts both its operands, so tasks are few and large.
			plan := gemm.NewUnitPlan(n.Threads(), t.rows, w.groups[0].K, w.outputs)
			t.bands, t.parts = plan.Grid()
		}
		p.room = unit.NewRoom(n, t.tallest(), w.groups[0].K)
		return p
	}
	alike := t.parts%n.Threads() == 0 && t.channels%(t.parts*t.unit) == 0
	if t.bands == 1 && t.parts > 1 && !alike && t.parts < fewPanels*n.Threads() && t.rows >= leastRows && len(w.groups) == 1 {
		p.shared, t.parts = true, min(t.parts, n.Threads())
	}
	return p
}

// windows returns the rows of a band, and what the next will read. If fresh is false, the worker's last call was for the same band.
type windows func(f *backend.Frame, worker int, t tile, fresh bool) (a gemm.Rows[float32], ahead []float32)

func (p flat) bind(n *backend.Node, windowsOf windows) backend.Step {
	held := memo.New(n)
	return held.Before(overTasks(p.tiles.tasks(1), func(f *backend.Frame, worker, lo, hi int) {
		for task := lo; task < hi; task++ {
			t := p.tiles.tile(task)
			fresh := held.Swap(f, worker, t.band) != t.band
			a, ahead := windowsOf(f, worker, t, fresh)
			y, residual := backend.Out[float32](f, 0)[t.row*p.outputs:], gemm.From(backend.In[float32](f, p.residual), t.row*p.outputs)
			if !p.shared {
				p.multiply(a, t.end-t.row, target{
					y: y[t.lo:], residual: gemm.From(residual, t.lo), ahead: ahead, room: p.room.Of(f, worker), sameRows: !fresh, stride: p.outputs, lo: t.lo, hi: t.hi,
				})
				continue
			}
			product := p.product(y, a, residual, t.end)
			for b := range p.share(t.part, p.tiles.parts, t.end) {
				product.RunBlock(b.row, b.end, b.lo/p.tiles.unit, b.lo/p.tiles.unit+1)
			}
		}
	}))
}

// bindPointwise reads each pixel where it lies.
func bindPointwise(n *backend.Node, w *filter, residual int, input func(f *backend.Frame) []float32) backend.Step {
	return newFlat(n, w, residual).bind(n, func(f *backend.Frame, _ int, t tile, _ bool) (gemm.Rows[float32], []float32) {
		return gemm.Rows[float32]{Data: input(f)[t.row*w.inputs:], Stride: w.inputs}, nil
	})
}

// bindGated scales each band of pixels on its way into the cache.
func bindGated(n *backend.Node, w *filter) backend.Step {
	p, channels := newFlat(n, w, denseResidual), w.inputs
	scratch, pixels := backend.NewWorkerScratch[float32](n, p.tiles.tallest()*channels), p.tiles.rows/n.Out[0].Dims()[0]
	return p.bind(n, func(f *backend.Frame, worker int, t tile, fresh bool) (gemm.Rows[float32], []float32) {
		x, gates, scaled := backend.In[float32](f, 0), backend.In[float32](f, denseGate), scratch.Of(f, worker)
		for first := t.row; fresh && first < t.end; {
			image := first / pixels
			end := min((image+1)*pixels, t.end)
			simd.ScaleChannels(scaled[(first-t.row)*channels:], x[first*channels:end*channels], gates[image*channels:][:channels])
			first = end
		}
		return gemm.Rows[float32]{Data: scaled, Stride: channels}, x[t.end*channels : min((2*t.end-t.row)*channels, len(x))]
	})
}
