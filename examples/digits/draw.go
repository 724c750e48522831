package main

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
)

const imageSide = 16

// glyphs gives each digit as one pen stroke through points x+yi, on a grid 4 wide and 8 high.
var glyphs = [10][]complex128{
	{2, 0.5 + 1i, 4i, 0.5 + 7i, 2 + 8i, 3.5 + 7i, 4 + 4i, 3.5 + 1i, 2},
	{0.8 + 1.8i, 2.4, 2.4 + 8i},
	{1.6i, 1.2, 3, 4 + 1.6i, 3.4 + 3.6i, 8i, 4.2 + 8i},
	{0.8i, 2, 3.8 + 1.6i, 1.6 + 3.8i, 4 + 5.4i, 3 + 7.8i, 7.4i},
	{3.2 + 8i, 3.2, -0.4 + 5.4i, 4.4 + 5.4i},
	{4, 0.4, 3.6i, 2.6 + 3.2i, 4 + 5.4i, 2.8 + 7.8i, 7.6i},
	{3.4, 1 + 1.4i, 5i, 0.8 + 7.8i, 3 + 7.8i, 4 + 5.8i, 2.6 + 3.8i, 5i},
	{0, 4.2, 1.4 + 8i},
	{2, 0.2 + 1.6i, 4 + 6i, 2 + 8i, 6i, 3.8 + 1.6i, 2},
	{4 + 3i, 1.4 + 4.2i, 2.2i, 1 + 0.2i, 3.2 + 0.2i, 4 + 3i, 3 + 6.6i, 0.6 + 8i},
}

// draw writes a digit in an unsteady hand: shaken, slanted, scaled, turned and moved, on a noisy page.
func draw(random *rand.Rand, digit int) []float32 {
	around := func(middle, reach float64) float64 { return middle + reach*(2*random.Float64()-1) }
	width, height, slant := around(1.9, 0.4), around(1.4, 0.2), around(0, 0.25)
	turn := cmplx.Rect(1, around(0, 0.2))
	centre := complex(around(7.5, 1.5), around(7.5, 1))
	var stroke []complex128
	for _, p := range glyphs[digit] {
		x, y := around(real(p)-2, 0.4)*width, around(imag(p)-4, 0.4)*height
		stroke = append(stroke, centre+turn*complex(x+slant*y, y))
	}
	pen := around(1.3, 0.3)
	image := make([]float32, imageSide*imageSide)
	for i := range image {
		ink := pen - distance(complex(float64(i%imageSide), float64(i/imageSide)), stroke)
		image[i] = float32(min(max(ink, 0), 1) + 0.1*random.NormFloat64())
	}
	return image
}

// distance returns how far p is from the nearest point of a stroke.
func distance(p complex128, stroke []complex128) float64 {
	nearest := math.Inf(1)
	for i, from := range stroke[:len(stroke)-1] {
		line := stroke[i+1] - from
		along := min(max(real((p-from)/line), 0), 1)
		nearest = min(nearest, cmplx.Abs(p-from-line*complex(along, 0)))
	}
	return nearest
}
