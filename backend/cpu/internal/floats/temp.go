package floats

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/tensor"
)

// Temp is what a formula may write to, as long as its block.
type Temp[T tensor.Float] struct {
	S, T []T
	Mask []bool
}

// Temps gives each worker a [Temp].
type Temps[T tensor.Float] struct {
	numbers backend.WorkerScratch[T]
	masks   backend.WorkerScratch[bool]
}

// NewTemps reserves room for blocks of at most so many elements.
func NewTemps[T tensor.Float](n *backend.Node, length int) Temps[T] {
	return Temps[T]{backend.NewWorkerScratch[T](n, 2*length), backend.NewWorkerScratch[bool](n, length)}
}

// Of returns a worker's room for a block.
func (r Temps[T]) Of(f *backend.Frame, worker, length int) Temp[T] {
	numbers := r.numbers.Of(f, worker)
	return Temp[T]{numbers[:length], numbers[len(numbers)/2:][:length], r.masks.Of(f, worker)[:length]}
}

// Above sets y to a where v is above a bound, and to b elsewhere. It writes T, and a nil b is zeros.
func (r Temp[T]) Above(y, v []T, bound T, a, b []T) {
	broadcast.Fill(r.T, bound)
	Less(r.Mask, r.T, v)
	r.Select(y, a, b)
}

// Within sets y to a where v is between two bounds, and to 0 elsewhere. It writes T.
func (r Temp[T]) Within(y, v []T, low, high T, a []T) {
	r.Above(y, v, low, a, nil)
	if !math.IsInf(float64(high), 1) {
		broadcast.Fill(r.T, high)
		Less(r.Mask, v, r.T)
		r.Select(y, y, nil)
	}
}

// Select sets y to a where Mask holds, and to b elsewhere. A nil b is zeros, for which it writes T.
func (r Temp[T]) Select(y, a, b []T) {
	if b == nil {
		clear(r.T)
		b = r.T
	}
	Select(y, r.Mask, a, b)
}
