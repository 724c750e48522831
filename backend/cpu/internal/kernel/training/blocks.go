package training

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/tensor"
)

// blockLen is the most elements that a formula takes at once: a few such blocks fit the first cache.
const blockLen = 1024

// overBlocks returns a step that gives body each block of count elements. An element takes about cost nanoseconds.
func overBlocks(count int, cost float64, body backend.Body) backend.Step {
	return backend.Split((count+blockLen-1)/blockLen, cost*blockLen, func(f *backend.Frame, worker, lo, hi int) {
		for block := lo; block < hi; block++ {
			body(f, worker, block*blockLen, min((block+1)*blockLen, count))
		}
	})
}

// zero returns a step that clears count elements.
func zero[T tensor.Float](count int, target matrix.Memory[T]) backend.Step {
	return backend.Split(count, 0.1, func(f *backend.Frame, _, lo, hi int) { clear(target(f)[lo:hi]) })
}

// row returns one of the rows of a tensor, or nil if that is absent.
func row[T tensor.Float](all []T, index, width int) []T {
	if all == nil {
		return nil
	}
	return all[index*width:][:width]
}
