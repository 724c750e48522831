package testkit

import (
	"cmp"
	"fmt"

	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/tensor"
)

// Diff describes the first difference between two values, or returns "". Floats
// may differ by tolerance times the larger of 1 and the wanted one.
func Diff(got, want tensor.Value, tolerance float64) string {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		return fmt.Sprintf("got %v, want %v", got, want)
	}
	switch want := want.(type) {
	case *tensor.Tensor:
		bounded := valuediff.Bounded(func(size float64) float64 { return tolerance * max(1, size) })
		if err := cmp.Or(want.Err(), valuediff.Compare(got, want, bounded)); err != nil {
			return err.Error()
		}
	case tensor.Sequence:
		for i, item := range got.(tensor.Sequence).Items {
			if diff := Diff(item, want.Items[i], tolerance); diff != "" {
				return fmt.Sprintf("item %d: %s", i, diff)
			}
		}
	case tensor.Map:
		return Diff(got.(tensor.Map).Keys, want.Keys, 0) + Diff(got.(tensor.Map).Values, want.Values, tolerance)
	case tensor.Optional:
		return Diff(got.(tensor.Optional).Value, want.Value, tolerance)
	}
	return ""
}
