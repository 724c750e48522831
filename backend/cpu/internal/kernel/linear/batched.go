package linear

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

const (
	// packedDepth is the most rows of B that a worker packs at once.
	packedDepth = 512
	// maxInPlaceRows is the most rows of A for which packing B costs more than it saves.
	maxInPlaceRows = 12
	// minSharingRows rows of A make several bands of tasks, which would each pack B.
	minSharingRows = 320
	// minDotLength is the shortest dot product that outweighs adding up its lanes.
	minDotLength = 96
)

// batched multiplies matrices of which none is constant. Each task packs the
// panels that it needs, so they are in its own cache when it uses them.
type batched[T tensor.Float] struct {
	geometry
	scale      float32
	activation simd.Activation

	plan        gemm.Plan
	width       int // of a panel
	run         int // the columns that a worker packs at once
	unit        *gemm.Unit
	room        backend.WorkerScratch[float32]
	panel, rows backend.WorkerScratch[T]
	whole       *backend.Scratch[T] // all of B, if tasks share it
}

// operands is the memory of a batch of products, or of one.
type operands[T tensor.Float] struct{ a, b, y, bias, residual []T }

// block is a part of one product's result.
type block struct{ row, rows, col, cols int }

func newBatched[T tensor.Float](n *backend.Node, unit *gemm.Unit, g geometry) *batched[T] {
	// What a task packs decides which numbers are left to FMA, so its columns may not depend on the threads.
	const assumedThreads = 4
	p := &batched[T]{geometry: g, width: gemm.PanelWidth[T](g.n), unit: unit.For(g.m, g.k, g.n)}
	p.room = p.unit.NewRoom(n, g.m, g.k)
	if g.batches == 1 && !g.transposeA && g.m >= minSharingRows && g.n > 1 {
		whole := backend.NewScratch[T](n, gemm.PackedLen[T](g.k, g.n))
		p.whole, p.plan = &whole, newPlan[T](p.unit, n.Threads(), g.m, g.k, g.n)
		return p
	}
	depth := min(g.k, packedDepth)
	p.plan, p.run = gemm.NewPlan[T](g.m, g.k, g.n), p.width
	room := p.width
	if p.unit != nil {
		p.plan = gemm.NewUnitPlan(ints.CeilDiv(assumedThreads, g.batches), g.m, g.k, g.n)
		p.run = p.block(0).cols
		room = p.run + gemm.MaxPanelWidth
	}
	p.panel = backend.NewWorkerScratch[T](n, depth*room)
	if g.transposeA {
		_, rows, _, _ := p.plan.Block(0)
		p.rows = backend.NewWorkerScratch[T](n, rows*depth)
	}
	return p
}

func (p *batched[T]) step(memory func(f *backend.Frame) operands[T]) backend.Step {
	if p.whole != nil {
		return p.packedOnce(memory)
	}
	const overhead, perMultiplyAdd = 80, 1.0 / 50 // nanoseconds
	tasks := p.plan.Tasks()
	cost := overhead + perMultiplyAdd*float64(max(p.m, 8))*float64(p.k)*float64(p.n)/float64(tasks)
	byDots := floats.IsSingle[T]() && p.transposeB && !p.transposeA && min(p.m, p.n) == 1 && p.k >= minDotLength
	return backend.Split(p.batches*tasks, cost, func(f *backend.Frame, worker, lo, hi int) {
		all := memory(f)
		for i := lo; i < hi; i++ {
			o := all
			a, b, y := p.starts(i / tasks)
			o.a, o.b, o.y = o.a[a:], o.b[b:], o.y[y:]
			at := p.block(i % tasks)
			if byDots && o.bias == nil && o.residual == nil && p.activation.Kind == operator.ActNone {
				p.dots(pace.Of(f), &o, at)
			} else {
				p.multiply(f, worker, &o, at)
			}
			p.applyScale(o.y, at)
		}
	})
}

// packedOnce returns the step for one product of many rows.
func (p *batched[T]) packedOnce(memory func(f *backend.Frame) operands[T]) backend.Step {
	kStride, nStride := p.bStrides()
	pack := backend.Split((p.n+p.width-1)/p.width, float64(p.k*p.width), func(f *backend.Frame, _, lo, hi int) {
		gemm.PackedIn(p.whole.Of(f), p.k, p.n).PackPanels(memory(f).b, kStride, nStride, lo, hi)
	})
	return backend.Sequential(pack, eachTask(p.plan.Tasks(), func(f *backend.Frame, worker, lo, hi int) {
		o := memory(f)
		product := gemm.Product[T]{
			M: p.m, AllRows: p.m, A: gemm.Rows[T]{Data: o.a, Stride: p.k}, B: gemm.PackedIn(p.whole.Of(f), p.k, p.n).On(p.unit), C: o.y, CStride: p.n,
			Bias: o.bias, Residual: o.residual, ResidualStride: p.n, Activation: p.activation, Room: p.room.Of(f, worker),
		}
		for task := lo; task < hi; task++ {
			product.RunTask(&p.plan, task)
			p.applyScale(o.y, p.block(task))
		}
	}))
}

func (p *batched[T]) block(task int) block {
	rowLo, rowHi, panelLo, panelHi := p.plan.Block(task)
	return block{rowLo, rowHi - rowLo, panelLo * p.width, min(panelHi*p.width, p.n) - panelLo*p.width}
}

func (p *batched[T]) dots(pacer pace.Pacer, o *operands[T], at block) {
	for r := at.row; r < at.row+at.rows; r++ {
		for c := at.col; c < at.col+at.cols; c++ {
			const piece = 1 << 20 // about half a millisecond
			a, b, sum := floats.Singles(o.a[r*p.k:][:p.k]), floats.Singles(o.b[c*p.k:]), float32(0)
			for ; len(a) > piece; a, b = a[piece:], b[piece:] {
				sum += simd.Dot(a[:piece], b)
				pacer.Spend(piece)
			}
			pacer.Spend(len(a) / 4)
			o.y[r*p.n+c] = T(sum + simd.Dot(a, b))
		}
	}
}

func (p *batched[T]) multiply(f *backend.Frame, worker int, o *operands[T], at block) {
	pacer, panel, rows := pace.Of(f), p.panel.Of(f, worker), p.rows.Of(f, worker)
	kStride, nStride := p.bStrides()
	product := gemm.Product[T]{M: at.rows, CStride: p.n, ResidualStride: p.n, Room: p.room.Of(f, worker)}
	for k := 0; k == 0 || k < p.k; k += packedDepth {
		depth := min(packedDepth, p.k-k)
		product.A, product.Accumulate = p.left(o.a, at, k, depth, rows), k > 0
		isLast := k+depth == p.k
		if isLast {
			product.Activation = p.activation
		}
		for col := at.col; col < at.col+at.cols; col += p.run {
			cols, b := min(p.run, p.n-col), o.b[min(k*kStride+col*nStride, len(o.b)):]
			inPlace := false
			if !p.transposeB && (at.rows <= maxInPlaceRows || p.n == p.width || p.unit != nil) {
				product.B, inPlace = gemm.InPlace(b, depth, cols, p.n)
			}
			if !inPlace {
				product.B = gemm.PackedIn(panel, depth, cols)
				product.B.Pack(b, kStride, nStride)
			}
			product.B, product.C = product.B.On(p.unit), o.y[at.row*p.n+col:]
			if isLast && o.bias != nil {
				product.Bias = o.bias[col:]
			}
			if isLast && o.residual != nil {
				product.Residual = o.residual[at.row*p.n+col:]
			}
			product.Run()
			pacer.Spend((at.rows + 32) * depth * p.run / p.width)
		}
	}
}

// left returns the block's rows of A from column k on, transposing them into scratch if they need it.
func (p *batched[T]) left(a []T, at block, k, depth int, scratch []T) gemm.Rows[T] {
	if !p.transposeA || depth == 0 {
		return gemm.Rows[T]{Data: a[at.row*p.k+k:], Stride: p.k}
	}
	matrix.Transpose(matrix.At(scratch, 0, depth), matrix.At(a, k*p.m+at.row, p.m), depth, at.rows)
	return gemm.Rows[T]{Data: scratch, Stride: depth}
}

func (p *batched[T]) applyScale(y []T, at block) {
	if p.scale == 0 {
		return
	}
	if at.cols == p.n {
		y, at = y[at.row*p.n:], block{rows: 1, cols: at.rows * p.n}
	}
	for r := at.row; r < at.row+at.rows; r++ {
		row := y[r*p.n+at.col:][:at.cols]
		floats.MulScalar(row, row, T(p.scale))
	}
}
