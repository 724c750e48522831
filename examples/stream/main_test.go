package main

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/examples/internal/fixture"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func check(t *testing.T, model string, samples []int16, want string) {
	audio, err := binary.Append(nil, binary.LittleEndian, samples)
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	if err := listen(t.Context(), &got, bytes.NewReader(audio), model); err != nil || got.String() != want {
		t.Errorf("got %q (%v), want %q", got.String(), err, want)
	}
}

// The model's level is the window's peak, or half of the level before.
func TestStateAndOverlapCarryOver(t *testing.T) {
	b := onnxtest.New(21)
	peak := b.Op("ReduceMax", nil, b.Input("input", tensor.Float32, 1, "samples"))
	faded := b.Op("Mul", nil, b.Input("state", tensor.Float32, 2, 1, 128), b.Constant(tensor.Scalar[float32](0.5)))
	b.Input("sr", tensor.Int64)
	level := b.Op("Max", nil, peak, faded)
	b.Output("output", b.Op("ReduceMax", nil, level))
	b.Output("stateN", level)
	// Chunk 1 is loud, 2 overlaps it, 3 has half of its level and 4 a quarter.
	samples := slices.Concat(make([]int16, chunk), slices.Repeat([]int16{30000}, chunk), make([]int16, 4*chunk+7))
	check(t, fixture.File(t, b.Bytes()), samples, "0.032 s: speech\n0.128 s: silence\n")
}

// The answer is ONNX Runtime's, for a made-up vowel between two silences.
func TestSileroHearsAVowel(t *testing.T) {
	samples := make([]int16, 2*rate)
	for i := range rate / 2 {
		seconds, sum := float64(i)/rate, 0.0
		for harmonic := 1.0; harmonic < 25; harmonic++ {
			near := func(formant float64) float64 { return 1 / (1 + math.Pow((harmonic*130-formant)/100, 2)) }
			sum += (near(700) + near(1200)/2 + near(2600)/4) * math.Sin(2*math.Pi*harmonic*(150-40*seconds)*seconds)
		}
		samples[rate/2+i] = int16(4000 * sum * math.Sin(2*math.Pi*seconds))
	}
	check(t, fixture.Cached(t, "real/silero_vad").Model(), samples, "0.512 s: speech\n0.864 s: silence\n")
}
