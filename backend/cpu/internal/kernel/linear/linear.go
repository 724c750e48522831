// Package linear holds the kernels of matrix products, determinants and inverses.
package linear

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/tensor"
)

// Kernels returns the package's kernels, whose products are by the given choice.
func Kernels(products gemm.Choice) []backend.Kernel {
	return slices.Concat(
		backend.Forward(fc[float32, float32]{choice: products}, fc[float64, float64]{}, fc[float32, tensor.F16]{choice: products}, fc[float32, tensor.BF16]{choice: products}),
		backend.Forward(matMul[float32]{choice: products}, matMul[float64]{}, integerMatMul[int32]{}, integerMatMul[int64]{}, integerMatMul[uint64]{}),
		backend.Forward(det[float32]{}, det[float64]{}),
		backend.Forward(inverse[float32]{}, inverse[float64]{}),
		backend.Backward(fcBackward[float32]{}, fcBackward[float64]{}),
		backend.Backward(matMulBackward[float32]{}, matMulBackward[float64]{}),
	)
}
