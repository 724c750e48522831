package signal_test

import (
	"math"
	"math/cmplx"
	"testing"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestLiteralAnswers(t *testing.T) {
	f32, f64, values, n := testkit.F32, testkit.F64, testkit.Values, tensor.Scalar[int64]
	ramp := f32(1, 4, 1).Of(1, 2, 3, 4)
	testkit.Run(t, []testkit.Case{
		{Name: "one-sided", Op: operator.DFT{OneSided: true}, In: values(ramp), Want: values(f32(1, 3, 2).Of(10, 0, -2, 2, -2, 0))},
		{Name: "one-sided inverse", Op: operator.DFT{OneSided: true, Inverse: true}, In: values(f32(1, 3, 2).Of(10, 0, -2, 2, -2, 0)), Want: values(ramp)},
		{Name: "cut, along the first axis", Op: operator.DFT{}, In: values(f32(3, 2, 1).Of(1, 2, 3, 5, 7, 9), n(2), n(0)),
			Want: values(f32(2, 2, 2).Of(4, 0, 7, 0, -2, 0, -3, 0))},
		{Name: "padded", Op: operator.DFT{}, In: values(f32(2, 1).Of(1, 1), n(4)), Want: values(f32(4, 2).Of(2, 0, 1, -1, 0, 0, 1, 1))},
		{Name: "the axis of parts", Op: operator.DFT{}, In: values(ramp, nil, n(-1)), Err: "but the last"},
		{Name: "no length", Op: operator.DFT{}, In: values(ramp, n(0)), Err: `"length" is 0`},
		{Name: "one side of a complex signal", Op: operator.DFT{OneSided: true}, In: values(f32(1, 2).Of(1, 2)), Err: "is complex"},
		{Name: "frames times a window", Op: operator.STFT{OneSided: true}, In: values(ramp, n(2), f32(2).Of(1, 10)),
			Want: values(f32(1, 2, 2, 2).Of(21, 0, -19, 0, 43, 0, -37, 0))},
		{Name: "complex frames", Op: operator.STFT{}, In: values(f32(1, 3, 2).Of(1, 2, 3, 5, 7, 9), n(1), nil, n(2)),
			Want: values(f32(1, 2, 2, 2).Of(4, 7, -2, -3, 10, 14, -4, -4))},
		{Name: "a frame longer than the signal", Op: operator.STFT{}, In: values(ramp, n(1), nil, n(5)), Err: "has 5 samples"},
		{Name: "periodic Hann", Op: operator.CosineWindow{Terms: []float64{0.5, -0.5}, Periodic: true}, In: values(n(4)), Want: values(f64(4).Of(0, 0.5, 1, 0.5))},
		{Name: "a symmetric window of one point", Op: operator.CosineWindow{Terms: []float64{0.5, -0.5}}, In: values(n(1)), Want: values(f64(1).Of(1))},
		{Name: "one mel band", Op: operator.MelWeightMatrix{}, In: values(n(1), n(8), n(100), f32().Of(0), f32().Of(55)), Want: values(f64(5, 1).Of(0, 1, 0.5, 0, 0))},
		{Name: "a band beyond the spectrum", Op: operator.MelWeightMatrix{}, In: values(n(9), n(8), n(100), f32().Of(0), f32().Of(500)), Err: "half the sample rate"},
	})
}

// The lengths take every kind of pass, and Bluestein's way both for themselves and for their halves.
func TestEqualsDefinition(t *testing.T) {
	for _, length := range []int{1, 2, 3, 4, 6, 8, 15, 31, 37, 49, 74, 128, 400, 509} {
		for parts := 1; parts <= 2; parts++ {
			for _, inverse := range []bool{false, true} {
				x, _ := tensor.Cast(testkit.Random(1, length, parts), tensor.Float64)
				samples, want := x.Floats(), make([]float64, 0, 2*length)
				for k := range length {
					var sum complex128
					for j := range length {
						z := complex(samples[j*parts], float64(parts-1)*samples[j*parts+parts-1])
						root := cmplx.Rect(1, -2*math.Pi*float64(j*k%length)/float64(length))
						if inverse {
							root = cmplx.Conj(root) / complex(float64(length), 0)
						}
						sum += z * root
					}
					want = append(want, real(sum), imag(sum))
				}
				if diff := testkit.Diff(testkit.Eval(t, operator.DFT{Inverse: inverse}, x)[0], tensor.Of(want, length, 2), 1e-11); diff != "" {
					t.Errorf("length %d, %d parts, inverse %v: %s", length, parts, inverse, diff)
				}
			}
		}
	}
}
