package reduce

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type chooser interface {
	operator.Operator
	operator.ArgMax | operator.ArgMin
}

func argKernels[Op chooser]() []backend.Kernel {
	return backend.Forward[Op](arg[Op, float32]{}, arg[Op, float64]{}, arg[Op, int64]{}, arg[Op, uint64]{})
}

type arg[Op chooser, T tensor.Number] struct{ backend.In1[Op, T, int64] }

func (arg[Op, T]) Bind(op Op, n *backend.Node) (backend.Step, error) {
	_, smallest := any(op).(operator.ArgMin)
	attributes := operator.ArgMax(op)
	return bindArg(newSearch[T](n, attributes.Axis, smallest, attributes.Last)), nil
}

func bindArg[T tensor.Number](s search[T]) backend.Step {
	return s.overStrips(s.fold.cost*4, func(f *backend.Frame, worker int, at strip) {
		s.find(backend.Out[int64](f, 0)[at.outer*s.inner+at.col:][:at.width], backend.In[T](f, 0)[s.top(at):], s.room.Of(f, worker))
	})
}

// search finds where lines have their extremes: first the value, by a reduction, and then its place.
type search[T tensor.Number] struct {
	layout
	fold fold[T]
	last bool
	room backend.WorkerScratch[T]
}

func newSearch[T tensor.Number](n *backend.Node, axis int, smallest, last bool) search[T] {
	kind := foldMax
	if smallest {
		kind = foldMin
	}
	return search[T]{around(n.In[0], axis), foldOf[T](kind), last, backend.NewWorkerScratch[T](n, stripWidth)}
}

// find gives an index for each column of the strip that starts at x.
func (s *search[T]) find(y []int64, x, room []T) {
	if s.inner == 1 {
		y[0] = int64(s.inRow(x[:s.size], room))
		return
	}
	extremes := room[:len(y)]
	s.fold.columns(extremes, x, s.size, s.inner)
	for step := range s.size {
		r := s.size - 1 - step
		if s.last {
			r = step
		}
		for c, v := range x[r*s.inner:][:len(y)] {
			if v == extremes[c] || isNaN(v) {
				y[c] = int64(r)
			}
		}
	}
}

// inRow narrows a long row down to the part that holds the extreme, and looks at single elements only there.
func (s *search[T]) inRow(row, room []T) int {
	const parts, minPart = 32, 64
	start := 0
	for len(row) >= 2*minPart {
		size := max((len(row)+parts-1)/parts, minPart)
		whole := (len(row) - 1) / size
		s.fold.rows(room[:whole], row, size)
		s.fold.rows(room[whole:whole+1], row[whole*size:], len(row)-whole*size)
		from := s.scan(room[:whole+1], room[parts:][:1]) * size
		start, row = start+from, row[from:min(from+size, len(row))]
	}
	return start + s.scan(row, room[:1])
}

func (s *search[T]) scan(row, extreme []T) int {
	s.fold.rows(extreme, row, len(row))
	found := 0
	for i, v := range row {
		if v == extreme[0] || isNaN(v) {
			if found = i; !s.last {
				break
			}
		}
	}
	return found
}

type hardmax[T tensor.Float] struct {
	backend.In1[operator.Hardmax, T, T]
}

func (k hardmax[T]) Bind(op operator.Hardmax, n *backend.Node) (backend.Step, error) {
	s := newSearch[T](n, op.Axis, false, false)
	indices := backend.NewWorkerScratch[int64](n, stripWidth)
	return s.overStrips(2, func(f *backend.Frame, worker int, at strip) {
		x, y := k.Args(f)
		found := indices.Of(f, worker)[:at.width]
		s.find(found, x[s.top(at):], s.room.Of(f, worker))
		y = y[s.top(at):]
		for r := range s.size {
			clear(y[r*s.inner:][:at.width])
		}
		for c, r := range found {
			y[int(r)*s.inner+c] = 1
		}
	}), nil
}
