// Package text holds the kernels that work on strings and tokens.
package text

import (
	"slices"

	"github.com/tenon/tenon/backend"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel {
	return slices.Concat(
		backend.Forward(concat{}),
		backend.Func[func(string) (string, int64)]("split", split),
		backend.Forward(tokenize{}),
		backend.Forward(normalize{}),
		backend.Forward(match{}),
		backend.Forward(countNGrams{}),
		backend.Forward(hashStrings{}, hashNumbers{}),
	)
}
