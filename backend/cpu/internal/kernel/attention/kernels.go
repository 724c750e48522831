// Package attention holds the CPU kernels of transformers: attention, its KV cache and rotary embedding.
package attention

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
)

// Kernels returns the package's kernels, whose products are by the given choice.
func Kernels(products gemm.Choice) []backend.Kernel {
	return slices.Concat(
		backend.Forward(blockwise{choice: products}),
		backend.Forward(withSinks{plain: blockwise{choice: products}}),
		backend.Backward(rowwiseBackward[float32]{}, rowwiseBackward[float64]{}),
		backend.Forward(slicedBlockwise{choice: products}),
		backend.Forward(cacheWriter{}),
		backend.Forward(rotary{}),
		backend.Forward(recurrent{}),
	)
}
