package backendtest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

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

// agreement reports whether element i of an output is near enough to the one that is wanted.
type agreement func(i int, got, want float64) bool

// within allows an error relative to an element's size plus the root mean square of the answers of a like size.
func within(tolerance float64, answers []float64) agreement {
	bands := valuediff.BandsOf(answers)
	return func(i int, got, want float64) bool {
		return valuediff.Near(got, want, tolerance*(math.Abs(want)+bands.Of(answers[i]).RMS()))
	}
}

// judge compares each output with its answer. If exact is set, answers that are small whole numbers allow no error.
func judge(results, want []*tensor.Tensor, exact bool, agreementOf func(output int) agreement) error {
	for output, got := range results {
		agrees, answers := agreementOf(output), want[output].Floats()
		err := compare(got, want[output], func(i int, got, want float64) bool {
			if exact && isSmallWhole(answers[i]) {
				return got == want
			}
			return agrees(i, got, want)
		})
		if err != nil {
			return fmt.Errorf("output %d: %w", output, err)
		}
	}
	return nil
}

// rootMeanSquare counts what is not finite as 0.
func rootMeanSquare(values []float64) float64 {
	squares := 0.0
	for _, x := range values {
		if valuediff.Finite(x) {
			squares += x * x
		}
	}
	return math.Sqrt(squares / float64(len(values)))
}

// compare holds floats to an agreement, after rounding those that are wanted, and all else to equality.
func compare(got, want *tensor.Tensor, agrees agreement) error {
	floats := got.DType().IsFloat() && want.DType().IsFloat()
	if !slices.Equal(got.Dims(), want.Dims()) || got.DType() != want.DType() && !floats {
		return fmt.Errorf("got %v%v, want %v%v", got.DType(), got.Dims(), want.DType(), want.Dims())
	}
	if floats {
		rounded, err := tensor.Cast(want, got.DType())
		if err != nil {
			return err
		}
		values := got.Floats()
		for i, w := range rounded.Floats() {
			if !agrees(i, values[i], w) {
				return mismatch(got, rounded, i)
			}
		}
		return nil
	}
	if got.Equal(want) {
		return nil
	}
	if at := firstDifference(got.Bytes(), want.Bytes()) / got.DType().Size(); got.DType().IsInteger() || got.DType() == tensor.Bool {
		return mismatch(got, want, at)
	}
	return fmt.Errorf("got %v, want %v", got, want)
}

func mismatch(got, want *tensor.Tensor, at int) error {
	size, hint := got.DType().Size(), ""
	if slices.Min(got.Bytes()[at*size:][:size]) == poison || math.IsNaN(got.Floats()[at]) {
		hint = "; it may be unwritten, or come from memory that the work did not declare"
	}
	text := func(t *tensor.Tensor) string { return strconv.FormatFloat(t.Floats()[at], 'g', -1, max(32, 8*size)) }
	return fmt.Errorf("element %d of %v%v is %s, want %s%s", at, got.DType(), got.Dims(), text(got), text(want), hint)
}
