// Package cpu is the default backend: kernels in Go and generated assembly,
// with no cgo. It plugs in as any other backend does, through its kernels and rules.
//
// It uses the best of AVX-512, AVX2 and NEON that the machine has, and its units for products of
// bytes and of bfloat16. The environment variable TENON_SIMD (portable, neon, avx2 or avx512) sets a ceiling,
// which leaves out AMX, AVX512-BF16, AVX-VNNI, i8mm and BFMMLA.
package cpu

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/attention"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/batchnorm"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/conv"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/elementwise"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/experts"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/forest"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/layernorm"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/linear"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/liveconv"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/loss"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/movement"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/optimizer"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/pooling"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/quantized"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/random"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/recurrent"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/reduce"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/resize"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/sampling"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/signal"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/tabular"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/text"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/vision"
	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/rewrite"
)

// Name is the backend's name.
const Name = "cpu"

// Kernels returns the backend's kernels, in order of preference.
func Kernels() []backend.Kernel { return kernels(gemm.Choice{}) }

// Products names the instruction sets that this processor can multiply matrices with. A model gets the best of them.
func Products() []string {
	names := []string{simd.Current().String()}
	for _, c := range gemm.Choices(false) {
		if c.Name != names[0] {
			names = append(names, c.Name)
		}
	}
	return names
}

// KernelsOn is [Kernels] that multiply with one of [Products] wherever it can, so that they can be compared.
func KernelsOn(product string) []backend.Kernel { return kernels(gemm.Choice{Name: product}) }

func kernels(products gemm.Choice) []backend.Kernel {
	return slices.Concat(
		elementwise.Kernels(),
		reduce.Kernels(),
		random.Kernels(),
		sampling.Kernels(),
		movement.Kernels(),
		attention.Kernels(products),
		linear.Kernels(products),
		liveconv.Kernels(),
		conv.Kernels(products),
		batchnorm.Kernels(),
		layernorm.Kernels(),
		pooling.Kernels(),
		resize.Kernels(),
		recurrent.Kernels(products),
		forest.Kernels(),
		tabular.Kernels(),
		text.Kernels(),
		signal.Kernels(),
		vision.Kernels(),
		quantized.Kernels(products),
		experts.Kernels(),
		loss.Kernels(),
		optimizer.Kernels(),
	)
}

// Rules returns the backend's own rewrites.
func Rules() []rewrite.Rule {
	return slices.Concat(
		movement.Rules(),
		attention.Rules(),
		layernorm.Rules(),
		quantized.Rules(),
		linear.Rules(),
		conv.Rules(),
		liveconv.Rules(),
		pooling.Rules(),
		batchnorm.Rules(),
		reduce.Rules(),
		layout.Rules(),
		elementwise.Rules(), // last: a chain takes what no other rule has
	)
}
