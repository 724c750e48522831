package gemm

import (
	"slices"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

// modelled returns the descriptor of a name, with its generated kernel run by the model.
func modelled(t *testing.T, kernels []Kernel, name, file, function string) *Kernel {
	k := kernels[slices.IndexFunc(kernels, func(k Kernel) bool { return k.Name == name })]
	k.Run = modelOf[simd.TileArgs](t, file, function)
	return &k
}

func TestGeneratedKernelsInTheModel(t *testing.T) {
	for _, c := range []struct {
		kernels              []Kernel
		name, file, function string
		check                *check
	}{
		{byteKernels, "amx", "amx", "ByteTilesAMX", &bytesCheck},
		{byteKernels, "avx-vnni", "bytegemm", "ByteTilesAVXVNNI", &bytesCheck},
		{bfloat16Kernels, "amx", "amx", "BFloat16TilesAMX", &bfloat16Check},
	} {
		t.Run(c.function, func(t *testing.T) {
			k := modelled(t, c.kernels, c.name, c.file, c.function)
			if !c.check.passes(k) {
				t.Error("it fails the check at first use")
			}
			equalsTwin(t, k, c.check)
		})
	}
	t.Run("ByteBlocksAVXVNNI", func(t *testing.T) {
		k := &Kernel{Lanes: 8, Blocks: modelOf[simd.BlockArgs](t, "blockgemm", "ByteBlocksAVXVNNI")}
		simdtest.At(simd.AVX2, func() {
			if !blocksCheck.passes(k) {
				t.Error("it fails the check at first use")
			}
		})
	})
}
