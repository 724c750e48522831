package simd

import "time"

// PeakFLOPS measures how many float32 operations a second one core can do at
// the level in use, counting a multiply-add as two. It takes about 20 ms.
func PeakFLOPS() float64 {
	return bestRate(20*time.Millisecond, func() int {
		operations := 0
		for range 8 {
			operations += spinFMA(4096)
		}
		return operations
	})
}

// spinFMAGo does nothing but independent multiply-adds, and returns how many operations that was.
func spinFMAGo(rounds int) int {
	var a, b, c, d, e, f, g, h float32
	x := float32(rounds)
	for range rounds {
		a, b, c, d, e, f, g, h = a+x*x, b+x*a, c+x*b, d+x*c, e+x*d, f+x*e, g+x*f, h+x*g
	}
	if h < 0 { // never, but it keeps the loop from being removed
		return 0
	}
	return 16 * rounds
}

// Bandwidth measures how many bytes a second one core reads from a buffer of the
// given size, which should be well beyond the last cache to measure main memory.
func Bandwidth(bytes int) float64 {
	buffer := Aligned[float32](bytes / 4)
	AddScalar(buffer, buffer, 1) // pages that were never written all share one frame
	return bestRate(100*time.Millisecond, func() int {
		Sum(buffer)
		return bytes
	})
}

// bestRate repeats work, which returns how much it did, for a while. The best
// round is the one least disturbed by the rest of the machine.
func bestRate(while time.Duration, work func() int) float64 {
	best := 0.0
	for begin := time.Now(); best == 0 || time.Since(begin) < while; {
		start := time.Now()
		done := work()
		best = max(best, float64(done)/max(time.Since(start).Seconds(), 1e-9))
	}
	return best
}
