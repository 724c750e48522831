package valuediff

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/tensor"
)

// Tolerance judges the elements of a float tensor against those wanted.
type Tolerance func(dtype tensor.DType, got, want []float64) error

// allowed gives each dtype's allowed error, as a share of the element plus a
// share of the largest in its [Band]. Narrower floats must be exact.
var allowed = map[tensor.DType]struct{ ofElement, ofLargest float64 }{
	tensor.Float64:  {1e-3, 1e-4},
	tensor.Float32:  {1e-3, 1e-4},
	tensor.Float16:  {4e-3, 1e-3},
	tensor.BFloat16: {2e-2, 8e-3},
}

// Elementwise is the usual tolerance, which depends on the dtype.
func Elementwise(dtype tensor.DType, got, want []float64) error {
	bands, limit := BandsOf(want), allowed[dtype]
	return compareElements(got, want, func(g, w float64) bool {
		return Near(g, w, limit.ofElement*math.Abs(w)+limit.ofLargest*max(bands.Of(w).Largest, 0.01))
	})
}

// Within allows an error of a share of the element plus a constant, as NumPy's isclose does.
func Within(relative, absolute float64) Tolerance {
	return Bounded(func(size float64) float64 { return relative*size + absolute })
}

// Bounded allows each element an error that depends on the size of the one that is wanted.
func Bounded(bound func(size float64) float64) Tolerance {
	return func(_ tensor.DType, got, want []float64) error {
		return compareElements(got, want, func(g, w float64) bool { return Near(g, w, bound(math.Abs(w))) })
	}
}

// Exactly allows no error. NaN equals NaN.
func Exactly(_ tensor.DType, got, want []float64) error {
	return compareElements(got, want, func(g, w float64) bool { return Near(g, w, 0) })
}

// RelativeL2 bounds the length of the error over the length of the answer, in each [Band].
// NaN and the infinities must be equal.
func RelativeL2(limit float64) Tolerance {
	return func(_ tensor.DType, got, want []float64) error {
		if err := compareElements(got, want, func(g, w float64) bool { return Finite(g) && Finite(w) || Near(g, w, 0) }); err != nil {
			return err
		}
		bands := BandsOf(want)
		misses := make([]float64, len(bands))
		for i, w := range want {
			if Finite(w) && got[i] != w {
				at := bands.Index(w)
				miss := (got[i] - w) / bands[at].Largest
				misses[at] += miss * miss
			}
		}
		for i, band := range bands {
			if misses[i] > limit*limit*band.squares {
				return fmt.Errorf("the relative L2 error is %.3g in the %d elements up to %.3g in size, want at most %v",
					math.Sqrt(misses[i]/band.squares), band.Count, band.Largest, limit)
			}
		}
		return nil
	}
}

// Finite reports whether x is neither NaN nor infinite.
func Finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Near reports whether got is within bound of want. NaN and the infinities are near only themselves.
func Near(got, want, bound float64) bool {
	return got == want || Finite(want) && math.Abs(got-want) <= bound || math.IsNaN(got) && math.IsNaN(want)
}
