package cpu

import (
	"slices"
	"sync"
	"time"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// Limits is the most that this machine does in a second.
type Limits struct {
	Level string  // the instruction set in use
	FLOPS float64 // float32 multiplications and additions
	Bytes float64 // read from main memory; what lies in a cache comes faster
}

// MeasureLimits times some threads working at once, for a few tenths of a second.
func MeasureLimits(threads int) Limits {
	return Limits{
		Level: simd.Current().String(),
		FLOPS: sumOver(threads, func(int) float64 { return simd.PeakFLOPS() }),
		Bytes: measureMemory(threads),
	}
}

func measureMemory(threads int) float64 {
	const beyondCaches, leastEach = 256 << 20, 16 << 20
	probes := make([]simd.Probe, max(threads, 0))
	for i := range probes {
		probes[i] = simd.NewProbe(max(beyondCaches/threads, leastEach))
		defer probes[i].Free()
	}
	read := func(strands, ahead int) float64 {
		// One clock times all the threads, since one that reads while others do not gets their share too.
		rates := make([]float64, 7)
		for round := range rates {
			start := time.Now()
			bytes := sumOver(threads, func(i int) float64 { return float64(probes[i].Read(strands, ahead)) })
			rates[round] = bytes / max(time.Since(start), time.Microsecond).Seconds()
		}
		slices.Sort(rates)
		return rates[len(rates)/2]
	}
	// Some processors get the most from several streams at once, and others from one that is fetched ahead.
	return max(read(16, 0), read(1, 6<<10))
}

func sumOver(threads int, measure func(thread int) float64) (sum float64) {
	var group sync.WaitGroup
	var mutex sync.Mutex
	for thread := range threads {
		group.Go(func() {
			rate := measure(thread)
			mutex.Lock()
			defer mutex.Unlock()
			sum += rate
		})
	}
	group.Wait()
	return sum
}
