package main

import (
	"math/rand/v2"
	"os"

	"github.com/tenon/tenon/internal/npy"
	"github.com/tenon/tenon/tensor"
)

// saveSamples writes the digits 0 to 9, for "tenon run" to read.
func saveSamples(name string, random *rand.Rand) error {
	var pixels []float32
	for digit := range glyphs {
		pixels = append(pixels, draw(random, digit)...)
	}
	samples, err := npy.Encode(tensor.Of(pixels, len(glyphs), 1, imageSide, imageSide))
	if err != nil {
		return err
	}
	return os.WriteFile(name, samples, 0o666)
}
