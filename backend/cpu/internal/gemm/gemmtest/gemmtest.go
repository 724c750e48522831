// Package gemmtest helps to test code that runs on product kernels.
package gemmtest

import (
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

// Choices runs test at each level: as a model would run there, with each other kernel that the processor has, and
// at the highest level with the twin of each kernel for packed rows that it lacks. The test must not be parallel.
func Choices(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	highest := simd.Current()
	simdtest.Levels(t, func(t *testing.T) {
		t.Run("best", test)
		for _, c := range gemm.Choices(simd.Current() == highest) {
			name := c.Name
			if c.Twin {
				name += "-twin"
			}
			With(c, func() { t.Run(name, test) })
		}
	})
}

// With calls f while kernels that ask for the best get c.
func With(c gemm.Choice, f func()) {
	defer gemm.Preset(gemm.Preset(c))
	f()
}

// Floats runs test at each level, and once more [OnAMXTwin].
func Floats(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	simdtest.Levels(t, test)
	OnAMXTwin(t, test)
}

// OnAMXTwin runs test with AMX's twin, which takes float32 products of every size. That is slow, so short tests leave it out.
func OnAMXTwin(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	if !testing.Short() {
		With(gemm.Choice{Name: "amx", Twin: true}, func() { t.Run("amx-twin", test) })
	}
}
