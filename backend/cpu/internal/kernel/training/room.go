package training

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/tensor"
)

// room is what a formula may write to, as long as its block.
type room[T tensor.Float] struct {
	s, t []T
	mask []bool
}

// rooms gives each worker a [room].
type rooms[T tensor.Float] struct {
	numbers backend.WorkerScratch[T]
	masks   backend.WorkerScratch[bool]
}

func newRooms[T tensor.Float](n *backend.Node, length int) rooms[T] {
	return rooms[T]{backend.NewWorkerScratch[T](n, 2*length), backend.NewWorkerScratch[bool](n, length)}
}

func (r rooms[T]) of(f *backend.Frame, worker, length int) room[T] {
	numbers := r.numbers.Of(f, worker)
	return room[T]{numbers[:length], numbers[len(numbers)/2:][:length], r.masks.Of(f, worker)[:length]}
}

// above sets y to a where v is above a bound, and to b elsewhere. It writes t, and a nil b is zeros.
func (r room[T]) above(y, v []T, bound T, a, b []T) {
	fill(r.t, bound)
	less(r.mask, r.t, v)
	r.choose(y, a, b)
}

// within sets y to a where v is between two bounds, and to 0 elsewhere. It writes t.
func (r room[T]) within(y, v []T, low, high T, a []T) {
	r.above(y, v, low, a, nil)
	if !math.IsInf(float64(high), 1) {
		fill(r.t, high)
		less(r.mask, v, r.t)
		r.choose(y, y, nil)
	}
}

func (r room[T]) choose(y, a, b []T) {
	if b == nil {
		clear(r.t)
		b = r.t
	}
	choose(y, r.mask, a, b)
}

func (r room[T]) zeroWhereZero(y, x []T) {
	clear(r.t)
	equal(r.mask, x, r.t)
	choose(y, r.mask, r.t, y)
}
