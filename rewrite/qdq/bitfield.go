package qdq

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Unpack returns the first count fields, of 2, 4 or 8 bits, along the last axis
// of a uint8 tensor of known rank. The first field of a byte is in its lowest bits.
func Unpack(b *graph.Builder, packed *graph.Value, bits, count int) *graph.Value {
	if bits < 8 {
		var shifts []uint8
		for shift := 0; shift < 8; shift += bits {
			shifts = append(shifts, uint8(shift))
		}
		fields := b.Apply(operator.Unsqueeze{}, packed, b.IntVector(-1))
		fields = b.Apply(operator.BitShift{Right: true}, fields, b.Constant(tensor.Vector(shifts...)))
		fields = b.Apply(operator.BitwiseAnd{}, fields, b.Constant(tensor.Scalar(uint8(1)<<bits-1)))
		dims := make([]int, max(packed.Rank(), 1)) // 0 keeps a dim
		dims[len(dims)-1] = -1
		if packed.Rank() > 0 {
			if bytes, known := packed.Shape[packed.Rank()-1].Int(); known {
				dims[len(dims)-1] = bytes * len(shifts) // -1 would be ambiguous beside a dim of 0
			}
		}
		packed = b.Apply(operator.Reshape{}, fields, b.IntVector(dims...))
	}
	return b.Apply(operator.Slice{}, packed, b.IntVector(0), b.IntVector(count), b.IntVector(-1))
}
