package optest

import (
	"fmt"
	"math"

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
		return diffTensors(got.(*tensor.Tensor), want, tolerance)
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

func diffTensors(got, want *tensor.Tensor, tolerance float64) string {
	if want.Err() != nil {
		return want.Err().Error()
	}
	if got.Equal(want) {
		return ""
	}
	if !want.DType().IsFloat() {
		return fmt.Sprintf("got %v, want %v", elements(got), elements(want))
	}
	gotFloats := got.Floats()
	for i, w := range want.Floats() {
		g := gotFloats[i]
		near := !math.IsInf(w, 0) && math.Abs(g-w) <= tolerance*max(1, math.Abs(w))
		if g != w && !near && (!math.IsNaN(g) || !math.IsNaN(w)) {
			return fmt.Sprintf("element %d is %v, want %v; got %v", i, g, w, elements(got))
		}
	}
	return ""
}

func elements(t *tensor.Tensor) []string {
	text, _ := tensor.Cast(t, tensor.String)
	all, _ := tensor.Data[string](text)
	return all[:min(len(all), 48)]
}
