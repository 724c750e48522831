package movement

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

func bindExpand(_ operator.Expand, n *backend.Node) (backend.Step, error) {
	out := n.Out[0].Dims()
	in := append(slices.Repeat([]int{1}, len(out)-n.In[0].Rank()), n.In[0].Dims()...)
	axes := denseAxes(out, in)
	for i, size := range in {
		if size == 1 {
			axes[i].src = 0
		}
	}
	return bindMoves(n, move{axes: axes}), nil
}

func bindTile(_ operator.Tile, n *backend.Node) (backend.Step, error) {
	in := n.In[0].Dims()
	var axes []axis
	for i, a := range denseAxes(n.Out[0].Dims(), in) {
		axes = append(axes, axis{a.size / in[i], a.dst * in[i], 0}, axis{in[i], a.dst, a.src})
	}
	return bindMoves(n, move{axes: axes}), nil
}
