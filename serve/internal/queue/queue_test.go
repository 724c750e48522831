package queue

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on a simulated clock.

// burst has requests that come together work for so long each, and returns when each was served or refused.
func burst(q *Queue, count int, work time.Duration) (served, refused []time.Duration) {
	var mutex sync.Mutex
	var callers sync.WaitGroup
	start := time.Now()
	for range count {
		callers.Go(func() {
			outcomes := &refused
			if permit, err := q.Enter(context.Background(), 1); err == nil {
				time.Sleep(work)
				permit.Done(1)
				outcomes = &served
			}
			mutex.Lock()
			defer mutex.Unlock()
			*outcomes = append(*outcomes, time.Since(start))
		})
	}
	callers.Wait()
	return served, refused
}

func TestWhoIsShed(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		name                string
		slots               int
		limit, learnt, work time.Duration
		served              int
		refusedAfter        time.Duration
	}{
		{"quick work makes a long line", 1, 0, 3 * ms, 3 * ms, 167, 0},
		{"slow work makes a short one", 2, 0, 150 * ms, 150 * ms, 8, 0},
		{"work of seconds lets one wait", 1, 0, 4 * time.Second, 4 * time.Second, 2, 0},
		{"a limit that is set holds for those too", 1, time.Second, 4 * time.Second, 4 * time.Second, 1, 0},
		{"a wait that was not foreseen is cut short", 1, 0, time.Microsecond, 300 * ms, 4, time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			q := New(c.slots, c.limit)
			burst(q, 1, c.learnt)
			served, refused := burst(q, 300, c.work)
			if len(served) != c.served || refused[len(refused)-1] != c.refusedAfter {
				t.Errorf("%s: %d were served and the last refused after %v, want %d and %v", c.name, len(served), refused[len(refused)-1], c.served, c.refusedAfter)
			}
			if q.Wait() != 0 || q.ahead != 0 {
				t.Errorf("%s: the queue is not empty", c.name)
			}
		})
	}
}

func TestResumedWorkGoesFirstAndLeaversFreeTheirPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, order := New(1, 0), make(chan string, 3)
		first, _ := q.Enter(t.Context(), 1)
		gone, leave := context.WithCancel(t.Context())
		wait := func(ctx context.Context, name string, take func(context.Context, int) (*Permit, error)) {
			go func() {
				permit, err := take(ctx, 1)
				if errors.Is(err, context.Canceled) {
					name += " left"
				}
				order <- name
				permit.Done(0)
			}()
			synctest.Wait()
		}
		wait(gone, "a", q.Enter)
		wait(t.Context(), "b", q.Enter)
		wait(t.Context(), "c", q.Resume)
		leave()
		synctest.Wait()
		first.Done(1)
		if got := <-order + ", " + <-order + ", " + <-order; got != "a left, c, b" {
			t.Errorf("got %s", got)
		}
	})
}
