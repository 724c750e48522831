package movement

import (
	"fmt"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
)

func inRange(index int64, size int) bool { return index >= -int64(size) && index < int64(size) }

// fromStart counts an index that is in range from the start of its axis.
func fromStart(index int64, size int) int { return int(index) + int(index>>63)&size }

func indexError(index int64, size int) error {
	return fmt.Errorf("index %d is outside an axis of %d elements", index, size)
}

func checkIndices(f *backend.Frame, indices []int64, size int) error {
	pacer := pace.Of(f)
	for lo, hi := range pacer.Spans(len(indices), 1) {
		for _, index := range indices[lo:hi] {
			if !inRange(index, size) {
				return indexError(index, size)
			}
		}
	}
	return nil
}

// locator turns the indices in a node's second input into places in its first,
// counted in runs of width elements. Gathers read there and scatters write.
type locator struct {
	count, width int
	places       backend.Scratch[int64]
	locate       backend.Step // fills places
}

// locateElements serves GatherElements and ScatterElements.
func locateElements(n *backend.Node, along int) locator {
	_, size, stride := n.In[0].Around(along)
	axes := denseAxes(n.In[1].Dims(), n.In[0].Dims())
	axes[(along+len(axes))%len(axes)].src = 0
	axes = append([]axis{{1, 0, 0}}, simplify(axes)...)
	count := n.In[1].Len()
	scratch := backend.NewScratch[int64](n, count)
	return locator{count, 1, scratch, func(f *backend.Frame) error {
		places, indices := scratch.Of(f), backend.In[int64](f, 1)
		if err := checkIndices(f, indices, size); err != nil || count == 0 {
			return err
		}
		pacer := pace.Of(f)
		writePlaces(&pacer, places, indices, axes, 0, size, stride)
		return nil
	}}
}

func writePlaces(pacer *pace.Pacer, places, indices []int64, axes []axis, from, size, stride int) {
	a := axes[0]
	if len(axes) > 1 {
		for i := range a.size {
			writePlaces(pacer, places[i*a.dst:], indices[i*a.dst:], axes[1:], from+i*a.src, size, stride)
		}
		return
	}
	for lo, hi := range pacer.Spans(a.size, 2) {
		for i := lo; i < hi; i++ {
			places[i] = int64(from + i*a.src + fromStart(indices[i], size)*stride)
		}
	}
}

// locateSlices serves GatherND and ScatterND.
func locateSlices(n *backend.Node, batchAxes int) locator {
	dims, indexDims := n.In[0].Dims(), n.In[1].Dims()
	last := len(indexDims) - 1
	depth := indexDims[last]
	count := ints.Product(indexDims[:last])
	perItem := ints.Product(indexDims[batchAxes:last])
	sizes := dims[batchAxes:][:depth]
	scratch := backend.NewScratch[int64](n, count)
	return locator{count, ints.Product(dims[batchAxes+depth:]), scratch, func(f *backend.Frame) error {
		places, indices := scratch.Of(f), backend.In[int64](f, 1)
		pacer := pace.Of(f)
		for item := 0; item*perItem < count; item++ {
			for row := item * perItem; row < (item+1)*perItem; row++ {
				pacer.Spend(10)
				place := item
				for i, index := range indices[row*depth:][:depth] {
					if !inRange(index, sizes[i]) {
						return indexError(index, sizes[i])
					}
					place = place*sizes[i] + fromStart(index, sizes[i])
				}
				places[row] = int64(place)
			}
		}
		return nil
	}}
}

// evenIndices returns the first of some constant indices and the step between them, if they are evenly spaced and in range.
func evenIndices(info operator.Info, size int) (first, step int, even bool) {
	if info.Values == nil {
		return 0, 0, false
	}
	indices, known := info.Ints()
	for i, index := range indices {
		switch at := fromStart(int64(index), size); {
		case !inRange(int64(index), size) || i > 1 && at != first+i*step:
			return 0, 0, false
		case i == 0:
			first = at
		case i == 1:
			step = at - first
		}
	}
	return first, step, known
}
