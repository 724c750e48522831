// Package quantized holds the CPU's kernels for quantised numbers.
//
// Its rules lower a product with constant weights, and the arithmetic that
// follows it, to one [IntegerLayer] or [BlockLayer]. Other products decompose into floats.
package quantized

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/rewrite"
)

// Kernels returns the package's kernels, whose products are by the given choice.
func Kernels(products gemm.Choice) []backend.Kernel {
	return slices.Concat(
		backend.Forward(quantizeBytes[uint8]{}, quantizeBytes[int8]{}, quantizeAny[float32]{}, quantizeAny[float64]{}),
		backend.Forward(dequantizeBytes[uint8]{}, dequantizeBytes[int8]{}, dequantizeAny[float32]{}),
		backend.Forward(dynamicQuantize{}),
		backend.Forward(integerLayer{choice: products}),
		backend.Forward(blockLayer{choice: products}),
		backend.Forward(lookup{}),
		backend.Forward(byteAdd{}),
		backend.Forward(flipSigns[int8, uint8]{}, flipSigns[uint8, int8]{}),
		backend.Forward(byteMaxPool{}),
		backend.Forward(blockExperts{}),
	)
}

// Rules returns the rules that make use of them.
func Rules() []rewrite.Rule {
	return slices.Concat(layerRules(), blockRules(), byteRules())
}
