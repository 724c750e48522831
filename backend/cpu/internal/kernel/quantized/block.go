package quantized

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/rounding"
	"github.com/tenon/tenon/tensor"
)

// BlockLayer is a MatMulNBits with constant weights and packed zeros. It takes
// a residual in the place of groups, and adds it before the Activation.
type BlockLayer struct {
	Product    quant.MatMulNBits
	Activation operator.Activation
}

// The inputs of BlockLayer.
const (
	blockInput = iota
	blockCodes
	blockScales
	blockZeros
	blockResidual
	blockBias
)

// Signature implements [operator.Operator].
func (BlockLayer) Signature() operator.Signature {
	return "x:T codes:uint8 scales:T zeros:uint8? residual:T? bias:T? -> y:T"
}

// Infer implements [operator.Operator].
func (op BlockLayer) Infer(in []operator.Info) ([]operator.Info, error) {
	plain := slices.Clone(in)
	plain[blockResidual] = operator.Info{}
	out, err := op.Product.Infer(plain)
	if err != nil {
		return nil, err
	}
	return out, checkSameSize(in[blockResidual], out[0])
}

// InputAxes implements [operator.Separable].
func (BlockLayer) InputAxes(in []operator.Info, out operator.OutputAxis) []int {
	if out.Except(-1, in[blockInput], in[blockResidual]) == nil {
		return nil
	}
	return []int{blockInput: out.Axis, blockCodes: operator.Whole, blockScales: operator.Whole, blockZeros: operator.Whole, blockResidual: out.Axis}
}

// Operations implements [operator.Coster].
func (op BlockLayer) Operations(in, out []operator.Info) float64 {
	return op.Product.Operations(in, out)
}

func blockRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("block layer", rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, op quant.MatMulNBits) {
			zeros, groups := n.Input(blockZeros), n.Input(blockResidual)
			if n.In[blockCodes].Const != nil && n.In[blockScales].Const != nil && groups == nil &&
				(zeros == nil || zeros.Const != nil && zeros.DType == tensor.Uint8) {
				e.Replace(n.Out[0], e.Apply(BlockLayer{Product: op}, n.In...))
			}
		}),
		rewrite.On("block layer and term", rewrite.Lower, absorbTerm),
		rewrite.On("block layer and activation", rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, activator operator.Activator) {
			if layer, op, ok := rewrite.SolelyMadeBy[BlockLayer](n.In[0]); ok && op.Activation.Kind == operator.ActNone {
				op.Activation = activator.Activation()
				e.Replace(n.Out[0], e.Apply(op, layer.In...))
			}
		}),
	}
}

func absorbTerm(e *rewrite.Editor, n *graph.Node, _ operator.Add) {
	for i, y := range n.In {
		layer, op, ok := rewrite.SolelyMadeBy[BlockLayer](y)
		if !ok || op.Activation.Kind != operator.ActNone || !y.Ranked() {
			continue
		}
		term, input := n.In[1-i], blockResidual
		isBias := term.DType == y.DType && term.Rank() == 1 && term.Len() == op.Product.N &&
			(term.Const == nil || !slices.ContainsFunc(term.Const.Floats(), rounding.LargeTerm))
		if isBias {
			input = blockBias
		}
		if layer.Input(input) == nil && (isBias || sameType(y, term)) {
			e.Replace(n.Out[0], e.Apply(op, withInput(layer, input, term)...))
			return
		}
	}
}

type blockLayer struct {
	backend.Sig[BlockLayer, func(float32, uint8, float32, uint8, float32, float32) float32]
	choice  gemm.Choice
	weights *blockWeights
	bytes   *gemm.Kernel // for inputs that are rounded to int8
	unit    *gemm.Unit   // for many rows of floats
}

func (k blockLayer) Name() string {
	if k.unit != nil {
		return k.unit.Label("blockLayer")
	}
	return k.bytes.Label("blockLayer")
}

func (k blockLayer) Load(op BlockLayer, n *backend.Node) (backend.Binder[BlockLayer], error) {
	if n.In[blockCodes].Const == nil || n.In[blockScales].Const == nil {
		return nil, backend.Decline("the weight is not constant")
	}
	k.weights = packBlockWeights(op.Product, n)
	n.Release(blockCodes, blockScales)
	k.unit = k.choice.UnitOf(n).For(gemm.RowsOf(n.Out[0], op.Product.N), op.Product.K, min(op.Product.N, unitColumns))
	if op.Product.AccuracyLevel == quant.AccuracyInt8 {
		k.bytes = k.choice.Blocks()
		if !k.unit.Rounds() || !k.unit.Splits {
			k.unit = nil // bytes in vectors are as fast
		}
	}
	return k, nil
}

// unitColumns are unpacked at once for a unit, which converts the rows anew for each run of them.
const unitColumns = 128

// taskRows is the most rows in a task of a BlockLayer, a multiple of every tile's height.
const taskRows = 64

// boundBlocks is a BlockLayer for one shape. It first arranges the rows in
// tiles; then each task multiplies some of them with a run of panels.
type boundBlocks struct {
	blockWeights
	quant.MatMulNBits
	activation simd.Activation
	rounds     bool // the input to int8
	plain      bool // nothing follows the product
	bytes      *gemm.Kernel

	rows, depth     int // depth is K filled up to whole blocks
	rowWords        int // of four bytes, in a tile
	tallest         int
	runPanels, runs int

	tiles, terms    backend.Scratch[float32]
	padded, product backend.WorkerScratch[float32]
	codes           backend.WorkerScratch[int8]
}

func (k blockLayer) Bind(op BlockLayer, n *backend.Node) (backend.Step, error) {
	const runBytes, manyRows = 32 << 10, 16
	rows := n.Out[0].Len() / op.Product.N
	unit := k.unit.For(rows, op.Product.K, min(op.Product.N, unitColumns))
	if unit != nil || op.Product.AccuracyLevel != quant.AccuracyInt8 && rows >= manyRows {
		return k.bindUnpacking(op, n, unit), nil
	}
	l := &boundBlocks{blockWeights: *k.weights, bytes: k.bytes, MatMulNBits: op.Product, activation: simd.Activation(op.Activation)}
	l.plain = !n.In[blockBias].Present() && !n.In[blockResidual].Present() && op.Activation.Kind == operator.ActNone
	l.rounds = l.AccuracyLevel == quant.AccuracyInt8
	l.rows, l.depth, l.tallest = n.Out[0].Len()/l.N, l.blocks*l.BlockSize, simd.BlockGemmRows(l.rounds)
	l.rowWords = l.depth
	if l.rounds {
		l.rowWords /= 4
	}
	// A run fits L1, but is wide enough to be worth storing row by row. Few rows make few tasks, which must be small to be even.
	columns := 16 * min(l.rows, 2)
	if l.rows > taskRows/2 {
		columns = 128
	}
	l.runPanels = max(runBytes/l.panelBytes, columns/l.lanes)
	l.runs = ints.CeilDiv(l.panels, l.runPanels)
	l.tiles, l.terms = backend.NewScratch[float32](n, l.rows*l.rowWords), backend.NewScratch[float32](n, 2*l.rows*l.blocks)
	l.padded, l.codes = backend.NewWorkerScratch[float32](n, l.height(0)*l.depth), backend.NewWorkerScratch[int8](n, l.height(0)*l.depth)
	l.product = backend.NewWorkerScratch[float32](n, l.tallest*l.runPanels*l.lanes)
	arrange, multiply := backend.Body(l.arrange), backend.Body(l.multiply)
	return func(f *backend.Frame) error {
		f.Parallel(ints.CeilDiv(l.rows, l.tallest), backend.Grain(float64(l.tallest*l.depth)/2), arrange)
		f.Parallel(l.runs*ints.CeilDiv(l.rows, taskRows), 1, multiply)
		return nil
	}, nil
}

// bindUnpacking turns a few panels at a time into floats, for a product that uses each weight many times.
func (k blockLayer) bindUnpacking(op BlockLayer, n *backend.Node, unit *gemm.Unit) backend.Step {
	const mostRows = 256
	w, depth, outputs, act := k.weights, op.Product.K, op.Product.N, simd.Activation(op.Activation)
	rows, width := n.Out[0].Len()/outputs, simd.GemmVectors()*w.lanes
	if unit != nil {
		width = unitColumns
	}
	room := unit.NewRoom(n, rows, depth)
	runs, blocks := ints.CeilDiv(outputs, width), ints.CeilDiv(rows, mostRows)
	unpacked := backend.NewWorkerScratch[float32](n, w.blocks*op.Product.BlockSize*width)
	body := func(f *backend.Frame, worker, lo, hi int) {
		for task := lo; task < hi; task++ {
			block, column, floats := task/runs, task%runs*width, unpacked.Of(f, worker)
			first, count := block*rows/blocks, min(width, outputs-column)
			for lane := 0; lane < count; lane += w.lanes {
				args := w.argsFor((column+lane)/w.lanes, 1, floats[lane:], width)
				simd.UnpackBlocks(&args)
			}
			b, _ := gemm.InPlace(floats, depth, count, width) // its rows are whole vectors
			p := gemm.Product[float32]{
				M: (block+1)*rows/blocks - first, A: gemm.Rows[float32]{Data: backend.In[float32](f, blockInput)[first*depth:], Stride: depth}, B: b.On(unit),
				C: backend.Out[float32](f, 0)[first*outputs+column:], CStride: outputs, ResidualStride: outputs, Activation: act, Room: room.Of(f, worker),
			}
			p.Bias = gemm.From(backend.In[float32](f, blockBias), column)
			p.Residual = gemm.From(backend.In[float32](f, blockResidual), first*outputs+column)
			p.Run()
		}
	}
	return func(f *backend.Frame) error {
		f.Parallel(runs*blocks, 1, body)
		return nil
	}
}

// height returns that of the tile which starts at a row.
func (l *boundBlocks) height(first int) int {
	return 1 << (bits.Len(uint(min(l.rows-first, l.tallest))) - 1)
}

func (l *boundBlocks) arrange(f *backend.Frame, worker, lo, hi int) {
	x, padded, codes := backend.In[float32](f, blockInput), l.padded.Of(f, worker), l.codes.Of(f, worker)
	for first := lo * l.tallest; first < min(hi*l.tallest, l.rows); first += l.height(first) {
		height := l.height(first)
		rows := x[first*l.K:][:height*l.K]
		if l.K < l.depth {
			clear(padded)
			for r := range height {
				copy(padded[r*l.depth:], rows[r*l.K:][:l.K])
			}
			rows = padded
		}
		if l.rounds {
			for r := range height {
				simd.QuantizeBlocks(codes[r*l.depth:], l.terms.Of(f)[2*(first*l.blocks+r):], rows[r*l.depth:][:l.depth], l.BlockSize, 2*height)
			}
			rows = simd.View[float32](codes)
		}
		if tile := l.tiles.Of(f)[first*l.rowWords:][:height*l.rowWords]; height == 1 {
			copy(tile, rows)
		} else {
			simd.Transpose(tile, height, rows, l.rowWords, height, l.rowWords)
		}
	}
}

func (l *boundBlocks) multiply(f *backend.Frame, worker, lo, hi int) {
	product, stride := l.product.Of(f, worker), l.runPanels*l.lanes
	for task := lo; task < hi; task++ {
		firstPanel, firstRow := task%l.runs*l.runPanels, task/l.runs*taskRows
		args := l.argsFor(firstPanel, min(l.runPanels, l.panels-firstPanel), product, stride)
		column := firstPanel * l.lanes
		direct := l.plain && column+args.Panels*l.lanes <= l.N
		for first := firstRow; first < min(firstRow+taskRows, l.rows); first += args.Rows {
			args.A, args.Rows = unsafe.Pointer(&l.tiles.Of(f)[first*l.rowWords]), l.height(first)
			if direct {
				args.Out, args.OutStride = &backend.Out[float32](f, 0)[first*l.N+column], 4*l.N
			}
			if l.rounds {
				args.Terms = &l.terms.Of(f)[2*first*l.blocks]
				l.bytes.Blocks(args)
			} else {
				simd.BlockGemm(&args)
			}
			if !direct {
				l.store(f, product[:args.Rows*stride], first, column)
			}
		}
	}
}

// store makes the result of the product of a tile with a run of panels.
func (l *boundBlocks) store(f *backend.Frame, product []float32, row, column int) {
	bias, residual, y := backend.In[float32](f, blockBias), backend.In[float32](f, blockResidual), backend.Out[float32](f, 0)
	stride := l.runPanels * l.lanes
	for at := row*l.N + column; len(product) > 0; at, product = at+l.N, product[stride:] {
		values := product[:min(stride, l.N-column)]
		if bias != nil {
			simd.Add(values, values, bias[column:])
		}
		if residual != nil && l.activation.Kind == operator.ActNone {
			simd.Add(y[at:][:len(values)], values, residual[at:])
			continue
		}
		if residual != nil {
			simd.Add(values, values, residual[at:])
		}
		l.activation.Apply(y[at:], values)
	}
}
