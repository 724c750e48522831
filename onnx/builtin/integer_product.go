package builtin

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// integerProductImporters decompose each operator into an exact integer product, a scaling and perhaps a rounding.
func integerProductImporters() []onnx.Importer {
	return []onnx.Importer{
		needing("", "ConvInteger", 2, func(n *onnx.Node) {
			op := integerConvOf(n, 1)
			n.Emit(op, n.In...)
		}),
		needing("", "MatMulInteger", 2, func(n *onnx.Node) {
			n.Return(matMulInteger(n, n.In[0], n.In[1], n.Input(2), n.Input(3)))
		}),
		needing(domainMicrosoft, "MatMulInteger16", 2, importMatMulInteger16),
		needing("", "QLinearMatMul", 8, importQLinearMatMul),
		needing("", "QLinearConv", 8, importQLinearConv),
		needing(domainMicrosoft, "QGemm", 6, importQGemm),
		needing(domainMicrosoft, "MatMulIntegerToFloat", 4, func(n *onnx.Node) {
			n.Return(integerLinear(n, codes{n.In[0], n.In[2], n.Input(4)}, codes{n.In[1], n.In[3], n.Input(5)}, n.Input(6)))
		}),
		{Domain: domainMicrosoft, Name: "QAttention", Import: func(n *onnx.Node) {
			if n.Need(5) {
				projected := integerLinear(n, codes{n.In[0], n.In[3], n.Input(6)}, codes{n.In[1], n.In[4], n.Input(7)}, n.In[2])
				attendProjected(n, projected, n.Input(5), n.Input(8), nil, nil)
			}
		}},
		needing(domainMicrosoft, "DynamicQuantizeMatMul", 3, func(n *onnx.Node) {
			a := n.Add(quant.DynamicQuantizeLinear{}, n.In[0]).Out
			n.Return(integerLinear(n, codes{a[0], a[1], a[2]}, codesAt(n, 1), n.Input(4)))
		}),
	}
}

// codes is a quantised operand. Its zero may be nil.
type codes struct{ data, scale, zero *graph.Value }

func codesAt(n *onnx.Node, first int) codes {
	return codes{n.Input(first), n.Input(first + 1), n.Input(first + 2)}
}

// spreadAlong returns a vector of parameters with trailing axes after it, so that it broadcasts along an earlier axis.
func spreadAlong(n *onnx.Node, v *graph.Value, trailing int) *graph.Value {
	switch {
	case v != nil && !v.Ranked() && trailing > 0:
		dims := n.Apply(operator.Shape{}, v)
		isVector := n.Cast(n.Apply(operator.Equal{}, n.Apply(operator.Shape{}, dims), n.IntVector(1)), tensor.Int64)
		ones := n.Apply(operator.Tile{}, n.IntVector(slices.Repeat([]int{1}, trailing)...), isVector)
		return n.Apply(operator.Reshape{AllowZero: true}, v, n.Apply(operator.Concat{}, dims, ones))
	case v == nil || v.Rank() != 1:
		return v
	case v.Shape[0].Is(1):
		return n.Apply(operator.Squeeze{}, v, n.IntVector(0))
	case trailing == 0:
		return v
	}
	return n.Apply(operator.Reshape{}, v, n.IntVector(append([]int{-1}, slices.Repeat([]int{1}, trailing)...)...))
}

func matMulInteger(n *onnx.Node, a, b, aZero, bZero *graph.Value) *graph.Value {
	return n.Apply(quant.MatMulInteger{}, a, b, spreadAlong(n, aZero, 1), spreadAlong(n, bZero, 0))
}

// importMatMulInteger16 sums in 32 bits, which wrap alike with and without a sign.
func importMatMulInteger16(n *onnx.Node) {
	a, b, result := n.In[0], n.In[1], tensor.Int32
	for _, v := range n.In[:2] {
		if v.DType != tensor.Int16 && v.DType != tensor.Uint16 {
			n.Failf("an input is %v, want int16 or uint16", v.Info)
		}
	}
	if a.DType == tensor.Uint16 && b.DType == tensor.Uint16 {
		result = tensor.Uint32
	}
	n.Return(n.Cast(n.Apply(operator.MatMul{}, n.Cast(a, tensor.Int32), n.Cast(b, tensor.Int32)), result))
}

func scaleProduct(n *onnx.Node, a, b *graph.Value) *graph.Value {
	return n.Apply(operator.Mul{}, n.Cast(a, tensor.Float32), n.Cast(b, tensor.Float32))
}

// integerLinear returns the float product of a and b, plus the bias unless that is nil.
func integerLinear(n *onnx.Node, a, b codes, bias *graph.Value) *graph.Value {
	sums := matMulInteger(n, a.data, b.data, a.zero, b.zero)
	y := n.Cast(scaleProduct(n, sums, scaleProduct(n, spreadAlong(n, a.scale, 1), spreadAlong(n, b.scale, 0))), a.scale.DType)
	if bias != nil {
		y = n.Apply(operator.Add{}, y, bias)
	}
	return y
}

// requantize returns the codes of sums*scale under another scale and zero.
func requantize(n *onnx.Node, sums, scale, yScale, yZero *graph.Value) *graph.Value {
	ratio := n.Apply(operator.Div{}, scale, n.Cast(yScale, tensor.Float32))
	return quantize(n, scaleProduct(n, sums, ratio), n.Scalar(tensor.Float32, 1), yZero, tensor.Uint8)
}

func importQLinearMatMul(n *onnx.Node) {
	a, b, yScale, yZero := codesAt(n, 0), codesAt(n, 3), spreadAlong(n, n.In[6], 1), spreadAlong(n, n.In[7], 1)
	a.scale, b.scale = spreadAlong(n, a.scale, 1), spreadAlong(n, b.scale, 0)
	var sums *graph.Value
	if a.data.DType.IsInteger() && b.data.DType.IsInteger() {
		sums = matMulInteger(n, a.data, b.data, a.zero, b.zero)
	} else {
		centred := func(c codes, trailing int) *graph.Value {
			return n.Apply(operator.Sub{}, n.Cast(c.data, tensor.Float32), n.Cast(spreadAlong(n, c.zero, trailing), tensor.Float32))
		}
		sums = n.Apply(operator.MatMul{}, centred(a, 1), centred(b, 0))
	}
	scale := scaleProduct(n, a.scale, b.scale)
	if yZero.Rank() == 0 {
		n.Return(requantize(n, sums, scale, yScale, yZero))
		return
	}
	// Each row has its own zero, which is added before the codes are saturated.
	y := scaleProduct(n, sums, n.Apply(operator.Div{}, scale, n.Cast(yScale, tensor.Float32)))
	if yZero.DType.IsInteger() {
		y = n.Apply(operator.Round{}, y)
	}
	n.Return(quantize(n, n.Apply(operator.Add{}, y, n.Cast(yZero, tensor.Float32)), n.Scalar(tensor.Float32, 1), nil, yZero.DType))
}

// integerConvOf reads the attributes, and settles the rank of the first input and the weight.
func integerConvOf(n *onnx.Node, weight int) (op quant.ConvInteger) {
	n.Decode(&op)
	rank := -1
	if kernel := n.Ints("kernel_shape"); len(kernel) > 0 {
		rank = 2 + len(kernel)
	}
	shareRank(n, rank, 0, weight)
	formula{Node: n}.ranked(n.In[0])
	return op
}

func importQLinearConv(n *onnx.Node) {
	op := integerConvOf(n, 3)
	x, w := codesAt(n, 0), codesAt(n, 3)
	sums := n.Apply(op, x.data, w.data, x.zero, w.zero)
	spatial := max(x.data.Rank()-2, 0)
	if bias := n.Input(8); bias != nil {
		sums = n.Apply(operator.Add{}, sums, spreadAlong(n, bias, spatial))
	}
	n.Return(requantize(n, sums, scaleProduct(n, x.scale, spreadAlong(n, w.scale, spatial)), n.In[6], n.In[7]))
}

func importQGemm(n *onnx.Node) {
	a, b := codesAt(n, 0), codesAt(n, 3)
	if n.Bool("transA", false) {
		a.data = n.Apply(operator.Transpose{Perm: []int{1, 0}}, a.data)
	}
	if n.Bool("transB", false) {
		b.data = n.Apply(operator.Transpose{Perm: []int{1, 0}}, b.data)
	}
	sums := matMulInteger(n, a.data, b.data, a.zero, b.zero)
	if bias := n.Input(6); bias != nil {
		sums = n.Apply(operator.Add{}, sums, bias)
	}
	scale := scaleProduct(n, scaleProduct(n, a.scale, n.Scalar(tensor.Float32, float64(n.Float("alpha", 1)))), b.scale)
	if n.Input(7) == nil {
		n.Return(scaleProduct(n, sums, scale))
		return
	}
	n.Return(requantize(n, sums, scale, n.In[7], n.Input(8)))
}
