package movement

import (
	"fmt"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

func bindTrilu(op operator.Trilu, n *backend.Node) (backend.Step, error) {
	e := elementOf(n.In[0].DType)
	matrices, height, width := n.In[0].Around(-2)
	n.InPlace(0, 0)
	return backend.Split(matrices*height, copyTime(width*e.size()), func(f *backend.Frame, _, lo, hi int) {
		x, y, diagonal := backend.In[byte](f, 0), backend.Out[byte](f, 0), 0
		if given := backend.In[int64](f, 1); given != nil {
			diagonal = int(min(max(given[0], int64(-height)), int64(width)))
		}
		for row := lo; row < hi; row++ {
			start, end := 0, min(max(row%height+diagonal+1, 0), width)
			if op.Upper {
				start, end = min(max(row%height+diagonal, 0), width), width
			}
			e.fill(y, row*width, start, nil)
			e.copy(y, row*width+start, x, row*width+start, end-start)
			e.fill(y, row*width+end, width-end, nil)
		}
	}), nil
}

func bindReverseSequence(op operator.ReverseSequence, n *backend.Node) (backend.Step, error) {
	e := elementOf(n.In[0].DType)
	first, second, width := n.In[0].Around(1)
	time, batch := axis{size: first, dst: second * width}, axis{size: second, dst: width}
	if op.BatchFirst {
		time, batch = batch, time
	}
	check := func(f *backend.Frame) error {
		for _, length := range backend.In[int64](f, 1) {
			if length < 0 || length > int64(time.size) {
				return fmt.Errorf("a length is %d, want 0 to %d", length, time.size)
			}
		}
		return nil
	}
	return backend.Sequential(check, backend.Split(batch.size, copyTime(time.size*width*e.size()), func(f *backend.Frame, _, lo, hi int) {
		x := backend.In[byte](f, 0)
		lengths := backend.In[int64](f, 1)
		y := backend.Out[byte](f, 0)
		for item := lo; item < hi; item++ {
			for to := range time.size {
				from := to
				if length := int(lengths[item]); to < length {
					from = length - 1 - to
				}
				e.copy(y, item*batch.dst+to*time.dst, x, item*batch.dst+from*time.dst, width)
			}
		}
	})), nil
}
