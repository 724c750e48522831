package main

import (
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// side is one runtime's models, and what was measured while they ran.
type side struct {
	models                   []*served
	counted, wall, busy      time.Duration
	lateness, echoes, pauses []time.Duration
}

func busy() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // its arguments are valid
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// turn has every caller call without pause until the time is up, beside goroutines that have nothing to do with models.
func (s *side) turn(length time.Duration, mixed bool) error {
	callers := len(s.models[0].calls)
	latencies, failures := make([][][]time.Duration, callers), make([]error, callers+1)
	// The load stays on until each caller has ended the run that the end of the turn fell in, of which a share counts.
	type overrun struct {
		model int
		share float64
	}
	past := make([]overrun, callers)
	var unfinished atomic.Int64
	unfinished.Store(int64(callers))
	runtime.GC()
	var before, after debug.GCStats
	debug.ReadGCStats(&before)
	var group sync.WaitGroup
	start, wasBusy := time.Now(), busy()
	going := func() bool { return time.Since(start) < length }
	for caller := range callers {
		latencies[caller] = make([][]time.Duration, len(s.models))
		group.Go(func() {
			model := caller % len(s.models)
			// One reading ends a call and starts the next, so no wait falls between two.
			for began := time.Duration(0); unfinished.Load() > 0; {
				if failures[caller] = s.models[model].calls[caller](); failures[caller] != nil {
					unfinished.Store(0)
				}
				ended := time.Since(start)
				if began < length {
					latencies[caller][model] = append(latencies[caller][model], ended-began)
				}
				if began < length && ended >= length {
					past[caller] = overrun{model, float64(ended-length) / float64(ended-began)}
					unfinished.Add(-1)
				}
				if began = ended; mixed {
					model = (model + 1) % len(s.models)
				}
			}
		})
	}
	group.Go(func() { s.sleep(going) })
	group.Go(func() { failures[callers] = s.echo(going) })
	group.Go(func() {
		for ; going(); time.Sleep(100 * time.Millisecond) {
			runtime.GC()
		}
	})
	group.Wait()
	s.counted, s.wall, s.busy = s.counted+length, s.wall+time.Since(start), s.busy+busy()-wasBusy
	debug.ReadGCStats(&after)
	s.pauses = append(s.pauses, after.Pause[:min(int(after.NumGC-before.NumGC), len(after.Pause))]...)
	for caller, byModel := range latencies {
		s.models[past[caller].model].runs -= past[caller].share
		for i, m := range s.models {
			m.runs, m.latencies = m.runs+float64(len(byModel[i])), append(m.latencies, byModel[i]...)
		}
	}
	return errors.Join(failures...)
}

const nap = 5 * time.Millisecond

// sleep notes how late a timer wakes its goroutine.
func (s *side) sleep(going func() bool) {
	for going() {
		began := time.Now()
		time.Sleep(nap)
		s.lateness = append(s.lateness, time.Since(began)-nap)
	}
}

// echo notes how long a byte takes to wake a goroutine that waits on a pipe, as a handler waits on a socket.
func (s *side) echo(going func() bool) error {
	from, to, err := os.Pipe()
	if err != nil {
		return err
	}
	defer from.Close()
	defer to.Close()
	heard := make(chan time.Time)
	go func() {
		defer close(heard)
		for {
			if _, err := from.Read(make([]byte, 1)); err != nil {
				return
			}
			heard <- time.Now()
		}
	}()
	for going() {
		time.Sleep(nap)
		sent := time.Now()
		if _, err := to.Write([]byte{0}); err != nil {
			return err
		}
		s.echoes = append(s.echoes, (<-heard).Sub(sent))
	}
	return nil
}
