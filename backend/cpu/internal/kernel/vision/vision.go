// Package vision holds the kernels that come before and after an image model:
// ImageDecoder and NonMaxSuppression.
package vision

import (
	"slices"

	"github.com/tenon/tenon/backend"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel {
	return slices.Concat(
		backend.Forward(suppress{}),
		backend.Func[func(uint8) uint8]("decodeImage", decodeImage),
	)
}
