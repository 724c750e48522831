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
)

const (
	// spinInRun outlasts the serial steps between two parallel ones.
	spinInRun = 2 * time.Millisecond
	// spinIdle bridges the gap between runs that follow each other at once.
	spinIdle = 200 * time.Microsecond
	// spinChecks polls take a few microseconds, after which the clock is read.
	spinChecks = 4096
	cacheLine  = 64
)

var (
	workers atomic.Pointer[[]*worker]
	hiring  sync.Mutex
	// running counts the teams between Begin and End.
	running atomic.Int32
	// working stands in a mailbox while its worker is in a loop.
	working = new(seat)
)

type worker struct {
	mailbox atomic.Pointer[seat]
	parked  atomic.Bool
	wake    chan struct{}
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
	for len(all) < count {
		w := &worker{wake: make(chan struct{}, 1)}
		all = append(all, w)
		go w.serve()
	}
	workers.Store(&all)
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
		team.workGuarded(s.index)
		w.mailbox.Store(nil)
		team.helping.Add(-1)
	}
}

func (w *worker) await() *seat {
	var since time.Time
	for {
		for range spinChecks {
			if s := w.mailbox.Load(); s != nil {
				return s
			}
		}
		if since.IsZero() {
			since = time.Now()
			continue
		}
		spun, runs := time.Since(since), running.Load()
		if spun < spinIdle || spun < spinInRun && runs == 1 {
			if spun > spinIdle/4 {
				runtime.Gosched()
			}
			continue
		}
		w.parked.Store(true)
		if w.mailbox.Load() == nil || !w.parked.CompareAndSwap(true, false) {
			<-w.wake
		}
		since = time.Time{}
	}
}
