package backendtest

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/tensor"
)

var usualTolerance = map[tensor.DType]float64{tensor.Float64: 1e-9, tensor.Float32: 1e-4, tensor.Float16: 4e-3, tensor.BFloat16: 3e-2}

// tolerance returns that of the least precise float among the tensors.
func (c *checker) tolerance(tensors ...*tensor.Tensor) (tolerance float64) {
	for _, t := range tensors {
		if t != nil {
			tolerance = max(tolerance, cmp.Or(c.options.Tolerance[t.DType()], usualTolerance[t.DType()]))
		}
	}
	return tolerance
}

// compare holds floats to a tolerance, after rounding those that are wanted, and all else to equality.
func compare(got, want *tensor.Tensor, tolerance float64) error {
	floats := got.DType().IsFloat() && want.DType().IsFloat()
	if !slices.Equal(got.Dims(), want.Dims()) || got.DType() != want.DType() && !floats {
		return fmt.Errorf("got %v%v, want %v%v", got.DType(), got.Dims(), want.DType(), want.Dims())
	}
	if floats {
		rounded, err := tensor.Cast(want, got.DType())
		if err != nil {
			return err
		}
		return compareFloats(got, rounded, tolerance)
	}
	if got.Equal(want) {
		return nil
	}
	if at := firstDifference(got.Bytes(), want.Bytes()) / got.DType().Size(); got.DType().IsInteger() || got.DType() == tensor.Bool {
		return mismatch(got, want, at)
	}
	return fmt.Errorf("got %v, want %v", got, want)
}

func compareFloats(got, want *tensor.Tensor, tolerance float64) error {
	gotValues, wantValues, squares := got.Floats(), want.Floats(), 0.0
	for _, w := range wantValues {
		if !math.IsNaN(w) && !math.IsInf(w, 0) {
			squares += w * w
		}
	}
	scale := math.Sqrt(squares / float64(len(wantValues)))
	for i, w := range wantValues {
		if !valuediff.Near(gotValues[i], w, tolerance*(math.Abs(w)+scale)) {
			return mismatch(got, want, i)
		}
	}
	return nil
}

func mismatch(got, want *tensor.Tensor, at int) error {
	size, hint := got.DType().Size(), ""
	if slices.Min(got.Bytes()[at*size:][:size]) == poison || math.IsNaN(got.Floats()[at]) {
		hint = "; it may be unwritten, or come from memory that the work did not declare"
	}
	return fmt.Errorf("element %d of %v%v is %.7g, want %.7g%s", at, got.DType(), got.Dims(), got.Floats()[at], want.Floats()[at], hint)
}
