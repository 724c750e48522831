package simd

import (
	"math"
	"runtime"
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

// Probe is a buffer for measuring how fast memory is read.
type Probe struct {
	data []float32
	Free func()
}

// probePiece elements are read in one call.
const probePiece = 1 << 17

// NewProbe returns one of so many bytes, which should be well beyond the last cache to measure main memory.
func NewProbe(bytes int) Probe {
	data, free := onHugePages(max(bytes/4, probePiece))
	AddScalar(data, data, 1) // pages that were never written all share one frame
	return Probe{data, free}
}

// Read reads it all in so many streams side by side, each fetched so many bytes ahead, and returns its size.
func (p Probe) Read(strands, ahead int) (bytes int) {
	for rest := p.data; len(rest) >= probePiece; rest = rest[probePiece:] {
		readStrands(rest, strands, probePiece/strands, ahead)
		bytes += 4 * probePiece
	}
	return bytes
}

// readStrandsGo reads every cache line of so many runs, side by side. The assembly prefetches so many bytes ahead.
func readStrandsGo(x []float32, strands, length, _ int) {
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
