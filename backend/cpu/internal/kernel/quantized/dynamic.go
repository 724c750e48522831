package quantized

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator/quant"
)

type dynamicQuantize struct {
	backend.In1[quant.DynamicQuantizeLinear, float32, uint8]
}

func (k dynamicQuantize) Bind(_ quant.DynamicQuantizeLinear, n *backend.Node) (backend.Step, error) {
	const part = 1 << 14
	count := n.In[0].Len()
	parts := (count + part - 1) / part
	bounds, coding := backend.NewScratch[float32](n, 2*parts), backend.NewScratch[float32](n, 2)
	measure := func(f *backend.Frame, _, lo, hi int) {
		x, all := backend.In[float32](f, 0), bounds.Of(f)
		for i := lo; i < hi; i++ {
			all[2*i], all[2*i+1] = simd.RangeWithZero(x[i*part : min((i+1)*part, count)])
		}
	}
	quantize := func(f *backend.Frame, _, lo, hi int) {
		x, y := k.Args(f)
		lo, hi = lo*part, min(hi*part, count)
		simd.Quantize(y[lo:hi], x[lo:hi], coding.Of(f)[0], uint8(coding.Of(f)[1]))
	}
	return func(f *backend.Frame) error {
		f.Parallel(parts, 2, measure)
		scale, zero := spanning(simd.RangeWithZero(bounds.Of(f)))
		coding.Of(f)[0], coding.Of(f)[1] = scale, float32(zero)
		f.Parallel(parts, 2, quantize)
		if out := backend.Out[float32](f, 1); out != nil {
			out[0] = scale
		}
		if out := backend.Out[uint8](f, 2); out != nil {
			out[0] = zero
		}
		return nil
	}, nil
}

// spanning returns the coding whose codes span a range that holds 0.
func spanning(least, greatest float32) (scale float32, zero uint8) {
	if least == greatest {
		return 1, 0
	}
	scale = (greatest - least) / math.MaxUint8
	if code := math.RoundToEven(float64(-least / scale)); code > 0 {
		zero = uint8(min(code, math.MaxUint8))
	}
	return scale, zero
}
