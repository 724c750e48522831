package simd

import (
	"math"
	"runtime"
	"slices"
	"time"
)

// PeakFLOPS measures how many float32 operations a second one core can do at
// the level in use, counting a multiply-add as two. It takes about 20 ms.
func PeakFLOPS() float64 {
	best := 0.0 // the round least disturbed by the rest of the machine
	for begin := time.Now(); best == 0 || time.Since(begin) < 20*time.Millisecond; {
		best = max(best, rate(func() int { return spinFMA(8192) + spinFMA(8192) + spinFMA(8192) }))
	}
	return best
}

// spinFMAGo does nothing but independent multiply-adds, and returns how many operations that was.
func spinFMAGo(rounds int) int {
	var a, b, c, d, e, f, g, h float32
	for i := range rounds {
		x := float32(i)
		a, b, c, d, e, f, g, h = a*0.5+x, b*0.25+x, c*0.75+x, d*0.125+x, e*0.375+x, f*0.625+x, g*0.875+x, h*0.0625+x
	}
	runtime.KeepAlive(a + b + c + d + e + f + g + h)
	return 16 * rounds
}

// Bandwidth measures how many bytes a second one core reads from a buffer of the
// given size, which should be well beyond the last cache to measure main memory.
func Bandwidth(bytes int) float64 {
	// Several streams at once get more from memory than one does.
	const strands, length = 16, 1 << 13
	buffer := Aligned[float32](max(bytes/4, strands*length))
	AddScalar(buffer, buffer, 1) // pages that were never written all share one frame
	var rates []float64
	pieces, read := len(buffer)/(strands*length), 0
	for begin := time.Now(); read < pieces || time.Since(begin) < 50*time.Millisecond; {
		rates = append(rates, rate(func() int {
			readStrands(buffer[read%pieces*strands*length:], strands, length)
			read++
			return 4 * strands * length
		}))
	}
	// The fastest pieces came from a cache, and the slowest were interrupted.
	slices.Sort(rates)
	return rates[len(rates)/2]
}

// readStrandsGo reads every cache line of so many runs, side by side.
func readStrandsGo(x []float32, strands, length int) {
	var all uint32
	for i := 0; i < length; i += CacheLine / 4 {
		for s := range strands {
			all |= math.Float32bits(x[s*length+i])
		}
	}
	runtime.KeepAlive(all)
}

// rate returns how much work, which returns how much it did, does in a second.
func rate(work func() int) float64 {
	start, done := time.Now(), 0
	for {
		done += work()
		if took := time.Since(start); took > 0 { // on Windows the clock moves only in ticks of milliseconds
			return float64(done) / took.Seconds()
		}
	}
}
