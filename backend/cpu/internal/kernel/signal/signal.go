// Package signal holds the kernels of Fourier transforms, windows and mel filters.
package signal

import (
	"slices"

	"github.com/tenon/tenon/backend"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel {
	return slices.Concat(
		backend.Forward(dft[float32]{}, dft[float64]{}),
		backend.Forward(stft[float32]{}, stft[float64]{}),
		backend.Func[func(int64) float64]("cosineWindow", cosineWindow),
		backend.Func[func(int64, int64, int64, float64, float64) float64]("melWeightMatrix", melWeightMatrix),
	)
}
