package onnx

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// integerProductImporters spell each operator as an exact integer product, a scaling and perhaps a rounding.
func integerProductImporters() []Importer {
	return []Importer{
		{"", "ConvInteger", func(n *Node) {
			if n.Need(2) {
				op := integerConvOf(n, 1)
				n.Emit(op, n.In...)
			}
		}},
		{"", "MatMulInteger", func(n *Node) {
			if n.Need(2) {
				n.Return(n.matMulInteger(n.In[0], n.In[1], n.Input(2), n.Input(3)))
			}
		}},
		{"", "QLinearMatMul", importQLinearMatMul},
		{"", "QLinearConv", importQLinearConv},
		{domainMicrosoft, "QGemm", importQGemm},
		{domainMicrosoft, "MatMulIntegerToFloat", func(n *Node) {
			if n.Need(4) {
				n.Return(n.integerLinear(codes{n.In[0], n.In[2], n.Input(4)}, codes{n.In[1], n.In[3], n.Input(5)}, n.Input(6)))
			}
		}},
		{domainMicrosoft, "QAttention", func(n *Node) {
			if n.Need(5) {
				projected := n.integerLinear(codes{n.In[0], n.In[3], n.Input(6)}, codes{n.In[1], n.In[4], n.Input(7)}, n.In[2])
				attendProjected(n, projected, n.Input(5), n.Input(8), nil)
			}
		}},
		{domainMicrosoft, "DynamicQuantizeMatMul", func(n *Node) {
			if n.Need(3) {
				a := n.Add(quant.DynamicQuantizeLinear{}, n.In[0]).Out
				n.Return(n.integerLinear(codes{a[0], a[1], a[2]}, n.codesAt(1), n.Input(4)))
			}
		}},
	}
}

// codes is a quantised operand. Its zero may be nil.
type codes struct{ data, scale, zero *graph.Value }

func (n *Node) codesAt(first int) codes {
	return codes{n.Input(first), n.Input(first + 1), n.Input(first + 2)}
}

// spread returns a vector of parameters with trailing axes after it, so that it broadcasts along an earlier axis.
func (n *Node) spread(v *graph.Value, trailing int) *graph.Value {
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

func (n *Node) matMulInteger(a, b, aZero, bZero *graph.Value) *graph.Value {
	return n.Apply(quant.MatMulInteger{}, a, b, n.spread(aZero, 1), n.spread(bZero, 0))
}

func (n *Node) scaleProduct(a, b *graph.Value) *graph.Value {
	return n.Apply(operator.Mul{}, n.Cast(a, tensor.Float32), n.Cast(b, tensor.Float32))
}

// integerLinear returns the float product of a and b, plus the bias unless that is nil.
func (n *Node) integerLinear(a, b codes, bias *graph.Value) *graph.Value {
	sums := n.matMulInteger(a.data, b.data, a.zero, b.zero)
	y := n.Cast(n.scaleProduct(sums, n.scaleProduct(n.spread(a.scale, 1), n.spread(b.scale, 0))), a.scale.DType)
	if bias != nil {
		y = n.Apply(operator.Add{}, y, bias)
	}
	return y
}

// requantize returns the codes of sums*scale under another scale and zero.
func (n *Node) requantize(sums, scale, yScale, yZero *graph.Value) *graph.Value {
	ratio := n.Apply(operator.Div{}, scale, n.Cast(yScale, tensor.Float32))
	return n.quantize(n.scaleProduct(sums, ratio), n.Scalar(tensor.Float32, 1), yZero, tensor.Uint8)
}

func importQLinearMatMul(n *Node) {
	if !n.Need(8) {
		return
	}
	a, b, yScale, yZero := n.codesAt(0), n.codesAt(3), n.spread(n.In[6], 1), n.spread(n.In[7], 1)
	a.scale, b.scale = n.spread(a.scale, 1), n.spread(b.scale, 0)
	var sums *graph.Value
	if a.data.DType.IsInteger() && b.data.DType.IsInteger() {
		sums = n.matMulInteger(a.data, b.data, a.zero, b.zero)
	} else {
		centred := func(c codes, trailing int) *graph.Value {
			return n.Apply(operator.Sub{}, n.Cast(c.data, tensor.Float32), n.Cast(n.spread(c.zero, trailing), tensor.Float32))
		}
		sums = n.Apply(operator.MatMul{}, centred(a, 1), centred(b, 0))
	}
	scale := n.scaleProduct(a.scale, b.scale)
	if yZero.Rank() == 0 {
		n.Return(n.requantize(sums, scale, yScale, yZero))
		return
	}
	// Each row has its own zero, which is added before the codes are saturated.
	y := n.scaleProduct(sums, n.Apply(operator.Div{}, scale, n.Cast(yScale, tensor.Float32)))
	if yZero.DType.IsInteger() {
		y = n.Apply(operator.Round{}, y)
	}
	n.Return(n.quantize(n.Apply(operator.Add{}, y, n.Cast(yZero, tensor.Float32)), n.Scalar(tensor.Float32, 1), nil, yZero.DType))
}

// integerConvOf reads the attributes, and settles the rank of the first input and the weight.
func integerConvOf(n *Node, weight int) (op quant.ConvInteger) {
	n.Decode(&op)
	rank := -1
	if kernel := n.Ints("kernel_shape"); len(kernel) > 0 {
		rank = 2 + len(kernel)
	}
	n.shareRank(rank, 0, weight)
	formula{Node: n}.ranked(n.In[0])
	return op
}

func importQLinearConv(n *Node) {
	if !n.Need(8) {
		return
	}
	op := integerConvOf(n, 3)
	x, w := n.codesAt(0), n.codesAt(3)
	sums := n.Apply(op, x.data, w.data, x.zero, w.zero)
	spatial := max(x.data.Rank()-2, 0)
	if bias := n.Input(8); bias != nil {
		sums = n.Apply(operator.Add{}, sums, n.spread(bias, spatial))
	}
	n.Return(n.requantize(sums, n.scaleProduct(x.scale, n.spread(w.scale, spatial)), n.In[6], n.In[7]))
}

func importQGemm(n *Node) {
	if !n.Need(6) {
		return
	}
	a, b := n.codesAt(0), n.codesAt(3)
	if n.Bool("transA", false) {
		a.data = n.Apply(operator.Transpose{Perm: []int{1, 0}}, a.data)
	}
	if n.Bool("transB", false) {
		b.data = n.Apply(operator.Transpose{Perm: []int{1, 0}}, b.data)
	}
	sums := n.matMulInteger(a.data, b.data, a.zero, b.zero)
	if bias := n.Input(6); bias != nil {
		sums = n.Apply(operator.Add{}, sums, bias)
	}
	scale := n.scaleProduct(n.scaleProduct(a.scale, n.Scalar(tensor.Float32, float64(n.Float("alpha", 1)))), b.scale)
	if n.Input(7) == nil {
		n.Return(n.scaleProduct(sums, scale))
		return
	}
	n.Return(n.requantize(sums, scale, n.In[7], n.Input(8)))
}
