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
	for axis := range n.In[0].Rank() {
		n.AnyLength(0, axis)
	}
	return func(f *backend.Frame) error {
		y := backend.Out[int64](f, 0)
		for i, d := range f.InDims(0) {
			y[i] = int64(d)
		}
		return nil
	}, nil
}

func bindSize(_ operator.Size, n *backend.Node) (backend.Step, error) {
	size := int64(n.In[0].Len())
	return func(f *backend.Frame) error {
		backend.Out[int64](f, 0)[0] = size
		return nil
	}, nil
}
