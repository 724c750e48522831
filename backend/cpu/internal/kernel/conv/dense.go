package conv

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/backend/cpu/internal/memo"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
)

type denseSig = backend.In1[DenseConv, float32, float32]

// denseGemm computes any [DenseConv] by matrix products.
type denseGemm struct {
	denseSig
	choice gemm.Choice
	filter *filter
}

func (k denseGemm) Name() string {
	if k.filter == nil {
		return "denseGemm"
	}
	return k.filter.groups[0].Unit().Label("denseGemm")
}

// denseUnit returns the unit for a node, if it is one product that suits one.
func denseUnit(choice gemm.Choice, op DenseConv, n *backend.Node) *gemm.Unit {
	if op.Planar || op.Conv.Group > 1 {
		return nil
	}
	w := n.In[denseWeight]
	outputs := w.Dims()[0]
	return choice.UnitOf(n).ForConstant(gemm.RowsOf(n.Out[0], outputs), gemm.RowsOf(w, outputs), outputs)
}

func (k denseGemm) Load(op DenseConv, n *backend.Node) (_ backend.Binder[DenseConv], err error) {
	k.filter, err = loadFilter(op.Conv, n, denseWeight, denseUnit(k.choice, op, n))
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
	if n.Out[0].Len() <= gemm.TileRows*k.filter.outputs {
		own := *k.filter
		own.fewPixels, k.filter = true, &own
	}
	switch {
	case n.In[denseGate].Present():
		return bindGated(n, k.filter), nil
	case isPointwise(op.Conv, k.filter.kernel) && !op.Planar:
		return bindPointwise(n, k.filter, denseResidual, func(f *backend.Frame) []float32 { return backend.In[float32](f, 0) }), nil
	}
	g := geometryOf(k.filter.spec, k.filter.kernel, onnxOrder(n.In[0], op.Planar), layout.InfoFirst(n.Out[0]))
	if op.Planar || k.filter.unitFor(n) == nil && k.filter.readsDirectly(g) {
		return bindDirect(n, k.filter, g, op.Planar)
	}
	return bindIndirect(n, k.filter, g)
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

func bindDirect(n *backend.Node, w *filter, g window.Geometry, planar bool) (backend.Step, error) {
	batch := n.Out[0].Dims()[0]
	rows, cols := planeOf(g)
	tiles, held := w.tiling(n.Threads(), batch, rows.Out, cols.Out), memo.New(n)
	d, err := newDirect(n, w, g, planar, tiles.tallest())
	if err != nil {
		return nil, err
	}
	return held.Before(overTasks(tiles.tasks(batch), func(f *backend.Frame, worker, lo, hi int) {
		x, y, residual := backend.In[float32](f, 0), backend.Out[float32](f, 0), backend.In[float32](f, denseResidual)
		for task := lo; task < hi; task++ {
			t := tiles.tile(task)
			at := (t.image*rows.Out+t.row)*cols.Out*w.outputs + t.lo
			a := d.windows(f, worker, x[t.image*d.imageLen():][:d.imageLen()], t.row, t.end, held.Swap(f, worker, t.band) != t.band)
			d.multiplyRows(a, t.end-t.row, target{y: y[at:], residual: gemm.From(residual, at), stride: w.outputs, lo: t.lo, hi: t.hi})
		}
	})), nil
}
