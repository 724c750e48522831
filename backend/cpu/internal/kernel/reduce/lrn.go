package reduce

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type lrn[T tensor.Float] struct {
	backend.In1[operator.LRN, T, T]
	// damp turns y, the sums of squares around x, into the result.
	damp func(op operator.LRN, y, x []T)
}

func (k lrn[T]) Bind(op operator.LRN, n *backend.Node) (backend.Step, error) {
	l, squares := around(n.In[0], 1), foldOf[T](foldSquares)
	return l.overStrips(1+squares.cost*float64(min(op.Size, l.size)), func(f *backend.Frame, _ int, s strip) {
		x, y := k.Args(f)
		x, y = x[l.top(s):], y[l.top(s):]
		for channel := range l.size {
			first, last := max(channel-(op.Size-1)/2, 0), min(channel+op.Size/2, l.size-1)
			row := y[channel*l.inner:][:s.width]
			squares.columns(row, x[first*l.inner:], last-first+1, l.inner)
			k.damp(op, row, x[channel*l.inner:][:s.width])
		}
	}), nil
}

func damp[T tensor.Float](op operator.LRN, y, x []T) {
	for i, squares := range y {
		y[i] = x[i] / T(math.Pow(float64(op.Bias)+float64(op.Alpha)/float64(op.Size)*float64(squares), float64(op.Beta)))
	}
}

func dampVectors(op operator.LRN, y, x []float32) {
	if op.Bias <= 0 || op.Alpha < 0 { // the base may have no logarithm
		damp(op, y, x)
		return
	}
	simd.ScaleShift(y, y, op.Alpha/float32(op.Size), op.Bias)
	simd.Log(y, y)
	simd.MulScalar(y, y, -op.Beta)
	simd.Exp(y, y)
	simd.Mul(y, y, x)
}
