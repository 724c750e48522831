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

// tally is what one caller saw of one model.
type tally struct {
	runs      float64
	latencies []time.Duration
}

// turn has every caller call without pause, beside goroutines that have nothing to do with models. Only a
// window counts, which opens after a warm-up. The load stays on until the runs that it closed on have ended.
func (s *side) turn(length time.Duration, mixed bool) error {
	callers := len(s.models[0].calls)
	tallies, failures := make([][]tally, callers), make([]error, callers+1)
	var unfinished atomic.Int64
	unfinished.Store(int64(callers))
	var group sync.WaitGroup
	opens := time.Now().Add(length / 3)
	for caller := range callers {
		tallies[caller] = make([]tally, len(s.models))
		group.Go(func() {
			model := caller % len(s.models)
			// One reading ends a call and starts the next, so no wait falls between two.
			for began := -length / 3; unfinished.Load() > 0; {
				failures[caller] = s.models[model].calls[caller]()
				if failures[caller] != nil {
					unfinished.Store(0)
				}
				ended := time.Since(opens)
				if t, inside := &tallies[caller][model], min(ended, length)-max(began, 0); inside > 0 {
					t.runs, t.latencies = t.runs+float64(inside)/float64(ended-began), append(t.latencies, ended-began)
				}
				if began < length && ended >= length {
					unfinished.Add(-1)
				}
				began = ended
				if mixed {
					model = (model + 1) % len(s.models)
				}
			}
		})
	}
	time.Sleep(time.Until(opens))
	failures[callers] = s.watch(func() bool { return time.Since(opens) < length })
	group.Wait()
	s.counted += length
	for _, byModel := range tallies {
		for i, m := range s.models {
			m.runs, m.latencies = m.runs+byModel[i].runs, append(m.latencies, byModel[i].latencies...)
		}
	}
	return errors.Join(failures...)
}

// watch measures the rest of the process.
func (s *side) watch(going func() bool) error {
	var before, after debug.GCStats
	debug.ReadGCStats(&before)
	start, wasBusy := time.Now(), busy()
	var group sync.WaitGroup
	group.Go(func() { s.sleep(going) })
	group.Go(func() {
		for ; going(); time.Sleep(100 * time.Millisecond) {
			runtime.GC()
		}
	})
	err := s.echo(going)
	group.Wait()
	s.wall, s.busy = s.wall+time.Since(start), s.busy+busy()-wasBusy
	debug.ReadGCStats(&after)
	s.pauses = append(s.pauses, after.Pause[:min(int(after.NumGC-before.NumGC), len(after.Pause))]...)
	return err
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
