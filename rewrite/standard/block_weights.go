package standard

import (
	"math/bits"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/qdq"
	"github.com/tenon/tenon/tensor"
)

func blockWeightRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("block weights", rewrite.Fuse, func(e *rewrite.Editor, n *graph.Node, _ operator.Operator) {
			if p, ok := weightProductOf(n); ok {
				blockProduct(e, p)
			}
		}),
		rewrite.On("block inputs", rewrite.Absorb, roundBlocksInKernel),
		rewrite.On("MatMulNBits in floats", rewrite.Decompose, decomposeMatMulNBits),
	}
}

// blockProduct keeps weights narrow that are dequantised in blocks along the summed axis.
func blockProduct(e *rewrite.Editor, p weightProduct) {
	codes, scales, zeros := p.weight.In[0], p.weight.In[1], p.weight.Input(2)
	dequantize := p.weight.Op.(quant.DequantizeLinear)
	axis, _ := codes.Axis(dequantize.Axis)
	size := dequantize.BlockSize
	if size < 16 || bits.OnesCount(uint(size)) != 1 || axis == p.outputAxis || scales.Len() <= 1 ||
		!codes.DType.IsInteger() || codes.DType.Size() != 1 {
		return
	}
	op := quant.MatMulNBits{K: codes.Dims()[axis], N: codes.Dims()[p.outputAxis], Bits: codes.DType.Bits(), BlockSize: size}
	if size > 2*max(op.K, 16) {
		return
	}
	byColumn := func(v *graph.Value) *graph.Value {
		if p.outputAxis == 0 {
			return v
		}
		return e.Fold(operator.Transpose{Perm: []int{1, 0}}, v)
	}
	pack := func(v *graph.Value, padded int) *graph.Value {
		return e.Constant(packColumns(v.Const, p.outputAxis, padded))
	}
	if zeros == nil && !codes.DType.IsSigned() {
		zeros = e.Constant(tensor.New(codes.DType, scales.Dims()...))
	}
	if zeros != nil {
		zeros = pack(zeros, op.Blocks())
	}
	y := e.Apply(op, p.x, pack(codes, op.Blocks()*size), byColumn(scales), zeros, nil, p.bias)
	e.Replace(p.result, addTerms(e, y, p.residual))
}

// packColumns packs a matrix of small integers into a row of bytes for each place along
// an axis, as unsigned codes, and fills each row up to at least the padded length.
func packColumns(t *tensor.Tensor, axis, padded int) *tensor.Tensor {
	width, columns, length := t.DType().Bits(), t.Dims()[axis], t.Dims()[1-axis]
	columnStep, step := length, 1
	if axis == 1 {
		columnStep, step = 1, columns
	}
	var offset uint8
	if t.DType().IsSigned() {
		offset = 1 << (width - 1)
	}
	stride := (padded*width + 7) / 8
	codes, packed := t.Bytes(), make([]uint8, columns*stride)
	for column := range columns {
		out := packed[column*stride:][:stride]
		i := 0
		for at := column * columnStep; width == 4 && i+1 < length; i, at = i+2, at+2*step {
			out[i>>1] = (codes[at] + offset) | (codes[at+step]+offset)<<4
		}
		for ; i < length; i++ {
			out[i*width>>3] |= (codes[column*columnStep+i*step] + offset) << (i * width & 7)
		}
	}
	return tensor.Of(packed, columns, stride)
}

func decomposeMatMulNBits(e *rewrite.Editor, n *graph.Node, op quant.MatMulNBits) {
	dtype := n.In[0].DType
	columns := func(v *graph.Value) *graph.Value { return e.Apply(operator.Reshape{}, v, e.IntVector(op.N, -1)) }
	groups := n.Input(quant.NBitsGroups)
	if groups == nil {
		blocks := make([]int, op.K)
		for k := range blocks {
			blocks[k] = k / op.BlockSize
		}
		groups = e.IntVector(blocks...)
	}
	groups = e.Apply(operator.Slice{}, alongAxis(e, groups, 0), e.IntVector(0), e.IntVector(op.K))
	perRow := func(v *graph.Value) *graph.Value { return e.Apply(operator.Gather{Axis: 1}, e.Cast(v, dtype), groups) }
	zeros := n.Input(quant.NBitsZeros)
	switch {
	case zeros == nil:
		zeros = e.Scalar(dtype, float64(int(1)<<(op.Bits-1)))
	case zeros.DType == tensor.Uint8:
		zeros = perRow(qdq.Unpack(e.Builder, columns(zeros), op.Bits, op.Blocks()))
	default:
		zeros = perRow(columns(zeros))
	}
	codes := e.Cast(qdq.Unpack(e.Builder, columns(n.In[1]), op.Bits, op.K), dtype)
	w := e.Apply(operator.Mul{}, e.Apply(operator.Sub{}, codes, zeros), perRow(columns(n.In[2])))
	e.Replace(n.Out[0], e.Apply(operator.FC{TransposeW: true}, n.In[0], w, alongAxis(e, n.Input(quant.NBitsBias), 0)))
}
