// Package pool is the one set of worker goroutines that all runs in a process share.
//
// The caller of a loop works too. Workers spin briefly, because the next step
// of a run comes sooner than a parked thread can wake, and then park.
package pool

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/pool/clock"
)

const (
	// spinInRun outlasts the serial steps between two parallel ones.
	spinInRun = 2 * time.Millisecond
	// spinIdle bridges the gap between runs that follow each other at once.
	spinIdle = 200 * time.Microsecond
	// spinAlone is how long a worker spins before it offers its CPU to others, and the gap between two offers to goroutines.
	spinAlone = 20 * time.Microsecond
	// spinChecks polls take a few microseconds, after which the clock is read.
	spinChecks = 128
	cacheLine  = 64
)

// ScratchSize is the bytes of each worker's own memory: see [Team.Scratch].
const ScratchSize = 4 << 20

var (
	workers atomic.Pointer[[]*worker]
	hiring  sync.Mutex
	// running counts the teams between Begin and End.
	running atomic.Int32
	// working stands in a mailbox while its worker is in a loop.
	working = new(seat)
	// offered is when a spinning worker last made way for other goroutines.
	offered atomic.Int64
)

type worker struct {
	mailbox atomic.Pointer[seat]
	parked  atomic.Bool
	wake    chan struct{}
	scratch []byte
	ahead   fetcher
	_       [2 * cacheLine]byte
}

// hire returns all workers, of which there are at least count.
func hire(count int) []*worker {
	if all := workers.Load(); all != nil && len(*all) >= count {
		return *all
	}
	hiring.Lock()
	defer hiring.Unlock()
	var all []*worker
	if old := workers.Load(); old != nil {
		all = append(all, *old...)
	}
	hired := len(all)
	for len(all) < count {
		all = append(all, &worker{wake: make(chan struct{}, 1), scratch: newScratch()})
	}
	workers.Store(&all)
	for _, w := range all[hired:] {
		go w.serve()
	}
	return all
}

// offer gives the worker a seat, unless it is taken.
func (w *worker) offer(s *seat) bool {
	if w.mailbox.Load() != nil || !w.mailbox.CompareAndSwap(nil, s) {
		return false
	}
	if w.parked.Load() && w.parked.CompareAndSwap(true, false) {
		w.wake <- struct{}{}
	}
	return true
}

func (w *worker) serve() {
	for {
		s := w.await()
		if !w.mailbox.CompareAndSwap(s, working) {
			continue // the caller finished alone and took the seat back
		}
		team := s.team
		s.scratch = w.scratch
		team.workGuarded(s.index)
		s.scratch = nil
		w.ahead.aim(&team.Ahead, s.index, len(team.seats))
		w.mailbox.Store(nil)
		team.helping.Add(-1)
	}
}

func (w *worker) await() *seat {
	var since time.Duration
	for {
		for range spinChecks {
			if s := w.mailbox.Load(); s != nil {
				return s
			}
			if !w.ahead.step() {
				pause()
			}
		}
		now := clock.Since(epoch)
		if since == 0 {
			since = now
		}
		switch spun := now - since; {
		case spun < spinAlone:
		case spun < spinIdle || spun < spinInRun && running.Load() == 1:
			makeWay(now)
		default:
			w.park()
			since = 0
		}
	}
}

// makeWay lets threads and goroutines run that wait for a spinning worker's place. Gosched takes the
// scheduler's one lock, so the workers take turns at it: it is called no more often however many they are.
func makeWay(now time.Duration) {
	yieldCPU()
	// While runs leave some of Go's processors free, Gosched would only wake one, and move the worker there.
	if min(int32(len(*workers.Load())), usable.Load()-1)+running.Load() < processors.Load()-1 {
		return
	}
	if last := offered.Load(); now-time.Duration(last) > spinAlone && offered.CompareAndSwap(last, int64(now)) {
		runtime.Gosched()
	}
}

func (w *worker) park() {
	w.parked.Store(true)
	if w.mailbox.Load() == nil || !w.parked.CompareAndSwap(true, false) {
		<-w.wake
	}
}
