// Package sampling holds the kernels that read images at computed places:
// grids, regions and deformed windows, and the one that folds windows back.
package sampling

import (
	"slices"

	"github.com/tenon/tenon/backend"
)

// Kernels returns the family's kernels.
func Kernels() []backend.Kernel {
	return slices.Concat(
		backend.Forward(gridSample[float32]{}, gridSample[float64]{}),
		backend.Forward(affineGrid[float32]{}, affineGrid[float64]{}),
		backend.Forward(roiAlign[float32]{}, roiAlign[float64]{}),
		backend.Forward(maxRoiPool[float32]{}, maxRoiPool[float64]{}),
		backend.Forward(cropAndResize[float32]{}, cropAndResize[float64]{}),
		backend.Forward(deformConv[float32]{}, deformConv[float64]{}),
		backend.Forward(col2Im[float32]{}, col2Im[float64]{}, col2Im[int64]{}, col2Im[uint64]{}, col2Im[complex128]{}),
	)
}
