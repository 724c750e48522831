package scheduler

import (
	"unsafe"

	"github.com/tenon/tenon/internal/pool"
)

// cachedWeights is about the most bytes of weights that a run can read and still find its own steps in a cache.
const cachedWeights = 8 << 20

func (p *program) packedBytes() (total int) {
	for _, s := range p.steps {
		total += s.weights.Bytes
	}
	return total
}

// prefetchTasks asks for what two coming tasks point to, one level deeper for the nearer, since each pointer would be a miss.
func prefetchTasks(next, after *task) {
	pool.Prefetch(after.step)
	pool.Prefetch(unsafe.SliceData(next.in))
	pool.Prefetch(unsafe.SliceData(next.out))
	if next.ready != nil && after.ready != nil {
		pool.Prefetch(after.ready)
		pool.Prefetch(*(**byte)(unsafe.Pointer(&next.ready.run))) // its closure
	}
}
