package builtin

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite/qdq"
	"github.com/tenon/tenon/tensor"
)

func quantizedImporters() []onnx.Importer {
	return slices.Concat([]onnx.Importer{
		needing("", "QuantizeLinear", 2, importQuantizeLinear),
		needing("", "DequantizeLinear", 2, importDequantizeLinear),
		needing(domainMicrosoft, "QuantizeLinear", 2, importQuantizeLinear),
		needing(domainMicrosoft, "DequantizeLinear", 2, importDequantizeLinear),
		onnx.Direct[quant.MatMulNBits](domainMicrosoft, "MatMulNBits"),
		{Domain: domainMicrosoft, Name: "MatMulBnb4", Import: importMatMulBnb4},
		needing(domainMicrosoft, "GatherBlockQuantized", 3, importGatherBlockQuantized),
	}, integerProductImporters(), qLinearImporters())
}

func importQuantizeLinear(n *onnx.Node) {
	x, scale, zero := n.In[0], n.In[1], n.Input(2)
	op := quant.QuantizeLinear{To: n.DType("output_dtype", codeType(zero, tensor.Uint8)), NoSaturate: !n.Bool("saturate", true)}
	n.Decode(&op)
	precision, work := n.DType("precision", scale.DType), tensor.Float32
	if precision == tensor.Float16 || precision == tensor.BFloat16 {
		op.Precision, x, scale = precision, n.Cast(x, precision), n.Cast(scale, precision)
	} else if !work.Holds(x.DType) || precision == tensor.Float64 {
		work = tensor.Float64
	}
	n.Emit(op, n.Cast(x, work), n.Cast(scale, work), zero)
}

func codeType(zero *graph.Value, fallback tensor.DType) tensor.DType {
	if zero == nil {
		return fallback
	}
	return zero.DType
}

func importDequantizeLinear(n *onnx.Node) {
	op := decoded(n, quant.DequantizeLinear{})
	scale := n.In[1]
	to := n.DType("output_dtype", scale.DType)
	if to != scale.DType {
		scale = n.Cast(scale, tensor.Float32)
	}
	n.Return(n.Cast(n.Apply(op, n.In[0], scale, n.Input(2)), to))
}

func importGatherBlockQuantized(n *onnx.Node) {
	data, indices, scales, zeros := n.In[0], n.In[1], n.In[2], n.Input(3)
	bits, blockSize := n.Int("bits", 4), n.Int("block_size", 128)
	gatherAxis, gatherErr := data.Axis(n.Int("gather_axis", 0))
	axis, axisErr := data.Axis(n.Int("quantize_axis", 1))
	packed := data.DType == tensor.Uint8 && bits != 8
	switch {
	case gatherErr != nil || axisErr != nil || !indices.Ranked() || !data.Sized() || !scales.Sized() || scales.Rank() != data.Rank():
		n.Failf("the data are %v, the scales %v and the indices %v, want known dims that hold gather_axis and quantize_axis",
			data.Info, scales.Info, indices.Info)
	case bits != 2 && bits != 4 && bits != 8 || blockSize < 0:
		n.Failf("bits is %d and block_size %d, want 2, 4 or 8 and no negative size", bits, blockSize)
	case packed && axis != data.Rank()-1:
		n.Failf("quantize_axis is %d, want the last axis of packed data %v", axis, data.Info)
	}
	if n.Err() != nil {
		return
	}
	gather := func(v *graph.Value) *graph.Value { return n.Apply(operator.Gather{Axis: gatherAxis}, v, indices) }
	count, blocks := data.Dims()[axis], scales.Dims()[axis]
	if packed {
		count *= 8 / bits
	}
	if blockSize == 0 { // one block spans the axis
		blockSize = max(count, 1)
	}
	// Along the other axes, one scale may serve all.
	full := data.Dims()
	full[axis] = blocks
	if !slices.Equal(scales.Dims(), full) {
		scales = n.Apply(operator.Expand{}, scales, n.IntVector(full...))
	}
	// Where blocks run across the gathered axis, only what is gathered needs to be dequantised.
	early := gatherAxis != axis
	if early {
		data, scales = gather(data), gather(scales)
		if zeros != nil {
			zeros = gather(zeros)
		}
		if axis > gatherAxis {
			axis += indices.Rank() - 1
		}
	}
	if packed {
		data = qdq.Unpack(n.Builder, data, bits, count)
		if zeros != nil {
			zeros = qdq.Unpack(n.Builder, zeros, bits, blocks)
		}
	}
	if zeros == nil && data.DType == tensor.Uint8 {
		zeros = n.Apply(operator.Expand{}, n.Constant(tensor.Scalar(uint8(1)<<(bits-1))), n.Apply(operator.Shape{}, scales))
	}
	y := n.Apply(quant.DequantizeLinear{Granularity: quant.Granularity{Axis: axis, BlockSize: blockSize}}, data, scales, zeros)
	if !early {
		y = gather(y)
	}
	n.Return(y)
}
