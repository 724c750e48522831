package tabular

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/tensor"
)

type zipMap struct {
	backend.Sig[ml.ZipMap, func(float32)]
}

func (zipMap) Bind(op ml.ZipMap, n *backend.Node) (backend.Step, error) {
	rows, width, _ := n.In[0].Around(-1)
	return func(f *backend.Frame) error {
		values, maps := slices.Clone(backend.In[float32](f, 0)), make([]tensor.Value, rows)
		for row := range maps {
			maps[row] = tensor.Map{Keys: op.Keys, Values: tensor.Of(values[row*width:][:width:width], width)}
		}
		f.SetValue(0, tensor.Sequence{Items: maps})
		return nil
	}, nil
}

func mapEntries(_ ml.MapEntries, f *backend.Frame) error {
	m, ok := f.Value(0).(tensor.Map)
	if !ok || m.Keys == nil || m.Values == nil || m.Keys.Len() != m.Values.Len() {
		return fmt.Errorf("the input is %v, want a map with a value for each key", f.Value(0))
	}
	var order []int
	if keys, err := tensor.Data[string](m.Keys); err == nil {
		order = ascending(keys)
	} else if keys, err := tensor.Data[int64](m.Keys); err == nil {
		order = ascending(keys)
	} else {
		return fmt.Errorf("keys: %w", err)
	}
	f.SetValue(0, permute(m.Keys, order))
	f.SetValue(1, permute(m.Values, order))
	return nil
}

// ascending returns the indices of the keys, from that of the least.
func ascending[K cmp.Ordered](keys []K) []int {
	order := make([]int, len(keys))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
	return order
}

func permute(t *tensor.Tensor, order []int) *tensor.Tensor {
	if texts, err := tensor.Data[string](t); err == nil {
		sorted := make([]string, len(order))
		for i, from := range order {
			sorted[i] = texts[from]
		}
		return tensor.Vector(sorted...)
	}
	sorted, size := tensor.New(t.DType(), len(order)), t.DType().Size()
	for i, from := range order {
		copy(sorted.Bytes()[i*size:], t.Bytes()[from*size:][:size])
	}
	return sorted
}
