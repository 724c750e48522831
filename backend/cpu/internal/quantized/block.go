package quantized

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/activation"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite"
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
		isBias := term.DType == y.DType && term.Rank() == 1 && term.Len() == op.Product.N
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
	weights *blockWeights
}

func (k blockLayer) Load(op BlockLayer, n *backend.Node) (backend.Binder[BlockLayer], error) {
	if n.In[blockCodes].Const == nil || n.In[blockScales].Const == nil {
		return nil, backend.Decline("the weight is not constant")
	}
	k.weights = packBlockWeights(op.Product, n)
	n.Release(blockCodes, blockScales)
	return k, nil
}

// taskRows is the most rows in a task of a BlockLayer, a multiple of every tile's height.
const taskRows = 64

// boundBlocks is a BlockLayer for one shape. It first arranges the rows in
// tiles; then each task multiplies some of them with a run of panels.
type boundBlocks struct {
	*blockWeights
	quant.MatMulNBits
	activation simd.Activation
	rounds     bool // the input to int8

	rows, depth     int // depth is K filled up to whole blocks
	tallest         int
	runPanels, runs int

	tiles        backend.Scratch[uint8]
	terms        backend.Scratch[float32]
	row, product backend.WorkerScratch[float32]
	codes        backend.WorkerScratch[int8]
}

func (k blockLayer) Bind(op BlockLayer, n *backend.Node) (backend.Step, error) {
	const runBytes = 20 << 10
	l := &boundBlocks{blockWeights: k.weights, MatMulNBits: op.Product, activation: activation.Of(op.Activation)}
	l.rounds = l.AccuracyLevel == quant.AccuracyInt8
	l.rows, l.depth, l.tallest = n.Out[0].Len()/l.N, l.blocks*l.BlockSize, simd.BlockGemmRows(l.rounds)
	l.runPanels = max(runBytes/l.panelBytes, 1)
	l.runs = ceilDiv(l.panels, l.runPanels)
	l.tiles, l.terms = backend.NewScratch[uint8](n, l.rows*l.depth*l.elemSize()), backend.NewScratch[float32](n, 2*l.rows*l.blocks)
	l.row, l.codes = backend.NewWorkerScratch[float32](n, l.depth), backend.NewWorkerScratch[int8](n, l.depth)
	l.product = backend.NewWorkerScratch[float32](n, l.tallest*l.runPanels*l.lanes)
	arrange, multiply := backend.Body(l.arrange), backend.Body(l.multiply)
	return func(f *backend.Frame) error {
		f.Parallel(ceilDiv(l.rows, l.tallest), backend.Grain(float64(l.tallest*l.depth)/2), arrange)
		f.Parallel(l.runs*ceilDiv(l.rows, taskRows), 1, multiply)
		return nil
	}, nil
}

func (l *boundBlocks) elemSize() int {
	if l.rounds {
		return 1
	}
	return 4
}

// height returns that of the tile which starts at a row.
func (l *boundBlocks) height(first int) int {
	return 1 << (bits.Len(uint(min(l.rows-first, l.tallest))) - 1)
}

func (l *boundBlocks) arrange(f *backend.Frame, worker, lo, hi int) {
	x, padded, codes := backend.In[float32](f, blockInput), l.row.Of(f, worker), l.codes.Of(f, worker)
	for first := lo * l.tallest; first < min(hi*l.tallest, l.rows); first += l.height(first) {
		height, tile := l.height(first), l.tiles.Of(f)[first*l.depth*l.elemSize():]
		for r := range height {
			row := x[(first+r)*l.K:][:l.K]
			if l.K < l.depth {
				clear(padded[copy(padded, row):])
				row = padded
			}
			if l.rounds {
				simd.QuantizeBlocks(codes, l.terms.Of(f)[2*(first*l.blocks+r):], row, l.BlockSize, 2*height)
				interleave(tile, codes, r, height)
			} else {
				interleave(tile, row, r, height)
			}
		}
	}
}

// interleave makes the chunks of row those of row r in a tile.
func interleave[T int8 | float32](tile []uint8, row []T, r, height int) {
	chunks := unsafe.Slice((*[simd.BlockChunk]T)(unsafe.Pointer(&tile[0])), len(row)/simd.BlockChunk*height)
	for i := range len(row) / simd.BlockChunk {
		chunks[i*height+r] = [simd.BlockChunk]T(row[i*simd.BlockChunk:])
	}
}

func (l *boundBlocks) multiply(f *backend.Frame, worker, lo, hi int) {
	product, stride := l.product.Of(f, worker), l.runPanels*l.lanes
	for task := lo; task < hi; task++ {
		firstPanel, firstRow := task%l.runs*l.runPanels, task/l.runs*taskRows
		args := simd.BlockArgs{
			B: unsafe.Pointer(&l.data[firstPanel*l.panelBytes]), Bits: l.bits,
			Panels: min(l.runPanels, l.panels-firstPanel), Blocks: l.blocks, Chunks: l.BlockSize / simd.BlockChunk,
			Zeros: &l.zeros[firstPanel*l.blocks*l.zerosStep], ZerosStep: l.zerosStep, Out: &product[0], OutStride: 4 * stride,
		}
		column := firstPanel * l.lanes
		for first := firstRow; first < min(firstRow+taskRows, l.rows); first += args.Rows {
			args.A, args.Rows = unsafe.Pointer(&l.tiles.Of(f)[first*l.depth*l.elemSize()]), l.height(first)
			if l.rounds {
				args.Terms = &l.terms.Of(f)[2*first*l.blocks]
			}
			simd.BlockGemm(&args)
			for r := range args.Rows {
				l.store(f, product[r*stride:][:min(stride, l.N-column)], first+r, column)
			}
		}
	}
}

func (l *boundBlocks) store(f *backend.Frame, values []float32, row, column int) {
	if bias := backend.In[float32](f, blockBias); bias != nil {
		simd.Add(values, values, bias[column:])
	}
	if residual := backend.In[float32](f, blockResidual); residual != nil {
		simd.Add(values, values, residual[row*l.N+column:])
	}
	l.activation.Apply(backend.Out[float32](f, 0)[row*l.N+column:], values)
}
