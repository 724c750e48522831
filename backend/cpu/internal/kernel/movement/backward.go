package movement

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/reduce"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/backend/strided"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// bindRepeatBackward adds up the gradients of the copies that Expand or Tile makes of each element.
func bindRepeatBackward[T tensor.Float](op operator.Operator, n *backend.Node) (backend.Step, error) {
	w := strided.Of(op, n.In, n.In[n.OutGradient(0)].Dims())
	var repeats []int
	for axis, step := range w.Steps {
		if step == 0 {
			repeats = append(repeats, axis)
		}
	}
	return reduce.Sum(n, w.Sizes, repeats, matrix.Out[T](0), matrix.In[T](n.OutGradient(0))), nil
}

// bindGatherBackward adds up the gradients of each row in the order of the indices. Threads take columns, so none meet.
func bindGatherBackward[T tensor.Float](op operator.Operator, n *backend.Node) (backend.Step, error) {
	const stripWidth = 256
	outer, size, width := n.In[0].Around(op.(operator.Gather).Axis)
	count, strips := n.In[1].Len(), (width+stripWidth-1)/stripWidth
	check := func(f *backend.Frame) error { return checkIndices(f, backend.In[int64](f, 1), size) }
	scatter := backend.Split(outer*strips, float64(count)*(2+0.2*float64(min(width, stripWidth))), func(f *backend.Frame, _, lo, hi int) {
		for item := lo; item < hi; item++ {
			column := item % strips * stripWidth
			dx, dy := backend.Out[T](f, 0)[item/strips*size*width+column:], backend.OutGradient[T](f, 0)[item/strips*count*width+column:]
			for i, index := range backend.In[int64](f, 1) {
				if to := dx[fromStart(index, size)*width:][:min(stripWidth, width-column)]; len(to) == 1 {
					to[0] += dy[i*width]
				} else {
					floats.Add(to, to, dy[i*width:])
				}
			}
		}
	})
	return backend.Sequential(check, zero(n.Out[0].Len(), matrix.Out[T](0)), scatter), nil
}

func bindSliceBackward[T tensor.Float](_ operator.Operator, n *backend.Node) (backend.Step, error) {
	dims := n.In[n.OutGradient(0)].Dims()
	first, strides := operator.SliceStrides(n.In, dims)
	// The last axes that lie in one run are copied together.
	run := 1
	for last := len(dims) - 1; last >= 0 && strides[last] == run; last-- {
		run, dims = run*dims[last], dims[:last]
	}
	runs := n.In[n.OutGradient(0)].Len() / run
	return backend.Sequential(zero(n.Out[0].Len(), matrix.Out[T](0)), backend.Split(runs, 10+0.1*float64(run), func(f *backend.Frame, _, lo, hi int) {
		dx, dy := backend.Out[T](f, 0), backend.OutGradient[T](f, 0)
		for i := lo; i < hi; i++ {
			at := first
			for axis, rest := len(dims)-1, i; axis >= 0; axis-- {
				at, rest = at+rest%dims[axis]*strides[axis], rest/dims[axis]
			}
			copy(dx[at:], dy[i*run:][:run])
		}
	})), nil
}

// zero returns a step that clears count elements.
func zero[T tensor.Float](count int, target matrix.Memory[T]) backend.Step {
	return backend.Split(count, 0.1, func(f *backend.Frame, _, lo, hi int) { clear(target(f)[lo:hi]) })
}
