package onnx

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/tensor"
)

// replacer gives a model's weights new values.
type replacer struct {
	weights      map[string]*tensor.Tensor
	main, nested map[string]int // how many weights have each name
}

func newReplacer(model []byte, nesting int, weights map[string]*tensor.Tensor) (*replacer, error) {
	r := &replacer{weights, map[string]int{}, map[string]int{}}
	_, err := pb.EditTensors(model, nesting, func(s pb.Stored) (*pb.Tensor, error) {
		if s.Nested {
			r.nested[s.Weight]++
		} else {
			r.main[s.Weight]++
		}
		return nil, nil
	})
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		switch {
		case name == "" || r.main[name]+r.nested[name] == 0:
			return nil, fmt.Errorf("the model has no weight %q, want the name of an initializer or of a Constant's output", name)
		case r.main[name] == 0 && r.nested[name] > 1:
			return nil, fmt.Errorf("%d of the model's bodies have a weight %q, want one", r.nested[name], name)
		}
	}
	return r, nil
}

// replacement returns the new value of a stored tensor, or nil if it has none.
func (r *replacer) replacement(s pb.Stored) (*pb.Tensor, error) {
	value, ok := r.weights[s.Weight]
	if !ok || s.Nested && r.main[s.Weight] > 0 {
		return nil, nil
	}
	value, err := asStored(value, s.Tensor)
	if err != nil {
		return nil, fmt.Errorf("weight %q: %w", s.Weight, err)
	}
	return pb.NewTensor(s.Name, value), nil
}

// asStored returns a value in the dtype of the tensor that it replaces.
func asStored(value *tensor.Tensor, stored *pb.Tensor) (*tensor.Tensor, error) {
	if err := value.Err(); err != nil {
		return nil, err
	}
	same := value.DType() == stored.DType
	if !slices.Equal(value.Dims(), stored.Dims) || !same && (!value.DType().IsFloat() || !stored.DType.IsFloat()) {
		return nil, fmt.Errorf("got %v%v, want %v%v", value.DType(), value.Dims(), stored.DType, stored.Dims)
	}
	if same {
		return value, nil
	}
	rounded, err := tensor.Cast(value, stored.DType)
	if err != nil {
		return nil, err
	}
	exact := value.Floats()
	for i, x := range rounded.Floats() {
		if math.IsInf(x, 0) && !math.IsInf(exact[i], 0) {
			return nil, fmt.Errorf("element %d is %g, want one that %v can hold", i, exact[i], stored.DType)
		}
	}
	return rounded, nil
}
