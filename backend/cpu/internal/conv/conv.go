// Package conv computes convolutions on the CPU.
package conv

import (
	"slices"

	"github.com/tenon/tenon/backend"
)

// Kernels returns the kernels of convolutions.
func Kernels() []backend.Kernel {
	return slices.Concat(
		backend.Forward(planarConv[float32]{}, planarConv[float64]{}),
		backend.Forward(planarTranspose[float32]{}, planarTranspose[float64]{}),
	)
}
