// Package conv computes convolutions on the CPU.
//
// Its rules turn the usual ones, which have constant weights and few
// spatial axes, into operators on images with their channels last: [DenseConv],
// computed directly or by Winograd's algorithm, and [WindowBlock], a depthwise
// convolution or a pool with its neighbours. The planar kernels serve all others.
package conv

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/rewrite"
)

// Kernels returns the kernels of convolutions, whose products are by the given choice.
func Kernels(products gemm.Choice) []backend.Kernel {
	return slices.Concat(
		backend.Forward(planarConv[float32]{}, planarConv[float64]{}),
		backend.Forward(planarTranspose[float32]{}, planarTranspose[float64]{}),
		backend.Forward[DenseConv](winograd{choice: products}, denseGemm{choice: products}),
		backend.Forward[WindowBlock](windowBlock{}),
		backend.Forward(interleave{}),
	)
}

// Rules returns the rules that lead to those kernels. They need those of package layout.
func Rules() []rewrite.Rule { return append(lowerRules(), joinRules()...) }
