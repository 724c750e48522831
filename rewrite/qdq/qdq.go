// Package qdq recognises, for rewrites, the nodes that take float32 tensors to and from 8-bit codes.
package qdq

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// Coding is one constant scale and zero for a whole tensor. The scale is
// positive, and far enough from float32's limits that no code's number is lost to them.
type Coding struct {
	DType tensor.DType // Uint8 or Int8
	Scale float32
	Zero  int32
}

// Zero returns the value of a zero point that is absent, or a constant of one element.
func Zero(v *graph.Value) (int32, bool) {
	if v == nil {
		return 0, true
	}
	zero, ok := v.Float()
	return int32(zero), ok
}

func codingOf(n *graph.Node, codes tensor.DType) (Coding, bool) {
	scale, _ := n.In[1].Float()
	zero, ok := Zero(n.Input(2))
	ok = ok && (codes == tensor.Uint8 || codes == tensor.Int8) && n.In[1].DType == tensor.Float32 && scale > 0x1p-60 && scale < 0x1p60
	return Coding{codes, float32(scale), zero}, ok
}

// Quantizes returns the coding of n, which may be nil, if it is a QuantizeLinear that has one.
func Quantizes(n *graph.Node) (Coding, bool) {
	if n != nil {
		if op, ok := n.Op.(quant.QuantizeLinear); ok && op.Precision == tensor.Undefined {
			return codingOf(n, op.To)
		}
	}
	return Coding{}, false
}

// Dequantized returns the codes and their coding, if v comes from a DequantizeLinear that has one.
func Dequantized(v *graph.Value) (codes *graph.Value, coding Coding, ok bool) {
	if v == nil || v.Producer == nil {
		return nil, Coding{}, false
	}
	if _, ok := v.Producer.Op.(quant.DequantizeLinear); !ok {
		return nil, Coding{}, false
	}
	codes = v.Producer.In[0]
	coding, ok = codingOf(v.Producer, codes.DType)
	return codes, coding, ok
}
