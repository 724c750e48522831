package builtin

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// qLinearImporters decompose each operator into a float one between DequantizeLinear and QuantizeLinear.
func qLinearImporters() []onnx.Importer {
	return []onnx.Importer{
		qLinearBinary("QLinearAdd", operator.Add{}),
		qLinearBinary("QLinearMul", operator.Mul{}),
		qLinearUnary("QLinearSigmoid", func(n *onnx.Node, x *graph.Value) *graph.Value { return n.Apply(operator.Sigmoid{}, x) }),
		qLinearUnary("QLinearLeakyRelu", applyDecoded[operator.LeakyRelu]),
		qLinearUnary("QLinearAveragePool", inLayout(applyDecoded[operator.AveragePool])),
		qLinearUnary("QLinearGlobalAveragePool", inLayout(applyDecoded[operator.GlobalAveragePool])),
		qLinearUnary("QLinearSoftmax", func(n *onnx.Node, x *graph.Value) *graph.Value {
			axis := n.Int("axis", -1)
			if n.Int("opset", 13) >= 13 {
				return n.Apply(operator.Softmax{Axis: axis}, x)
			}
			return onRows(n, operator.Softmax{Axis: 1}, x, axis)
		}),
		needing(domainMicrosoft, "QLinearWhere", 9, func(n *onnx.Node) {
			n.Return(quantize(n, n.Apply(operator.Where{}, n.In[0], dequantize(n, 1), dequantize(n, 4)), n.In[7], n.In[8], tensor.Uint8))
		}),
		{Domain: domainMicrosoft, Name: "QLinearConcat", Import: func(n *onnx.Node) {
			op := decoded(n, operator.Concat{})
			if !n.Need(max(len(n.In), 5)) {
				return
			}
			var parts []*graph.Value
			for first := 2; first < len(n.In); first += 3 {
				parts = append(parts, dequantize(n, first))
			}
			n.Return(quantize(n, n.Apply(op, parts...), n.In[0], n.In[1], tensor.Uint8))
		}},
	}
}

// dequantize returns the numbers that three inputs stand for, from the given one on.
func dequantize(n *onnx.Node, first int) *graph.Value {
	c := codesAt(n, first)
	return n.Apply(quant.DequantizeLinear{}, c.data, c.scale, c.zero)
}

// quantize returns the codes of x, whose dtype is that of the zero or else the fallback.
func quantize(n *onnx.Node, x, scale, zero *graph.Value, fallback tensor.DType) *graph.Value {
	return n.Apply(quant.QuantizeLinear{To: codeType(zero, fallback)}, x, scale, zero)
}

func qLinearBinary(name string, op operator.Operator) onnx.Importer {
	return needing(domainMicrosoft, name, 1, func(n *onnx.Node) {
		n.Return(quantize(n, n.Apply(op, dequantize(n, 0), dequantize(n, 3)), n.Input(6), n.Input(7), n.In[0].DType))
	})
}

type floatFormula func(n *onnx.Node, x *graph.Value) *graph.Value

func qLinearUnary(name string, formula floatFormula) onnx.Importer {
	return needing(domainMicrosoft, name, 1, func(n *onnx.Node) {
		n.Return(quantize(n, formula(n, dequantize(n, 0)), n.Input(3), n.Input(4), n.In[0].DType))
	})
}

func applyDecoded[Op operator.Operator](n *onnx.Node, x *graph.Value) *graph.Value {
	var op Op
	n.Decode(&op)
	return n.Apply(op, x)
}

// inLayout makes a formula on images obey the attribute channels_last.
func inLayout(formula floatFormula) floatFormula {
	return func(n *onnx.Node, x *graph.Value) *graph.Value {
		if !n.Bool("channels_last", false) {
			return formula(n, x)
		}
		rank := x.Rank()
		if rank < 3 {
			n.Failf("the input is %v, want a batch, spatial axes and channels", x.Info)
			return x
		}
		y := formula(n, n.Apply(operator.Transpose{Perm: append([]int{0, rank - 1}, lists.Range(1, rank-1)...)}, x))
		return n.Apply(operator.Transpose{Perm: slices.Concat([]int{0}, lists.Range(2, rank), []int{1})}, y)
	}
}
