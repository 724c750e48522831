package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/qdq"
	"github.com/tenon/tenon/rewrite/rounding"
	"github.com/tenon/tenon/tensor"
)

// The most products of two differences of bytes whose sum always fits an int32, and a float32's 24 bits.
const (
	maxInt32Depth   = 1 << 31 / (255 * 255)
	maxFloat32Depth = 1 << 24 / (255 * 255)
)

func integerProductRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("integer convolution", rewrite.Fuse, integerConv),
		rewrite.On("integer product", rewrite.Fuse, func(e *rewrite.Editor, n *graph.Node, _ operator.Operator) {
			if p, ok := weightProductOf(n); ok {
				integerMatMul(e, p)
			}
		}),
		rewrite.On("product of activations in floats", rewrite.Fuse, func(e *rewrite.Editor, n *graph.Node, op operator.Cast) {
			// With no weight to pack, a float product is as quick, and can take in its neighbours.
			// Its long sums round, though.
			product, _, ok := rewrite.SolelyMadeBy[quant.MatMulInteger](n.In[0])
			if ok && op.To == tensor.Float32 && !isMatrixWeight(product.In[1]) && !n.Out[0].IsOutput() && !rounding.Shows(e.Graph, n.Out[0]) {
				e.Replace(n.Out[0], e.Apply(operator.MatMul{},
					centred(e, product.In[0], product.Input(2), op.To), centred(e, product.In[1], product.Input(3), op.To)))
			}
		}),
		rewrite.On("MatMulInteger in floats", rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, _ quant.MatMulInteger) {
			depth := tensor.Unknown()
			if a := n.In[0]; a.Rank() > 0 {
				depth = a.Shape[a.Rank()-1]
			}
			sumInFloats(e, n, operator.MatMul{}, depth, n.Input(2), n.Input(3))
		}),
		rewrite.On("ConvInteger in floats", rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, op quant.ConvInteger) {
			if w := n.In[1]; w.Rank() > 0 {
				conv := operator.Conv{Window: op.Window, Group: op.Group}
				sumInFloats(e, n, conv, w.Shape[1:].Size(), alongAxis(e, n.Input(2), 0), alongAxis(e, n.Input(3), w.Rank()-1))
			}
		}),
	}
}

// sumInFloats computes an integer product in floats that are wide enough to be exact.
func sumInFloats(e *rewrite.Editor, n *graph.Node, product operator.Operator, depth tensor.Dim, aZero, bZero *graph.Value) {
	dtype := tensor.Float64
	if count, ok := depth.Int(); ok && count <= maxFloat32Depth {
		dtype = tensor.Float32
	}
	sums := e.Apply(product, centred(e, n.In[0], aZero, dtype), centred(e, n.In[1], bZero, dtype))
	e.Replace(n.Out[0], e.Cast(sums, tensor.Int32))
}

func isMatrixWeight(v *graph.Value) bool { return v.Const != nil && v.Rank() == 2 }

// centred returns codes less their zero, which may be nil, as floats.
func centred(e *rewrite.Editor, codes, zero *graph.Value, dtype tensor.DType) *graph.Value {
	if zero == nil || zero.Len() == 1 {
		return e.Cast(e.Fold(quant.DequantizeLinear{}, codes, e.Scalar(tensor.Float32, 1), zero), dtype)
	}
	return e.Fold(operator.Sub{}, e.Fold(operator.Cast{To: dtype}, codes), e.Fold(operator.Cast{To: dtype}, zero))
}

// alongAxis returns v, unless it is nil, as a vector with trailing axes after it.
func alongAxis(e *rewrite.Editor, v *graph.Value, trailing int) *graph.Value {
	if v == nil {
		return nil
	}
	return e.Fold(operator.Reshape{}, v, e.IntVector(append([]int{-1}, slices.Repeat([]int{1}, trailing)...)...))
}

// byteWeights returns the constant codes, scale and zero that a DequantizeLinear
// reads, if they fit bytes and each output has one scale.
func byteWeights(e *rewrite.Editor, n *graph.Node, outputAxis int) (codes, scale, zero *graph.Value, ok bool) {
	codes, scale, zero = n.In[0], n.In[1], n.Input(2)
	op := n.Op.(quant.DequantizeLinear)
	if !rewrite.Foldable(n) || !codes.DType.IsInteger() || codes.DType.Size() != 1 || codes.Len() == 0 {
		return nil, nil, nil, false
	}
	axis, _ := codes.Axis(op.Axis)
	if scale.Len() != 1 && (op.BlockSize != 0 || axis != outputAxis) || codes.Len()/codes.Dims()[outputAxis] > maxInt32Depth {
		return nil, nil, nil, false
	}
	if codes.DType.Bits() < 8 {
		codes = e.Fold(operator.Cast{To: tensor.Int8}, codes)
		if zero != nil {
			zero = e.Fold(operator.Cast{To: tensor.Int8}, zero)
		}
	}
	return codes, scale, alongAxis(e, zero, 0), true
}

func scaledSums(e *rewrite.Editor, sums *graph.Value, inputScale float32, weightScale *graph.Value, trailing int) *graph.Value {
	scale := e.Fold(operator.Mul{}, alongAxis(e, weightScale, trailing), e.Constant(tensor.Scalar(inputScale)))
	return e.Apply(operator.Mul{}, e.Cast(sums, tensor.Float32), scale)
}

func integerMatMul(e *rewrite.Editor, p weightProduct) {
	x, coding, ok := qdq.Dequantized(p.x)
	if !ok {
		return
	}
	w, scale, zero, ok := byteWeights(e, p.weight, p.outputAxis)
	if !ok {
		return
	}
	if p.outputAxis == 0 {
		w = e.Fold(operator.Transpose{Perm: []int{1, 0}}, w)
	}
	sums := e.Apply(quant.MatMulInteger{}, x, w, e.Scalar(x.DType, float64(coding.Zero)), zero)
	e.Replace(p.result, addTerms(e, scaledSums(e, sums, coding.Scale, scale, 0), p.bias, p.residual))
}

func integerConv(e *rewrite.Editor, n *graph.Node, op operator.Conv) {
	x, coding, quantized := qdq.Dequantized(n.In[0])
	weight, _, ok := rewrite.MadeBy[quant.DequantizeLinear](n.In[1])
	if !quantized || !ok || op.Activation != (operator.Activation{}) {
		return
	}
	w, scale, zero, ok := byteWeights(e, weight, 0)
	if !ok {
		return
	}
	spatial := w.Rank() - 2
	sums := e.Apply(quant.ConvInteger{Window: op.Window, Group: op.Group}, x, w, e.Scalar(x.DType, float64(coding.Zero)), zero)
	bias := n.Input(2)
	if source, dequantize, ok := rewrite.MadeBy[quant.DequantizeLinear](bias); ok {
		bias = e.Fold(dequantize, source.In...)
	}
	e.Replace(n.Out[0], addTerms(e, scaledSums(e, sums, coding.Scale, scale, spatial), alongAxis(e, bias, spatial), n.Input(3)))
}
