// Package layernorm holds the kernels of LayerNorm and RMSNorm, their gradients, and the fusion with a residual sum.
package layernorm

import (
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel {
	return slices.Concat(
		backend.Shared{norm[float32]{}, norm[float64]{}}.Forward(operator.LayerNorm{}, operator.RMSNorm{}),
		floats.Gradient(bindBackward[float32], bindBackward[float64]).Backward(operator.LayerNorm{}, operator.RMSNorm{}),
	)
}

// attributesOf returns either operator's attributes, and whether it subtracts the mean.
func attributesOf(op operator.Operator) (attributes operator.LayerNorm, centered bool) {
	if rms, ok := op.(operator.RMSNorm); ok {
		return operator.LayerNorm(rms), false
	}
	return op.(operator.LayerNorm), true
}

// The positions of a norm's inputs and outputs.
const (
	inX, outY          = 0, 0
	inScale, outMean   = 1, 1
	inBias, outInverse = 2, 2
	inResidual, outSum = 3, 3
)

type norm[T tensor.Float] struct {
	backend.In1[operator.Operator, T, T]
}

func (k norm[T]) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	attributes, centered := attributesOf(op)
	rows, along, inner := n.In[0].Around(attributes.Axis)
	width := along * inner
	n.InPlace(outY, 0)
	if floats.IsSingle[T]() && width > 0 && width <= simd.MaxNormWidth && n.In[inScale].Present() && !n.Out[outMean].Present() && !n.Out[outInverse].Present() {
		return bindWholeRows(n.Threads(), rows, width, attributes.Epsilon, centered), nil
	}
	return backend.Split(rows, 20+float64(width)/5, func(f *backend.Frame, _, lo, hi int) {
		input, output := k.Args(f)
		scale := backend.In[T](f, inScale)
		bias := backend.In[T](f, inBias)
		residual := backend.In[T](f, inResidual)
		means := backend.Out[T](f, outMean)
		inverses := backend.Out[T](f, outInverse)
		sums := backend.Out[T](f, outSum)
		for r := lo; r < hi; r++ {
			x, y := input[r*width:][:width], output[r*width:][:width]
			if residual != nil {
				floats.Add(y, x, residual[r*width:])
				x = y
			}
			if sums != nil {
				copy(sums[r*width:], x)
			}
			mean, inverse := normalize(y, x, scale, bias, attributes.Epsilon, centered)
			if means != nil {
				means[r] = mean
			}
			if inverses != nil {
				inverses[r] = inverse
			}
		}
	}), nil
}

// bindWholeRows serves the usual norm, of float32 with a scale, many rows to a call.
func bindWholeRows(threads, rows, width int, epsilon float32, centered bool) backend.Step {
	// Parts of equal size, as many for each thread, meet the rows that an FC has left in its cache.
	const minPart, maxPart = 1 << 13, 1 << 18
	parts := max(min(threads, rows*width/minPart), 1)
	parts *= ints.CeilDiv(rows*width, parts*maxPart)
	return backend.Split(parts, math.Inf(1), func(f *backend.Frame, _, lo, hi int) {
		lo, hi = lo*rows/parts*width, hi*rows/parts*width
		x, y := backend.In[float32](f, 0)[lo:hi], backend.Out[float32](f, outY)[lo:hi]
		if residual := backend.In[float32](f, inResidual); residual != nil {
			simd.Add(y, x, residual[lo:hi])
			x = y
		}
		if sums := backend.Out[float32](f, outSum); sums != nil {
			copy(sums[lo:hi], x)
		}
		simd.LayerNorm(y, x, backend.In[float32](f, inScale), backend.In[float32](f, inBias), epsilon, centered)
	})
}

// normalize takes one row. The scale and the bias may be nil.
func normalize[T tensor.Float](y, x, scale, bias []T, epsilon float32, centered bool) (mean, inverse T) {
	n := T(len(x))
	if centered {
		mean = floats.Sum(x) / n
	}
	// Subtract the mean first: E[x²] - E[x]² cancels to nothing when the mean is large.
	inverse = 1 / T(math.Sqrt(float64(floats.SumSquaresAbout(x, mean)/n+T(epsilon))))
	if floats.IsSingle[T]() && scale != nil {
		simd.Normalize(floats.Singles(y), floats.Singles(x), floats.Singles(scale), floats.Singles(bias), float32(mean), float32(inverse))
		return mean, inverse
	}
	if centered {
		floats.ScaleShift(y, x, 1, -mean)
		x = y
	}
	floats.MulScalar(y, x, inverse)
	if scale != nil {
		floats.Mul(y, y, scale)
	}
	if bias != nil {
		floats.Add(y, y, bias)
	}
	return mean, inverse
}
