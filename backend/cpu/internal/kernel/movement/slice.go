package movement

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

func bindSlice(_ operator.Slice, n *backend.Node) (backend.Step, error) {
	dims := n.Out[0].Dims()
	first, strides := operator.SliceStrides(n.In, dims)
	m := move{from: first, axes: denseAxes(dims, dims)}
	for i, stride := range strides {
		m.axes[i].src = stride
	}
	return bindMoves(n, m), nil
}
