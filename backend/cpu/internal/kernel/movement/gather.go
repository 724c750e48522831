package movement

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

func bindGather(op operator.Gather, n *backend.Node) (backend.Step, error) {
	outer, size, width := n.In[0].Around(op.Axis)
	count := n.In[1].Len()
	if first, step, even := evenIndices(n.In[1], size); even {
		axes := []axis{{outer, count * width, size * width}, {count, width, step * width}, {width, 1, 1}}
		return bindMoves(n, move{from: first * width, axes: axes}), nil
	}
	e := elementOf(n.In[0].DType)
	along, _ := n.In[0].Axis(op.Axis)
	n.AnyLength(0, along)
	for axis := range n.In[1].Rank() {
		n.AnyLength(1, axis)
	}
	gather := overOutput(width*e.size(), takeTime(e, width), func(f *backend.Frame, _, lo, hi int) {
		x := backend.In[byte](f, 0)
		indices := backend.In[int64](f, 1)
		y := backend.Out[byte](f, 0)
		size, count := f.InDims(0)[along], len(indices)
		for row := lo / count; row*count < hi; row++ {
			start, end := max(lo-row*count, 0), min(hi-row*count, count)
			e.take(y, (row*count+start)*width, x, row*size*width, indices[start:end], size, width)
		}
	})
	check := func(f *backend.Frame) error { return checkIndices(f, backend.In[int64](f, 1), f.InDims(0)[along]) }
	return backend.Sequential(check, gather), nil
}

func takeTime(e element, width int) float64 {
	if width == 1 {
		return 0.7
	}
	return copyTime(width * e.size())
}

func bindGatherElements(op operator.GatherElements, n *backend.Node) (backend.Step, error) {
	return gatherAt(n, locateElements(n, op.Axis)), nil
}

func bindGatherND(op operator.GatherND, n *backend.Node) (backend.Step, error) {
	return gatherAt(n, locateSlices(n, op.BatchAxes)), nil
}

func gatherAt(n *backend.Node, l locator) backend.Step {
	e := elementOf(n.In[0].DType)
	return backend.Sequential(l.locate, backend.Split(l.count, takeTime(e, l.width), func(f *backend.Frame, _, lo, hi int) {
		e.take(backend.Out[byte](f, 0), lo*l.width, backend.In[byte](f, 0), 0, l.places.Of(f)[lo:hi], 0, l.width)
	}))
}
