// Package attention holds the CPU kernels of transformers: attention, its KV cache and rotary embedding.
package attention

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/operator"
)

// Kernels returns the package's kernels, whose products are by the given choice.
func Kernels(products gemm.Choice) []backend.Kernel {
	return slices.Concat(
		backend.Forward(blockwise[operator.Attention]{choice: products}),
		backend.Forward(blockwise[operator.SinkAttention]{choice: products}),
		backend.Backward(rowwiseBackward[float32]{}, rowwiseBackward[float64]{}),
		backend.Forward(blockwise[SlicedAttention]{choice: products}),
		backend.Forward(cacheWriter{}),
		backend.Forward(rotary{}),
		backend.Forward(recurrent{}),
	)
}
