package pooling

import (
	"fmt"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type maxUnpool[T tensor.Float] struct {
	backend.In2[operator.MaxUnpool, T, int64, T]
}

func (k maxUnpool[T]) Bind(op operator.MaxUnpool, n *backend.Node) (backend.Step, error) {
	implied, err := operator.Infer(op, n.In[:2])
	if err != nil {
		return nil, err
	}
	counted, count, dims := implied[0].Dims(), int64(implied[0].Len()), n.Out[0].Dims()
	return func(f *backend.Frame) error {
		x, indices, y := k.Args(f)
		clear(y)
		for i, index := range indices {
			if index < 0 || index >= count {
				return fmt.Errorf("index %d is outside %v, want 0 to %d", index, counted, count-1)
			}
			at, stride := 0, 1
			for axis, rest := len(dims)-1, int(index); axis >= 0; axis-- {
				at = at + rest%counted[axis]*stride
				stride = stride * dims[axis]
				rest = rest / counted[axis]
			}
			y[at] = x[i]
		}
		return nil
	}, nil
}
