package cpu

import (
	"sync"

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
	const beyondCaches, leastEach = 256 << 20, 16 << 20
	each := max(beyondCaches/max(threads, 1), leastEach)
	return Limits{
		Level: simd.Current().String(),
		FLOPS: sumOver(threads, simd.PeakFLOPS),
		Bytes: sumOver(threads, func() float64 { return simd.Bandwidth(each) }),
	}
}

func sumOver(threads int, measure func() float64) (sum float64) {
	var group sync.WaitGroup
	var mutex sync.Mutex
	for range threads {
		group.Go(func() {
			rate := measure()
			mutex.Lock()
			defer mutex.Unlock()
			sum += rate
		})
	}
	group.Wait()
	return sum
}
