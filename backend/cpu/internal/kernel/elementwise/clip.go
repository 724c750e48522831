package elementwise

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type clip[T tensor.Number] struct {
	backend.In3[operator.Clip, T, T, T, T]
	// An absent bound is one of these.
	lowest, highest T
	clamp           func(y, x []T, low, high T)
}

func clipKernels() []backend.Kernel {
	inf := math.Inf(1)
	return backend.Forward(
		clip[float32]{lowest: float32(-inf), highest: float32(inf), clamp: clampVectors},
		clip[float64]{lowest: -inf, highest: inf, clamp: clamp[float64]},
		clip[int64]{lowest: math.MinInt64, highest: math.MaxInt64, clamp: clamp[int64]},
		clip[uint64]{highest: math.MaxUint64, clamp: clamp[uint64]},
	)
}

func (k clip[T]) Bind(_ operator.Clip, n *backend.Node) (backend.Step, error) {
	n.InPlace(0, 0)
	bound := func(given []T, absent T) T {
		if given == nil {
			return absent
		}
		return given[0]
	}
	return backend.Split(n.Out[0].Len(), costFunction, func(f *backend.Frame, _, lo, hi int) {
		x, low, high, y := k.Args(f)
		k.clamp(y[lo:hi], x[lo:hi], bound(low, k.lowest), bound(high, k.highest))
	}), nil
}

func clamp[T tensor.Number](y, x []T, low, high T) {
	for i, v := range x {
		y[i] = min(max(v, low), high)
	}
}

func clampVectors(y, x []float32, low, high float32) {
	if low <= high {
		simd.Clamp(y, x, low, high)
	} else { // a bound may be NaN, which the micro-kernel would drop
		clamp(y, x, low, high)
	}
}
