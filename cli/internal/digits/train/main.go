// Train draws digits, trains a small convolutional network to read them, and
// writes digits.onnx and samples.npy in the current folder.
package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/tenon/tenon/internal/npy"
	"github.com/tenon/tenon/tensor"
)

const (
	trainingImages = 60_000
	testImages     = 5_000
	firstRate      = 0.012
)

func main() {
	random := rand.New(rand.NewPCG(1, 2))
	net := newNetwork(random)
	for i := range trainingImages {
		digit := random.IntN(len(glyphs))
		net.learn(draw(random, digit), digit, firstRate*(1-float32(i)/trainingImages))
	}
	right := 0
	for range testImages {
		digit := random.IntN(len(glyphs))
		if p := net.probabilities(draw(random, digit)); p[digit] == slices.Max(p) {
			right++
		}
	}
	training := fmt.Sprintf("trained on %d generated images; reads %d of %d new ones correctly", trainingImages, right, testImages)
	fmt.Println(training)
	if err := save(net.export(training), random); err != nil {
		log.Fatal(err)
	}
}

func save(model []byte, random *rand.Rand) error {
	var pixels []float32
	for digit := range glyphs {
		pixels = append(pixels, draw(random, digit)...)
	}
	samples, err := npy.Encode(tensor.Of(pixels, len(glyphs), 1, imageSide, imageSide))
	if err != nil {
		return err
	}
	if err := os.WriteFile("samples.npy", samples, 0o666); err != nil {
		return err
	}
	return os.WriteFile("digits.onnx", model, 0o666)
}
