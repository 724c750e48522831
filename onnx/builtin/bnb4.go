package builtin

import (
	"math"

	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite/attend"
	"github.com/tenon/tenon/tensor"
)

// bnb4Values holds what each code of bitsandbytes stands for, by quant_type: FP4, then NF4.
var bnb4Values = [2][16]float32{
	{0, 1. / 192, 2. / 3, 1, 1. / 3, 1. / 2, 1. / 6, 1. / 4, 0, -1. / 192, -2. / 3, -1, -1. / 3, -1. / 2, -1. / 6, -1. / 4},
	{
		-1, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0,
		0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1,
	},
}

// importMatMulBnb4 expands a weight of N by K codes, whose blocks run on from row to row and have a scale each.
func importMatMulBnb4(n *onnx.Node) {
	depth, width := n.Int("K", 0), n.Int("N", 0)
	blockSize, kind := n.Int("block_size", 0), n.Int("quant_type", 1)
	transposed := n.Bool("transB", true)
	n.Ignore("training_mode")
	switch {
	case min(depth, width) < 1 || width > math.MaxInt32/depth:
		n.Failf("K is %d and N is %d, want each above 0 and a product below 2**31", depth, width)
	case blockSize < 16 || blockSize > 1<<20 || blockSize&(blockSize-1) != 0:
		n.Failf("block_size is %d, want a power of two from 16 to 2**20", blockSize)
	case kind != 0 && kind != 1:
		n.Failf("quant_type is %d, want 0 for FP4 or 1 for NF4", kind)
	case n.Need(3) && n.In[1].DType != tensor.Uint8:
		n.Failf("the codes are %v, want uint8", n.In[1].Info)
	}
	if n.Err() != nil {
		return
	}
	b := attend.Builder{Builder: n.Builder}
	x, count := n.In[0], depth*width
	blocks := (count-1)/blockSize + 1
	codes := b.PadTo(b.Reshape(n.In[1], (count-1)/2+1), 0, n.IntVector(blocks*(blockSize/2)), 0)
	values := n.Apply(operator.Gather{}, n.Constant(bnb4Pairs(kind)), n.Cast(codes, tensor.Int64))
	scales := n.Cast(b.Reshape(n.In[2], blocks, 1), tensor.Float32)
	weights := n.Apply(operator.Mul{}, b.Reshape(values, blocks, blockSize), scales)
	weights = b.Reshape(b.Slice(b.Reshape(weights, -1), 0, 0, count), width, depth)
	n.Return(n.Apply(operator.FC{TransposeW: transposed}, x, n.Cast(weights, x.DType)))
}

// bnb4Pairs returns the two values of each byte, whose high half comes first.
func bnb4Pairs(kind int) *tensor.Tensor {
	pairs := make([]float32, 0, 256*2)
	for code := range 256 {
		pairs = append(pairs, bnb4Values[kind][code>>4], bnb4Values[kind][code&15])
	}
	return tensor.Of(pairs, 256, 2)
}
