package tabular

import (
	"fmt"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/tensor"
)

type lookup[T string | int64 | float64] struct {
	backend.In1[ml.Lookup, T, int64]
	indices map[T]int64
	ofNaN   int64 // which a map never finds
}

func isNaN[T comparable](x T) bool {
	same := x
	return x != same
}

func (k lookup[T]) Load(op ml.Lookup, n *backend.Node) (backend.Binder[ml.Lookup], error) {
	widened, err := tensor.Cast(op.Keys, tensor.DTypeOf[T]())
	if err != nil {
		return nil, err
	}
	keys, err := tensor.Data[T](widened)
	k.indices, k.ofNaN = make(map[T]int64, len(keys)), int64(len(keys))
	n.Reserve(pace.MapBytes[T, int64](len(keys)))
	for i, key := range keys {
		if isNaN(key) {
			k.ofNaN = int64(i)
		} else {
			k.indices[key] = int64(i)
		}
	}
	return k, err
}

func (k lookup[T]) Bind(op ml.Lookup, _ *backend.Node) (backend.Step, error) {
	missing := int64(op.Keys.Len())
	return func(f *backend.Frame) error {
		x, y := k.Args(f)
		pacer := pace.Of(f)
		for i, key := range x {
			pacer.Spend(20)
			index, found := k.indices[key]
			switch {
			case found:
			case isNaN(key):
				index = k.ofNaN
			default:
				index = missing
			}
			if index == missing && op.Strict {
				return fmt.Errorf("element %d is %#v, want one of the %d known categories", i, x[i], missing)
			}
			y[i] = index
		}
		return nil
	}, nil
}
