package rounding

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// coarseBits is half of a float32's, which leaves as many to the data that the weights meet.
const coarseBits = 12

// Coarse reports whether count weights, not all 0, are whole numbers or small multiples of one power
// of two. A sum of products with such weights is often exact, and with learned ones it never is.
func Coarse(count int, weight func(i int) float64) bool {
	highest, lowest, whole := math.MinInt32, math.MaxInt32, true
	for i := range count {
		w := weight(i)
		if w == 0 {
			continue
		}
		fraction, exponent := math.Frexp(math.Abs(w))
		digits := 53 - bits.TrailingZeros64(uint64(math.Ldexp(fraction, 53)))
		highest, lowest = max(highest, exponent), min(lowest, exponent-digits)
		whole = whole && w == math.Trunc(w)
		if !whole && highest-lowest > coarseBits {
			return false
		}
	}
	return highest != math.MinInt32
}

// HasCoarseWeight reports whether n, an FC, a MatMul or a convolution, weighs some output by constants that are [Coarse].
func HasCoarseWeight(n *graph.Node) bool {
	w, axis := n.In[1], 0
	switch op := n.Op.(type) {
	case operator.FC:
		if !op.TransposeW {
			axis = 1
		}
	case operator.MatMul:
		if n.In[0].Const != nil {
			return coarseAlong(n.In[0], n.In[0].Rank()-2)
		}
		axis = w.Rank() - 1
		if op.TransposeB || axis == 0 {
			axis--
		}
	case operator.ConvTranspose:
		axis = 1
	}
	return w.Const != nil && coarseAlong(w, axis)
}

// coarseAlong looks at the weights of each index along an axis, or at all if it is negative. It reads few of a learned weight.
func coarseAlong(w *graph.Value, axis int) bool {
	widen, err := tensor.Caster(w.DType, tensor.Float64, tensor.CastMode{})
	if err != nil {
		return false
	}
	outer, outputs, inner := 1, 1, w.Len()
	if axis >= 0 {
		outer, outputs, inner = w.Around(axis)
	}
	data, size := w.Const.Bytes(), w.DType.Size()
	var value float64
	for output := 0; output < outputs && len(data) > 0; output++ {
		coarse := Coarse(outer*inner, func(i int) float64 {
			at := (i/inner*outputs+output)*inner + i%inner
			_ = widen(unsafe.Pointer(&value), unsafe.Pointer(&data[at*size]), 1) // numbers always convert
			return value
		})
		if coarse {
			return true
		}
	}
	return false
}

// PowerOfTwo reports whether multiplying or dividing by x rounds nothing.
func PowerOfTwo(x float64) bool {
	fraction, _ := math.Frexp(x)
	return math.Abs(fraction) == 0.5
}

// LargeTerm reports whether x is far beyond the biases that networks learn. A sum that started from it could lose its terms.
func LargeTerm(x float64) bool { return math.Abs(x) > 256 }
