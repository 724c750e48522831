package pool

import (
	"runtime"
	"time"

	"github.com/tenon/tenon/internal/pool/clock"
)

// With more runs than cores, Go would give each 10 ms at a time, and every other goroutine
// of the process would wait behind all of them. So runs then get shorter time slices.
const (
	sliceLength = time.Millisecond
	// After so many slices a run gets twice as long: a long run has more to fetch back into the cache.
	shortSlices = 4
	// rest is the shortest gap between two runs in which their goroutine may have let others work.
	rest = 50 * time.Microsecond
)

var epoch = clock.Now()

// timeSlice is how long a team has worked without making way.
type timeSlice struct {
	spent, seen time.Duration
	taken       int // in this run
	starting    bool
}

// Start says that the team's goroutine comes from other work.
func (t *Team) Start() {
	t.timeSlice.starting, t.timeSlice.taken = true, 0
	if running.Load() > processors.Load() {
		t.timeSlice.share()
	}
}

// Proceed is called by the team's own goroutine between pieces of work. It makes
// way for other goroutines if its time slice is over, and reports false once Done is closed.
func (t *Team) Proceed() bool {
	if running.Load() > processors.Load() {
		t.timeSlice.share()
	}
	return !t.Cancelled()
}

func (t *timeSlice) share() {
	now := clock.Since(epoch)
	t.spent += now - t.seen
	if t.starting && now-t.seen > rest {
		t.spent = 0
	}
	length := sliceLength
	if t.taken >= shortSlices {
		length *= 2
	}
	if t.spent > length {
		refreshUsable()
		runtime.Gosched()
		now, t.spent, t.taken = clock.Since(epoch), 0, t.taken+1
	}
	t.seen, t.starting = now, false
}
