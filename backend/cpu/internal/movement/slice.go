package movement

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

func bindSlice(_ operator.Slice, n *backend.Node) (backend.Step, error) {
	dims := n.In[0].Dims()
	m := move{axes: denseAxes(n.Out[0].Dims(), dims)}
	starts, _ := n.In[1].Ints()
	steps, _ := n.In[4].Ints()
	for i, at := range namedAxes(n.In[3], len(starts), len(dims)) {
		start, a := starts[i], &m.axes[at]
		if start < 0 {
			start += dims[at]
		}
		m.from += min(max(start, 0), dims[at]-1) * a.src
		if steps != nil && a.size > 1 {
			a.src *= steps[i]
		}
	}
	return bindMoves(n, m), nil
}

// namedAxes returns the axes that an input lists, counted from the start, or the first count if it is absent.
func namedAxes(list operator.Info, count, rank int) []int {
	axes, _ := list.Ints()
	for i, at := range axes {
		axes[i] = (at + rank) % rank
	}
	for i := 0; !list.Present() && i < count; i++ {
		axes = append(axes, i)
	}
	return axes
}
