// Package attention holds the CPU kernels of transformers: attention, rotary
// embedding, and normalisation over the last axes.
package attention

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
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
		backend.Forward(norm[operator.LayerNorm, float32]{}, norm[operator.LayerNorm, float64]{}),
		backend.Forward(norm[operator.RMSNorm, float32]{}, norm[operator.RMSNorm, float64]{}),
	)
}
