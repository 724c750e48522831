// Package digits embeds the demo's model and samples, which examples/digits writes.
package digits

import _ "embed"

//go:generate go run -C ../../../examples ./digits -folder ../cli/internal/digits

// Model reads a digit: "image" float32[batch 1 16 16] gives "probabilities" float32[batch 10].
//
//go:embed digits.onnx
var Model []byte

// Samples is a .npy file of float32[10 1 16 16]: the digits 0 to 9, drawn anew after training.
//
//go:embed samples.npy
var Samples []byte
