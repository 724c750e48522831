// Package attention holds the CPU kernels of transformers: attention, its KV cache and rotary embedding.
package attention

import (
	"slices"

	"github.com/tenon/tenon/backend"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel {
	return slices.Concat(
		backend.Forward(blockwise{}),
		backend.Backward(rowwiseBackward[float32]{}, rowwiseBackward[float64]{}),
		backend.Forward(slicedBlockwise{}),
		backend.Forward(cacheWriter{}),
		backend.Forward(rotary{}),
		backend.Forward(recurrent{}),
	)
}
