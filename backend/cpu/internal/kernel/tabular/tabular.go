// Package tabular holds the kernels of package ml, apart from trees.
package tabular

import (
	"slices"

	"github.com/tenon/tenon/backend"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel {
	return slices.Concat(
		backend.Forward(lookup[string]{}, lookup[int64]{}, lookup[float64]{}),
		backend.Forward(zipMap{}),
		backend.Func[func(backend.Any)]("mapEntries", mapEntries),
		backend.Forward(squaredDistance{}),
		backend.Forward(oneVersusOne{}),
		backend.Forward(probit[float32]{}, probit[float64]{}),
	)
}
