package movement

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

func bindView(_ operator.Operator, n *backend.Node) (backend.Step, error) {
	n.View(0, 0, 0)
	return nil, nil
}

func bindIdentity(op operator.Identity, n *backend.Node) (backend.Step, error) {
	if n.In[0].Kind == operator.KindTensor {
		return bindView(op, n)
	}
	return func(f *backend.Frame) error {
		f.SetValue(0, f.Value(0))
		return nil
	}, nil
}

func bindShape(_ operator.Shape, n *backend.Node) (backend.Step, error) {
	return writeInts(n.In[0].Dims()...), nil
}

func bindSize(_ operator.Size, n *backend.Node) (backend.Step, error) {
	return writeInts(n.In[0].Len()), nil
}

func writeInts(values ...int) backend.Step {
	return func(f *backend.Frame) error {
		y := backend.Out[int64](f, 0)
		for i, v := range values {
			y[i] = int64(v)
		}
		return nil
	}
}
