package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/qdq"
	"github.com/tenon/tenon/tensor"
)

func quantizedRules() []rewrite.Rule {
	return slices.Concat([]rewrite.Rule{
		rewrite.On("unsigned codes", rewrite.Canonical, unsignedCodes),
		rewrite.On("quantise what was dequantised", rewrite.Canonical, dropRequantize),
		rewrite.On("move codes", rewrite.Fuse, moveCodes),
	}, integerProductRules(), blockWeightRules())
}

// unsignedCodes makes int8 codes uint8 where they pass straight from a
// QuantizeLinear to what subtracts their zero, so that kernels need serve only one kind.
func unsignedCodes(e *rewrite.Editor, n *graph.Node, op quant.QuantizeLinear) {
	if op.To != tensor.Int8 || n.Out[0].IsOutput() || n.In[0].Const != nil {
		return
	}
	shifted := func(zero *graph.Value) *graph.Value {
		if value, ok := qdq.Zero(zero); ok {
			return e.Scalar(tensor.Uint8, float64(value+128))
		}
		return nil
	}
	zero := shifted(n.Input(2))
	if zero == nil || n.In[1].Len() != 1 {
		return
	}
	op.To = tensor.Uint8
	codes := e.Apply(op, n.In[0], n.In[1], zero)
	for _, reader := range slices.Clone(n.Out[0].Readers()) {
		switch reader.Op.(type) {
		case quant.DequantizeLinear, quant.MatMulInteger, quant.ConvInteger:
			// Each of these has the zero of its first input third.
			if zero := shifted(reader.Input(2)); zero != nil && reader.In[0] == n.Out[0] && (reader.Input(2) != nil || !needsZeros(reader)) {
				e.Replace(reader.Out[0], e.Apply(reader.Op, codes, reader.In[1], zero, reader.Input(3)))
			}
		}
	}
}

// needsZeros reports whether n would need more than one zero, as a DequantizeLinear with several scales does.
func needsZeros(n *graph.Node) bool {
	_, dequantizes := n.Op.(quant.DequantizeLinear)
	return dequantizes && n.In[1].Len() != 1
}

func dropRequantize(e *rewrite.Editor, n *graph.Node, _ quant.QuantizeLinear) {
	to, known := qdq.Quantizes(n)
	if codes, from, ok := qdq.Dequantized(n.In[0]); known && ok && from == to {
		e.Replace(n.Out[0], codes)
	}
}

// moveCodes lets an operator that only moves or picks elements work on their
// codes, if those are constant or its result is quantised again.
func moveCodes(e *rewrite.Editor, n *graph.Node, op operator.Operator) {
	parts := 1
	switch op.(type) {
	case operator.Reshape, operator.Flatten, operator.Squeeze, operator.Unsqueeze, operator.Transpose, operator.Slice,
		operator.Gather, operator.DepthToSpace, operator.SpaceToDepth, operator.MaxPool:
	case operator.Concat:
		parts = len(n.In)
	default:
		return
	}
	first, coding, ok := qdq.Dequantized(n.In[0])
	if !ok || slices.ContainsFunc(n.Out[1:], (*graph.Value).Used) {
		return
	}
	if _, quantized := qdq.Quantizes(n.Out[0].SoleReader()); !quantized && first.Const == nil {
		return
	}
	in := slices.Clone(n.In)
	for i := range parts {
		codes, other, ok := qdq.Dequantized(in[i])
		if !ok || other != coding {
			return
		}
		in[i] = codes
	}
	source := n.In[0].Producer
	e.Replace(n.Out[0], e.Apply(source.Op, e.Apply(op, in...), source.In[1], source.Input(2)))
}
