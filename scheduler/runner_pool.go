package scheduler

import (
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"
)

const (
	// trimPeriod is how often runners are reviewed. Memory that no run needs goes back within two periods.
	trimPeriod = 10 * time.Second
	// smallRunner is the most bytes that are worth no timer, nor the allocations of starting again.
	smallRunner = 256 << 10
)

// runnerPool keeps the runners between runs. The last to come back is the first to be used, so spare ones stay unused.
type runnerPool struct {
	mutex  sync.Mutex
	idle   []*runner
	busy   int
	period uint64 // counts the reviews
	timed  bool   // another is coming
}

// demand is the most bytes that a runner's runs have needed, since its last review and ever. It keeps the latter.
type demand struct{ recent, peak int64 }

func (d *demand) note(bytes int64) {
	d.recent = max(d.recent, bytes)
	d.peak = max(d.peak, bytes)
}

func (d *demand) wasteful() bool { return d.peak > smallRunner && d.recent < d.peak/4*3 }

func (r *runner) large() bool {
	l := r.usage.runAccount
	return max(l.host.peak, l.device.peak) > smallRunner
}

// review reports whether the runner keeps much more than it has needed lately, and starts a new period.
func (r *runner) review(period uint64) (wasteful bool) {
	l := r.usage.runAccount
	wasteful = l.host.wasteful() || l.device.wasteful()
	l.host.recent, l.device.recent, r.period = 0, 0, period
	return wasteful
}

func (pool *runnerPool) freeIdle() {
	pool.mutex.Lock()
	defer pool.mutex.Unlock()
	for _, r := range pool.idle {
		r.free()
	}
	pool.idle = nil
}

// borrow returns a runner, which takes over the bytes that the budget has granted.
func (p *program) borrow(granted *int64) (r *runner) {
	pool := &p.runners
	pool.mutex.Lock()
	pool.busy++
	period := pool.period
	if last := len(pool.idle) - 1; last >= 0 {
		r, pool.idle[last] = pool.idle[last], nil
		pool.idle = pool.idle[:last]
	}
	pool.mutex.Unlock()
	if r == nil {
		r = p.newRunner(0)
		r.period = period
	}
	r.usage.runAccount.charged += *granted
	*granted = 0
	return r
}

func (p *program) giveBack(r *runner) {
	if l := r.usage.runAccount; l.charged > l.host.peak {
		l.refund(l.host.peak)
	}
	if !p.keep(r) {
		r.free()
	}
}

// keep makes r idle, unless its memory is to go back.
func (p *program) keep(r *runner) bool {
	pool := &p.runners
	pool.mutex.Lock()
	defer pool.mutex.Unlock()
	pool.busy--
	spare := len(pool.idle) >= runtime.NumCPU()
	// A run starts to wait before it frees the idle runners, so under the mutex none is missed.
	if r.spoiled || p.account.IsAwaited() || spare && p.devices != nil || r.period != pool.period && r.review(pool.period) {
		return false
	}
	pool.idle = append(pool.idle, r)
	if !pool.timed && (spare || r.large()) {
		pool.timed = true
		trimLater(weak.Make(p))
	}
	return true
}

// trimLater does not keep a plan that has been dropped.
func trimLater(plan weak.Pointer[program]) {
	time.AfterFunc(trimPeriod, func() {
		if p := plan.Value(); p != nil && p.runners.trim() {
			trimLater(plan)
		}
	})
}

// trim frees the idle runners that are wasteful or spare, and reports whether it should be called again.
func (pool *runnerPool) trim() bool {
	pool.mutex.Lock()
	defer pool.mutex.Unlock()
	pool.period++
	spare := len(pool.idle) - runtime.NumCPU()
	pool.idle = slices.DeleteFunc(pool.idle, func(r *runner) bool {
		spare--
		if r.review(pool.period) || spare >= 0 && !r.large() {
			r.free()
			return true
		}
		return false
	})
	pool.timed = pool.busy > 0 || slices.ContainsFunc(pool.idle, (*runner).large)
	return pool.timed
}
