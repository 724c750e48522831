package reduce

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type topK[T tensor.Number] struct {
	backend.Sig[operator.TopK, func(T, int64) (T, int64)]
}

func (topK[T]) Bind(op operator.TopK, n *backend.Node) (backend.Step, error) {
	s, k := newSearch[T](n, op.Axis, op.Smallest, false), around(n.Out[0], op.Axis).size
	values, indices := backend.NewWorkerScratch[T](n, k), backend.NewWorkerScratch[int64](n, k)
	return backend.Split(s.outer*s.inner, float64(s.size+100*k), func(f *backend.Frame, worker, lo, hi int) {
		x, y, places := backend.In[T](f, 0), backend.Out[T](f, 0), backend.Out[int64](f, 1)
		best := podium[T]{values.Of(f, worker), indices.Of(f, worker), op.Smallest}
		for line := lo; line < hi; line++ {
			outer, col := line/s.inner, line%s.inner
			best.rank(&s, x[outer*s.size*s.inner+col:], s.room.Of(f, worker)[:1])
			for i, v := range best.values {
				at := (outer*k+i)*s.inner + col
				if y[at] = v; places != nil {
					places[at] = best.indices[i]
				}
			}
		}
	}), nil
}

// podium holds the best elements so far, as a heap with the worst of them on top.
type podium[T tensor.Number] struct {
	values   []T
	indices  []int64
	smallest bool
}

// rank fills the podium from the line that starts at x, best first.
func (p *podium[T]) rank(s *search[T], x, extreme []T) {
	const block = 64
	k := len(p.values)
	for i := k - 1; i >= 0; i-- {
		p.sink(i, k, x[i*s.inner], int64(i))
	}
	for lo := k; lo < s.size; lo += block {
		hi := min(lo+block, s.size)
		if s.inner == 1 {
			if s.fold.rows(extreme, x[lo:hi], hi-lo); !isNaN(extreme[0]) && !p.beats(extreme[0], p.values[0]) {
				continue
			}
		}
		for i := lo; i < hi; i++ {
			if v := x[i*s.inner]; p.beats(v, p.values[0]) {
				p.sink(0, k, v, int64(i))
			}
		}
	}
	for last := k - 1; last > 0; last-- {
		v, index := p.values[last], p.indices[last]
		p.values[last], p.indices[last] = p.values[0], p.indices[0]
		p.sink(0, last, v, index)
	}
}

func (p *podium[T]) beats(a, b T) bool {
	if p.smallest {
		a, b = b, a
	}
	return !(a <= b) && !isNaN(b)
}

// ahead reports whether an element ranks before the one at a place in the heap.
func (p *podium[T]) ahead(v T, index int64, place int) bool {
	return p.beats(v, p.values[place]) || index < p.indices[place] && !p.beats(p.values[place], v)
}

// sink puts an element at or below a place in the heap of the first count.
func (p *podium[T]) sink(place, count int, v T, index int64) {
	for child := 2*place + 1; child < count; child = 2*place + 1 {
		if child+1 < count && p.ahead(p.values[child], p.indices[child], child+1) {
			child++
		}
		if !p.ahead(v, index, child) {
			break
		}
		p.values[place], p.indices[place], place = p.values[child], p.indices[child], child
	}
	p.values[place], p.indices[place] = v, index
}
