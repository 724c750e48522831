package floats

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/tensor"
)

// BlockLen is the most elements that a formula takes at once: a few such blocks fit the first cache.
const BlockLen = 1024

// OverBlocks returns a step that gives body each block of count elements. An element takes about cost nanoseconds.
//
//go:noinline
func OverBlocks(count int, cost float64, body backend.Body) backend.Step {
	return backend.Split((count+BlockLen-1)/BlockLen, cost*BlockLen, func(f *backend.Frame, worker, lo, hi int) {
		for block := lo; block < hi; block++ {
			body(f, worker, block*BlockLen, min((block+1)*BlockLen, count))
		}
	})
}

// Row returns one of the rows of a tensor, or nil if that is absent.
func Row[T tensor.Float](all []T, index, width int) []T {
	if all == nil {
		return nil
	}
	return all[index*width:][:width]
}
