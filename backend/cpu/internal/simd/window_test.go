package simd_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
	"github.com/tenon/tenon/operator"
)

// equalsTwin checks that compute, given the same random numbers, has the same result at every level.
func equalsTwin(t *testing.T, trials int, compute func(t *testing.T, random *rand.Rand) []float32) {
	t.Helper()
	simdtest.Levels(t, func(t *testing.T) {
		for seed := range uint64(trials) {
			var want []float32
			simdtest.At(simd.Portable, func() { want = compute(t, rand.New(rand.NewPCG(seed, 0))) })
			if got := compute(t, rand.New(rand.NewPCG(seed, 0))); !slices.EqualFunc(got, want, same) {
				t.Fatalf("seed %d: got %v, want %v", seed, got, want)
			}
		}
	})
}

func TestWindowRowEqualsItsTwin(t *testing.T) {
	equalsTwin(t, 500, func(t *testing.T, random *rand.Rand) []float32 {
		among := func(choices ...int) int { return choices[random.IntN(len(choices))] }
		w := simd.WindowRow{
			Op: simd.WindowOp(among(0, 0, 0, 1, 2)), Channels: among(1, 4, 7, 16, 19, 40), Count: 1 + random.IntN(23), Rows: among(0, 1, 3, 3),
			Kernel: among(1, 2, 3, 3, 5, 5, 7), Stride: among(1, 1, 2, 2, 3), Dilation: among(1, 1, 1, 2), Divisor: 3, Lo: -20, Hi: 30,
		}
		w.First, w.XStride, w.YStride = -among(0, w.Kernel/2, w.Kernel/2, 4), w.Channels+among(0, 3), w.Channels+among(0, 3)
		w.Width = max(w.First+(w.Count-1)*w.Stride+(w.Kernel-1)*w.Dilation+1-among(0, w.Kernel/2, w.Kernel/2, 4), 1)
		w.RowStep = (w.Width-1)*w.XStride + w.Channels
		w.X, w.RowStart = simdtest.Integers[float32](t, random, 4*w.RowStep, -3, 3), random.IntN(4)*w.RowStep
		w.X[random.IntN(len(w.X))] = nan
		w.Y = simdtest.Guarded[float32](t, (w.Count-1)*w.YStride+w.Channels)

		if w.Channels%4 == 0 {
			w.Group = among(1, 2, 4)
		}
		lanes := simd.Current().Lanes()
		rowLen := simd.WindowWeights(w.Kernel, w.Group)
		vectors := (w.Channels + lanes - 1) / lanes
		w.WeightStride, w.Weights, w.Bias = w.Rows*rowLen, simdtest.Guarded[float32](t, vectors*w.Rows*rowLen), simdtest.Guarded[float32](t, vectors*lanes)
		for c := range w.Channels {
			w.Bias[c] = float32(random.IntN(7))
			for at := c % lanes; at < w.WeightStride; at += lanes {
				w.Weights[c/lanes*w.WeightStride+at] = float32(random.IntN(7) - 3)
			}
		}
		for i := 0; w.Group > 1 && i < vectors*w.Rows*w.Group; i++ {
			simd.MemberLanes(w.Weights[i*rowLen/w.Group:], w.Group, i%w.Group)
		}
		w.Run()
		return w.Y
	})
}

var winograds = []simd.Winograd{{Points: 1, Outputs: 1}, {Points: 4, Outputs: 2}, {Points: 6, Outputs: 2}, {Points: 6, Outputs: 4}, {Points: 8, Outputs: 2}, {Points: 8, Outputs: 4}}

func TestWinogradTransformsEqualTheirTwins(t *testing.T) {
	equalsTwin(t, 200, func(t *testing.T, random *rand.Rand) []float32 {
		w, isOutput := winograds[random.IntN(len(winograds))], random.IntN(2) == 0
		x := simd.Transform{Length: 1 + random.IntN(40), Repeats: 1 + random.IntN(3), Rows: 1 + random.IntN(2), Edge: random.IntN(2),
			First: random.IntN(3) - 1, End: random.IntN(9), Lo: -9, Hi: 9}
		lines := func(count int) simd.Lines {
			l := simd.Lines{Start: 2, Step: x.Length, Stride: x.Repeats * x.Length, RowStep: count * x.Repeats * x.Length}
			l.Data = simdtest.Integers[float32](t, random, l.Start+x.Rows*l.RowStep, -3, 3)
			return l
		}
		x.From = lines(w.Points)
		if isOutput {
			x.To = lines(w.Outputs)
			w.Output(&x)
		} else {
			x.To = lines(w.Points)
			w.Input(&x)
		}
		return x.To.Data
	})
}

func TestWinogradConvolves(t *testing.T) {
	x, kernel := []float32{3, -1, 4, 1, -5, 9, 2, -6}, []float64{2, 7, -1, 8, 2, -8, 1}
	for _, w := range winograds {
		points, y := make([]float32, w.Points), make([]float32, w.Outputs)
		w.Input(&simd.Transform{From: simd.Lines{Data: x, Stride: 1}, To: simd.Lines{Data: points, Stride: 1}, Length: 1, Repeats: 1, Rows: 1})
		taps := kernel[:w.Points-w.Outputs+1]
		for point := range points {
			var weight float64
			for tap, v := range taps {
				weight += v * w.Filter(point, tap)
			}
			points[point] *= float32(weight)
		}
		points[w.Unit()] += 100
		w.Output(&simd.Transform{From: simd.Lines{Data: points, Stride: 1}, To: simd.Lines{Data: y, Stride: 1}, Length: 1, Repeats: 1, Rows: 1})
		for i, got := range y {
			want := float32(100)
			for tap, v := range taps {
				want += float32(v) * x[i+tap]
			}
			if max(got-want, want-got) > 1e-3 {
				t.Errorf("%+v: output %d is %v, want %v", w, i, got, want)
			}
		}
	}
}

func TestPixelKernelsEqualTheirTwins(t *testing.T) {
	equalsTwin(t, 150, func(t *testing.T, random *rand.Rand) []float32 {
		size, pixels, times := 1+random.IntN(70), 1+random.IntN(4), 1+random.IntN(10)
		x := simdtest.Integers[float32](t, random, pixels*size, -3, 3)
		scaled, repeated, blended := simdtest.Guarded[float32](t, len(x)), simdtest.Guarded[float32](t, len(x)*times), simdtest.Guarded[float32](t, 3*size)
		simd.ScaleChannels(scaled, x, simdtest.Integers[float32](t, random, size, -3, 3))
		simd.RepeatChannels(repeated, x, times)
		simd.Blend(blended, x, size, simdtest.Integers[int32](t, random, 3*times, 0, pixels-1), simdtest.Integers[float32](t, random, 3*times, -3, 3), times)
		return slices.Concat(scaled, repeated, blended)
	})
}

func TestFlushSubnormals(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		got, want := []float32{0x1p-126, 0x1p-127, -0x1p-149, -0x1p-126, nan, inf, 1}, []float32{0x1p-126, 0, 0, -0x1p-126, nan, inf, 1}
		simd.FlushSubnormals(got)
		if !slices.EqualFunc(got, want, same) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestBinarySiLUKeepsItsStatedBound(t *testing.T) {
	const log2e = 1.4426950408889634
	x := []float32{0, 1e-30, -1e-30, 3e38, -3e38, 200, -200, inf, -inf, nan}
	for v := float32(-100); v < 100; v += 0.00731 {
		x = append(x, v)
	}
	simdtest.Levels(t, func(t *testing.T) {
		y := make([]float32, len(x))
		simd.Activation{Kind: simd.ActBinarySiLU, Alpha: -log2e}.Apply(y, x)
		for i, v := range x {
			want := simd.Activation{Kind: operator.ActSwish, Alpha: 1}.At(float64(v))
			bound := max((4+float64(min(max(v, -v), 100)))*0x1p-23*max(want, -want), 0x1p-118)
			if off := float64(y[i]) - want; !same(y[i], float32(want)) && !(max(off, -off) <= bound) {
				t.Errorf("at %v got %v, want %v", v, y[i], want)
			}
		}
	})
}
