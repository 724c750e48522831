package pool

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tenon/tenon/internal/pool/clock"
)

type bodyFunc func(worker, lo, hi int)

func (f bodyFunc) Run(worker, lo, hi int) { f(worker, lo, hi) }

func TestLoopDoesEachItemOnceAndNoWorkerTwiceAtOnce(t *testing.T) {
	assume(t, 48, 48)
	var callers sync.WaitGroup
	for _, threads := range []int{1, 2, 3, 16, 48} {
		callers.Go(func() {
			team := &Team{Threads: threads}
			for _, size := range [][2]int{{0, 1}, {1, 0}, {2, 1}, {17, 4}, {1000, 7}, {3 * maxChunks, 1}} {
				done, busy := make([]int, size[0]), make([]atomic.Bool, threads)
				team.Loop(size[0], size[1], bodyFunc(func(worker, lo, hi int) {
					if busy[worker].Swap(true) {
						t.Errorf("worker %d is in two calls at once", worker)
					}
					for i := lo; i < hi; i++ {
						done[i]++
					}
					busy[worker].Store(false)
				}))
				for i, times := range done {
					if times != 1 {
						t.Errorf("%d threads, %v: item %d was done %d times", threads, size, i, times)
					}
				}
			}
		})
	}
	callers.Wait()
}

func TestLoopRaisesAWorkersPanicOnTheCaller(t *testing.T) {
	assume(t, 2, 2)
	team := &Team{Threads: 2}
	helped := make(chan struct{})
	defer func() {
		if got := recover(); got != "from a worker" {
			t.Errorf("recovered %v, want the worker's panic", got)
		}
	}()
	team.Loop(2, 1, bodyFunc(func(worker, _, _ int) {
		if worker == 0 {
			<-helped
			return
		}
		close(helped)
		panic("from a worker")
	}))
}

// Each loop ends only once all the threads of all the runs are in it at one time.
func TestNarrowRunsTogetherGetEveryCPUAndWorkersOwnScratch(t *testing.T) {
	const runs, threads = 20, 4
	assume(t, runs*threads, runs*threads)
	running.Add(runs)
	defer running.Add(-runs)
	var inside, callers sync.WaitGroup
	var memories sync.Map
	inside.Add(runs * threads)
	for range runs {
		callers.Go(func() {
			team := &Team{Threads: threads}
			team.Loop(threads, 1, bodyFunc(func(worker, _, _ int) {
				if worker > 0 {
					if _, taken := memories.LoadOrStore(&team.Scratch(worker)[ScratchSize-1], true); taken {
						t.Error("two workers have the same scratch")
					}
				}
				inside.Done()
				inside.Wait()
			}))
		})
	}
	callers.Wait()
}

func TestAWorkersScratchIsRefusedAfterItsLoop(t *testing.T) {
	assume(t, 2, 2)
	team := &Team{Threads: 2}
	team.Loop(2, 1, bodyFunc(func(_, _, _ int) {}))
	defer func() {
		if recover() == nil {
			t.Error("got memory that may be another run's by now")
		}
	}()
	team.Scratch(1)
}

func TestLoopEndsEarlyOnceCancelled(t *testing.T) {
	for _, threads := range []int{1, 2} {
		done := make(chan struct{})
		cancel := sync.OnceFunc(func() { close(done) })
		var calls atomic.Int32
		(&Team{Threads: threads, Done: done}).Loop(100, 1, bodyFunc(func(_, _, _ int) {
			calls.Add(1)
			cancel()
		}))
		if got := int(calls.Load()); got > threads {
			t.Errorf("%d threads made %d calls, want at most one each", threads, got)
		}
	}
}

func BenchmarkEmptyLoop(b *testing.B) {
	team, body := &Team{Threads: 2}, bodyFunc(func(_, _, _ int) {})
	for b.Loop() {
		team.Loop(8, 1, body)
	}
}

// counting adds up the items that it is given, and closes done at the first.
type counting struct {
	items int
	done  chan struct{}
}

func (c *counting) Run(_, lo, hi int) {
	c.items += hi - lo
	if lo == 0 {
		close(c.done)
	}
}

func TestAVastLoopStopsWithinAFewGrains(t *testing.T) {
	for grain, want := range map[int]int{10: 80, 1: 1} {
		c := &counting{done: make(chan struct{})}
		team := Team{Threads: 1, Done: c.done}
		team.Loop(1<<30, grain, c)
		if c.items != want {
			t.Errorf("with a grain of %d it did %d items, want %d", grain, c.items, want)
		}
	}
}

func TestACrowdedRunMakesWayWhenItsTimeSliceIsOver(t *testing.T) {
	defer refreshUsable()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	refreshUsable()
	for runs, want := range map[int32]int{1: 0, 2: 1} {
		running.Add(runs)
		team := Team{timeSlice: timeSlice{spent: 2 * sliceLength, seen: clock.Since(epoch)}}
		team.Proceed()
		if team.timeSlice.taken != want {
			t.Errorf("with %d runs on one core it made way %d times, want %d", runs, team.timeSlice.taken, want)
		}
		running.Add(-runs)
	}
}
