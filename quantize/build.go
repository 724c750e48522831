package quantize

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// build returns a copy of the graph in which each layer has its format.
func (q *quantizer) build(ctx context.Context, formats []format) (*graph.Graph, error) {
	if err := q.encodeAll(ctx, formats); err != nil {
		return nil, err
	}
	g := q.graph.Clone()
	uses := usesOf(g)
	e := &editor{
		quantizer: q, plan: planCodes(uses, formats),
		quantized: map[*graph.Value][]*graph.Value{}, coded: map[*graph.Value]*graph.Value{}, blocks: map[blockKey]*graph.Value{},
	}
	if err := e.codeBetween(g); err != nil {
		return nil, err
	}
	// Readers come first, so that a layer's input is still the original value when it is looked up.
	for i, u := range slices.Backward(uses) {
		if err := e.rewrite(u, q.layers[i], formats[i]); err != nil {
			return nil, fmt.Errorf("%v: %w", u.node, err)
		}
	}
	return g, nil
}

// encodeAll fills the weights' caches, on every processor.
func (q *quantizer) encodeAll(ctx context.Context, formats []format) error {
	var group sync.WaitGroup
	var taken atomic.Int64
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			// The last layers come first, since the largest is often a model's head.
			for i := len(formats) - int(taken.Add(1)); i >= 0 && ctx.Err() == nil; i = len(formats) - int(taken.Add(1)) {
				if l := q.layers[i]; formats[i].changes() {
					l.weight.encode(formats[i], l.kind, q.Options)
				}
			}
		})
	}
	group.Wait()
	return ctx.Err()
}

// editor changes the layers of one copy of the graph.
type editor struct {
	*quantizer
	*graph.Builder
	plan      codePlan
	quantized map[*graph.Value][]*graph.Value // the results of each value's DynamicQuantizeLinear
	coded     map[*graph.Value]*graph.Value   // each value after its QuantizeLinear and DequantizeLinear
	blocks    map[blockKey]*graph.Value
}

type blockKey struct {
	graph  *graph.Graph
	weight *encoding
}

func (e *editor) rewrite(u use, l *layer, f format) error {
	if !f.changes() {
		return nil
	}
	n := u.node
	e.Builder = &graph.Builder{Graph: u.graph, Name: n.Name}
	encoded := l.weight.encode(f, l.kind, e.Options)
	codes := e.named(l.weight.name+"."+f.dtype().String(), encoded.codes)
	var y *graph.Value
	switch {
	case l.kind == table:
		y = e.lookup(n, l.weight, codes, encoded.scales)
	case f == asDynamic:
		y = e.dynamic(n, l.weight, codes, encoded.scales)
	case f == asStatic:
		y = e.static(n, l, codes, encoded)
	case f == asBlocks4 || f == asBlocks8:
		y = e.Apply(operator.MatMul{}, e.inBlocks(n.In[0], l.weight.depth), e.blockWeight(l, codes, encoded))
	default:
		n.SetInput(u.input, e.Cast(codes, tensor.Float32))
	}
	if y != nil && e.Err() == nil {
		u.graph.Replace(n.Out[0], y)
	}
	return e.Err()
}

func (e *editor) named(name string, t *tensor.Tensor) *graph.Value {
	v := e.Constant(t)
	v.Name = name
	return v
}

// lookup widens only the rows that are gathered.
func (e *editor) lookup(n *graph.Node, w *weight, codes *graph.Value, scales *tensor.Tensor) *graph.Value {
	rows := e.Cast(e.Apply(n.Op, codes, n.In[1]), tensor.Float32)
	if scales == nil {
		return rows
	}
	return e.Apply(operator.Mul{}, rows, e.Apply(n.Op, e.named(w.name+".scale", scales.Reshape(w.outputs, 1)), n.In[1]))
}

// blockWeight returns a weight from its blocks. ONNX Runtime fails to load such a one if
// two nodes dequantise its codes, or if they lie outside the node's body; a constant with no name lies inside.
func (e *editor) blockWeight(l *layer, codes *graph.Value, encoded *encoding) *graph.Value {
	key := blockKey{e.Graph, encoded}
	if e.blocks[key] == nil {
		scales := e.named(l.weight.name+".scale", encoded.scales.Reshape(encoded.scales.Len()/l.weight.outputs, l.weight.outputs))
		if l.inBody {
			codes.Name, scales.Name = "", ""
		}
		e.blocks[key] = e.Apply(quant.DequantizeLinear{Granularity: quant.Granularity{Axis: 0, BlockSize: e.BlockSize}}, codes, scales)
	}
	return e.blocks[key]
}

// inBlocks rounds each block of x to 8 bits, which costs little accuracy and lets the products be of integers.
func (e *editor) inBlocks(x *graph.Value, depth int) *graph.Value {
	if depth%e.BlockSize != 0 {
		return x
	}
	if e.coded[x] == nil {
		const tiny = 1e-30 // so that a block of zeros has a scale
		blocks := e.Apply(operator.Reshape{}, x, e.IntVector(-1, e.BlockSize))
		peak := e.Apply(operator.ReduceMax{}, e.Apply(operator.Abs{}, blocks), e.IntVector(1))
		peak = e.Apply(operator.Clip{}, peak, e.Scalar(tensor.Float32, tiny))
		scale := e.Apply(operator.Div{}, peak, e.Scalar(tensor.Float32, math.MaxInt8))
		rounded := e.Apply(quant.DequantizeLinear{}, e.Apply(quant.QuantizeLinear{To: tensor.Int8}, blocks, scale), scale)
		e.coded[x] = e.Apply(operator.Reshape{AllowZero: true}, rounded, e.Apply(operator.Shape{}, x))
	}
	return e.coded[x]
}

// dynamic has the form that ONNX Runtime's quantiser writes, since runtimes look for that.
func (e *editor) dynamic(n *graph.Node, w *weight, codes *graph.Value, scales *tensor.Tensor) *graph.Value {
	if e.quantized[n.In[0]] == nil {
		e.quantized[n.In[0]] = e.Add(quant.DynamicQuantizeLinear{}, n.In[0]).Out
	}
	x := e.quantized[n.In[0]]
	xCodes, xScale, xZero := x[0], x[1], x[2]
	var op operator.Operator = quant.MatMulInteger{}
	byChannel := []int{w.outputs}
	if conv, ok := n.Op.(operator.Conv); ok {
		op = quant.ConvInteger{Window: conv.Window, Group: conv.Group}
		byChannel = append(byChannel, slices.Repeat([]int{1}, codes.Rank()-2)...)
	}
	sums := e.Cast(e.Apply(op, xCodes, codes, xZero), tensor.Float32)
	y := e.Apply(operator.Mul{}, sums, e.Apply(operator.Mul{}, xScale, e.named(w.name+".scale", scales.Reshape(byChannel...))))
	switch bias := n.Input(operator.LayerBias); {
	case bias == nil:
		return y
	case bias.Const != nil:
		return e.Apply(operator.Add{}, y, e.named(bias.Name, bias.Const.Reshape(byChannel...)))
	default:
		return e.Apply(operator.Add{}, y, e.Apply(operator.Reshape{}, bias, e.IntVector(byChannel...)))
	}
}
