package conv

import (
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/memo"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
)

// tiler runs Winograd's algorithm. Tiles are numbered row by row through the whole
// batch, and a task computes one panel of channels for a block of them.
type tiler struct {
	scheme
	operands   func(f *backend.Frame) tileOperands
	activation simd.Activation
	finish     func(f *backend.Frame, start, stride, pixels, channels int) // if set, it is given each finished part of y
	mirrored   bool                                                        // the operands' taps are in reverse order

	vertical, horizontal   window.Axis
	inputs, outputs, width int // the width is a panel's
	down, across, tiles    int
	block, blocks          int
	held                   memo.Memo

	// Both hold a matrix for each point, with a row for each tile of a block.
	transformed, products    backend.WorkerScratch[float32]
	inputStride              int // between tiles
	inputPoint, productPoint int // strides between points

	// halfway holds a run of tiles that is transformed along one axis.
	halfway   backend.WorkerScratch[float32]
	inputRun  int // the most tiles in a run of the input
	outputRun int // and of the output

	// These serve the tiles that are computed directly.
	uneven   backend.WorkerScratch[bool]    // for each tile of a block
	energies backend.WorkerScratch[float32] // of the pixels under a run of tiles
	windows  backend.WorkerScratch[float32] // of one tile
}

type tileOperands struct {
	x, y, bias, residual []float32
	weight               gemm.Packed[float32] // the rows of each point in turn
	taps                 gemm.Packed[float32] // those of each tap
	gains                []float32            // see [inputGains]; nil if all inputs count alike
	direct               bool                 // no tile may be transformed
}

func (t *tiler) bind(n *backend.Node, g window.Geometry, batch int) backend.Step {
	t.width = gemm.PanelWidth[float32](t.outputs)
	t.vertical, t.horizontal = g.Plane()
	if c := t.horizontal; c.In == 1 && c.Out == 1 && c.Kernel == 1 { // a column lies in memory as a row does
		t.vertical, t.horizontal, t.rows, t.cols = c, t.vertical, t.cols, t.rows
	}
	t.divide(n.Threads(), batch)
	staged := n.Threads() > fewThreads && t.blocks*t.panels() < n.Threads()
	if staged {
		t.block, t.blocks = t.tiles, 1
	}
	t.reserve(n)
	if staged {
		return t.bindStages(n)
	}
	t.transformed = backend.NewWorkerScratch[float32](n, t.points()*t.inputPoint)
	t.products = backend.NewWorkerScratch[float32](n, t.points()*t.productPoint)
	t.uneven, t.held = backend.NewWorkerScratch[bool](n, t.block), memo.New(n)
	return t.held.Before(overTasks(t.blocks*t.panels(), t.run))
}

func (t *tiler) panels() int { return ints.CeilDiv(t.outputs, t.width) }

func (t *tiler) divide(threads, batch int) {
	t.down, t.across = ints.CeilDiv(t.vertical.Out, t.rows.Outputs), ints.CeilDiv(t.horizontal.Out, t.cols.Outputs)
	t.tiles, t.inputStride = batch*t.down*t.across, ints.RoundUp(t.inputs, simd.Current().Lanes())

	// Each block reads all the weights, so it has many tiles, as far as the cache holds them.
	const leastBlock, mostBlock, leastShare = 56, 144, 12
	cache := simd.Caches().L2
	t.blocks = ints.CeilDiv(t.tiles, min(max(cache/2/(4*t.points()*(t.inputStride+t.width)), leastBlock), mostBlock))
	// Threads that share a block each transform its input, which pays only if the weights are large.
	if t.blocks > 1 || t.panels() < threads || 4*t.points()*t.inputs*t.panels()*t.width <= 2*cache {
		t.blocks = ints.RoundUp(t.blocks, max(min(threads, t.tiles/leastShare), 1))
	}
	t.block = ints.CeilDiv(t.tiles, t.blocks)
	t.blocks = ints.CeilDiv(t.tiles, t.block)
}

func (t *tiler) reserve(n *backend.Node) {
	const line = simd.CacheLine / 4
	// An extra line keeps the points from falling into one set of the cache.
	t.inputPoint, t.productPoint = ints.RoundUp(t.block*t.inputStride, 2*line)+line, ints.RoundUp(t.block*t.width, 2*line)+line

	room, perChannel := simd.Caches().L1/8, t.rows.Points*t.cols.Outputs
	t.inputRun, t.outputRun = max(room/(perChannel*t.inputs), 2), max(room/(perChannel*t.width), 2)
	t.halfway = backend.NewWorkerScratch[float32](n, max(t.rows.Points*t.covered(t.inputRun)*t.inputs, t.outputRun*perChannel*t.width))

	t.energies = backend.NewWorkerScratch[float32](n, t.rows.Points*t.covered(t.inputRun))
	t.windows = backend.NewWorkerScratch[float32](n, t.rows.Outputs*t.cols.Outputs*t.vertical.Kernel*t.horizontal.Kernel*t.inputs)
}

// covered returns the number of input columns under a run of tiles.
func (t *tiler) covered(tiles int) int { return (tiles-1)*t.cols.Outputs + t.cols.Points }

// tileRun is tiles that follow each other in one row.
type tileRun struct {
	index, count    int // the index counts from the block's first tile
	image, row, col int // of the first output pixel
}

// tileSpan is the tiles lo to hi of the block that starts with tile first.
type tileSpan struct{ first, lo, hi int }

func (t *tiler) runAt(s tileSpan, index, most int) tileRun {
	tile := s.first + index
	row, col := tile/t.across, tile%t.across
	return tileRun{index, min(most, t.across-col, s.hi-index), row / t.down, row % t.down * t.rows.Outputs, col * t.cols.Outputs}
}

func (t *tiler) run(f *backend.Frame, worker, lo, hi int) {
	o := t.operands(f)
	transformed, products := t.transformed.Of(f, worker), t.products.Of(f, worker)
	panels := t.panels()
	for task := lo; task < hi; task++ {
		block, to := task/panels, t.targetOf(&o, task%panels)
		span := tileSpan{first: block * t.block, hi: min(t.block, t.tiles-block*t.block)}
		uneven := t.uneven.Of(f, worker)[:span.hi]
		if t.held.Swap(f, worker, block) != block {
			t.readTiles(f, worker, &o, transformed, uneven, span)
		}
		if slices.Contains(uneven, false) {
			for point := range t.points() {
				t.multiplyPoint(&o, products, transformed, point, span.hi, to)
			}
		}
		t.writeTiles(f, worker, &o, to, products, uneven, span)
	}
}

func (t *tiler) targetOf(o *tileOperands, panel int) target {
	return target{y: o.y, residual: o.residual, stride: t.outputs, lo: panel * t.width, hi: min((panel+1)*t.width, t.outputs)}
}

// readTiles transforms the input of some tiles, and marks those that are to be computed directly.
func (t *tiler) readTiles(f *backend.Frame, worker int, o *tileOperands, transformed []float32, uneven []bool, s tileSpan) {
	halfway := t.halfway.Of(f, worker)
	for i := s.lo; i < s.hi; {
		r := t.runAt(s, i, t.inputRun)
		t.transformInput(transformed, halfway, o.x, r)
		t.findUneven(uneven[i:][:r.count], t.energies.Of(f, worker), halfway, o, r)
		i += r.count
	}
}

// writeTiles gives one panel of the result for some tiles.
func (t *tiler) writeTiles(f *backend.Frame, worker int, o *tileOperands, to target, products []float32, uneven []bool, s tileSpan) {
	halfway := t.halfway.Of(f, worker)
	for i := s.lo; i < s.hi; {
		r := t.runAt(s, i, t.outputRun)
		switch even := slices.Index(uneven[i:][:r.count], true); {
		case even == 0:
			r.count = 1
			t.computeDirectly(f, o, to, t.windows.Of(f, worker), halfway, r)
		case even > 0:
			r.count = even
			fallthrough
		default:
			t.transformOutput(f, to, halfway, products, r)
		}
		i += r.count
	}
}

func (t *tiler) transformInput(transformed, halfway, x []float32, r tileRun) {
	height, width, channels := t.vertical.In, t.horizontal.In, t.inputs
	top, left, covered := r.row-t.vertical.Before, r.col-t.horizontal.Before, t.covered(r.count)
	lo := min(max(-left, 0), covered)
	hi, rowLen := max(min(width-left, covered), lo), covered*channels
	for i := 0; i < t.rows.Points && hi-lo < covered; i++ {
		clear(halfway[i*rowLen:][:lo*channels])
		clear(halfway[i*rowLen:][hi*channels : rowLen])
	}
	if lo < hi {
		down := simd.Transform{
			From:   simd.Lines{Data: x, Start: ((r.image*height+top)*width + left + lo) * channels, Stride: width * channels},
			To:     simd.Lines{Data: halfway, Start: lo * channels, Stride: rowLen},
			Length: (hi - lo) * channels, Repeats: 1, Rows: 1,
		}
		if top < 0 || top+t.rows.Points > height {
			down.Edge, down.First, down.End = 1, -top, height-top
		}
		t.rows.Input(&down)
	}
	t.cols.Input(&simd.Transform{
		From:   simd.Lines{Data: halfway, Stride: channels, Step: t.cols.Outputs * channels, RowStep: rowLen},
		To:     simd.Lines{Data: transformed, Start: r.index * t.inputStride, Stride: t.inputPoint, Step: t.inputStride, RowStep: t.cols.Points * t.inputPoint},
		Length: channels, Repeats: r.count, Rows: t.rows.Points,
	})
}

func (t *tiler) multiplyPoint(o *tileOperands, products, transformed []float32, point, tiles int, to target) {
	p := gemm.Product[float32]{
		M: tiles, Part: t.tiles > gemm.TileRows, A: gemm.Rows[float32]{Data: transformed[point*t.inputPoint:], Stride: t.inputStride},
		B: o.weight.Sub(point*t.inputs, (point+1)*t.inputs, to.lo, to.hi), C: products[point*t.productPoint:], CStride: t.width,
	}
	if point == t.rows.Unit()*t.cols.Points+t.cols.Unit() {
		p.Bias = gemm.From(o.bias, to.lo)
	}
	p.Run()
}

func (t *tiler) transformOutput(f *backend.Frame, to target, halfway, products []float32, r tileRun) {
	height, width, channels := t.vertical.Out, t.horizontal.Out, to.hi-to.lo
	rowLen := r.count * t.cols.Outputs * t.width
	t.cols.Output(&simd.Transform{
		From:   simd.Lines{Data: products, Start: r.index * t.width, Stride: t.productPoint, Step: t.width, RowStep: t.cols.Points * t.productPoint},
		To:     simd.Lines{Data: halfway, Stride: t.width, Step: t.cols.Outputs * t.width, RowStep: rowLen},
		Length: channels, Repeats: r.count, Rows: t.rows.Points,
	})
	pixels, act := min(r.count*t.cols.Outputs, width-r.col), t.activation
	down := simd.Transform{
		From:   simd.Lines{Data: halfway, Stride: rowLen, Step: t.width},
		To:     simd.Lines{Data: to.y, Start: ((r.image*height+r.row)*width+r.col)*to.stride + to.lo, Stride: width * to.stride, Step: to.stride},
		Length: channels, Repeats: pixels, Rows: 1,
		Edge: 1, End: min(height-r.row, t.rows.Outputs), Lo: float32(math.Inf(-1)), Hi: float32(math.Inf(1)),
	}
	if act.Kind == operator.ActClamp && to.residual == nil {
		down.Lo, down.Hi, act = act.Alpha, act.Beta, simd.Activation{}
	}
	t.rows.Output(&down)
	for row := range down.End {
		t.finishRow(f, to, act, down.To.Start+row*down.To.Stride, pixels)
	}
}

// finishRow applies what follows the sums to some pixels of y.
func (t *tiler) finishRow(f *backend.Frame, to target, act simd.Activation, start, pixels int) {
	channels := to.hi - to.lo
	for i := 0; i < pixels && to.residual != nil; i++ {
		pixel := to.y[start+i*to.stride:][:channels]
		simd.Add(pixel, pixel, to.residual[start+i*to.stride:])
	}
	act.ApplyRows(to.y[start:], pixels, channels, to.stride)
	if t.finish != nil {
		t.finish(f, start, to.stride, pixels, channels)
	}
}
