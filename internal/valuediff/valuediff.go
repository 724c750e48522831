// Package valuediff says how a value differs from the one that was wanted.
package valuediff

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

// Compare says how got differs from want. Types, dims and all but floats must be equal.
func Compare(got, want tensor.Value, tolerance Tolerance) error {
	switch w := want.(type) {
	case nil:
		if got == nil {
			return nil
		}
	case *tensor.Tensor:
		if g, ok := got.(*tensor.Tensor); ok && g.Err() == nil && g.DType() == w.DType() && slices.Equal(g.Dims(), w.Dims()) {
			return compareTensors(g, w, tolerance)
		}
	case tensor.Optional:
		if g, ok := got.(tensor.Optional); ok {
			return Compare(g.Value, w.Value, tolerance)
		}
	case tensor.Sequence:
		if g, ok := got.(tensor.Sequence); ok && len(g.Items) == len(w.Items) {
			for i := range w.Items {
				if err := Compare(g.Items[i], w.Items[i], tolerance); err != nil {
					return fmt.Errorf("item %d: %w", i, err)
				}
			}
			return nil
		}
	case tensor.Map:
		if g, ok := got.(tensor.Map); ok && g.Keys.Err() == nil && g.Keys.DType() == w.Keys.DType() && g.Keys.Len() == w.Keys.Len() {
			return compareMaps(g, w, tolerance)
		}
	}
	return fmt.Errorf("got %v, want %v", got, want)
}

func compareTensors(got, want *tensor.Tensor, tolerance Tolerance) error {
	switch {
	case got.Equal(want):
		return nil
	case want.DType().IsFloat():
		return tolerance(want.DType(), got.Floats(), want.Floats())
	}
	return compareElements(texts(got), texts(want), func(g, w string) bool { return g == w })
}

// texts formats the elements of a tensor exactly.
func texts(t *tensor.Tensor) (list []string) {
	if cast, err := tensor.Cast(t, tensor.String); err == nil {
		list, _ = tensor.Data[string](cast)
		return list
	}
	wide, _ := tensor.Cast(t, tensor.Complex128)
	numbers, _ := tensor.Data[complex128](wide)
	for _, z := range numbers {
		list = append(list, fmt.Sprint(z))
	}
	return list
}

// compareMaps pairs the values by key, in whichever order the keys come.
func compareMaps(got, want tensor.Map, tolerance Tolerance) error {
	keys, order := texts(got.Keys), make([]int, want.Keys.Len())
	for i, key := range texts(want.Keys) {
		order[i] = slices.Index(keys, key)
		if order[i] < 0 {
			return fmt.Errorf("the map lacks the key %q", key)
		}
	}
	if got.Values.DType().IsFloat() && want.Values.DType().IsFloat() {
		return tolerance(got.Values.DType(), lists.Pick(got.Values.Floats(), order), want.Values.Floats())
	}
	return compareElements(lists.Pick(texts(got.Values), order), texts(want.Values), func(g, w string) bool { return g == w })
}

func compareElements[T any](got, want []T, agree func(got, want T) bool) error {
	first, count := 0, 0
	for i := len(want) - 1; i >= 0; i-- {
		if !agree(got[i], want[i]) {
			first, count = i, count+1
		}
	}
	if count == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d elements differ; element %d is %v, want %v", count, len(want), first, got[first], want[first])
}
