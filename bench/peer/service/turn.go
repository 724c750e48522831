package main

import (
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"
)

// side is one runtime's models, and what was measured while they ran.
type side struct {
	models                   []*served
	wall, busy               time.Duration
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
			for began := time.Duration(0); began < length && failures[caller] == nil; {
				failures[caller] = s.models[model].calls[caller]()
				ended := time.Since(start)
				latencies[caller][model], began = append(latencies[caller][model], ended-began), ended
				if mixed {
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
	s.wall, s.busy = s.wall+time.Since(start), s.busy+busy()-wasBusy
	debug.ReadGCStats(&after)
	s.pauses = append(s.pauses, after.Pause[:min(int(after.NumGC-before.NumGC), len(after.Pause))]...)
	for _, byModel := range latencies {
		for i, m := range s.models {
			m.runs, m.latencies = m.runs+len(byModel[i]), append(m.latencies, byModel[i]...)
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
