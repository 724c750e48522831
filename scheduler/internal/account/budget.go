package account

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/limits"
)

// Budget bounds the host memory of several plans together.
//
// No run waits while it holds memory, so runs cannot deadlock: one that finds no room
// ends with a [Shortfall], gives back its runner, waits, and starts again.
type Budget struct {
	Limit int64 // 0 is nine tenths of memory

	awaited  atomic.Bool // the queue is not empty
	mutex    sync.Mutex
	held     limits.Usage
	accounts []*Account
	queue    []*waiter
}

// Shortfall ends a run that needs at least so many bytes, and would like more.
type Shortfall struct{ Least, Wish int64 }

func (*Shortfall) Error() string { return "the budget has no room" }

// waiter is a run in the queue. Its other fields are set before done is closed.
type waiter struct {
	Shortfall
	done    chan struct{}
	granted int64
	err     error
}

// Usage returns what the budget's plans hold.
func (b *Budget) Usage() limits.Usage {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.held
}

func (b *Budget) limit() int64 { return cmp.Or(b.Limit, memory.Available()/10*9) }

// free returns the bytes that nobody holds. The caller has the mutex.
func (b *Budget) free() int64 { return b.limit() - b.held.Weights - b.held.States - b.held.Arenas }

// check refuses bytes that would not fit even if no run held any. The caller has the mutex.
func (b *Budget) check(what string, bytes int64) error {
	return limits.Check("Budget", what, b.held.Weights+b.held.States+bytes, b.limit())
}

const (
	withWeights = "the bytes of all weights and states"
	withRun     = "the bytes of a run, with all weights and states,"
)

// CheckWeights refuses the weights of a plan that is being compiled. A nil budget refuses nothing.
func (b *Budget) CheckWeights(bytes int64) error {
	if b == nil {
		return nil
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.check(withWeights, bytes)
}

// join adds a plan's account, with its weights.
func (b *Budget) join(a *Account, weights int64) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if err := b.check(withWeights, weights); err != nil {
		return err
	}
	b.accounts = append(b.accounts, a)
	b.held.Weights += weights
	b.grant()
	return nil
}

func (b *Budget) leave(a *Account) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.accounts = slices.DeleteFunc(b.accounts, func(other *Account) bool { return other == a })
}

// add counts bytes that are held or given back already, whether they fit or not.
func (b *Budget) add(change limits.Usage) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.held = Sum(b.held, change)
	b.grant()
}

// take gives a runner that has some bytes more, if that needs no waiting. One that has none does not pass the queue.
func (b *Budget) take(has, more int64) (taken bool) {
	b.reclaimUntil(func() bool {
		if has == 0 && len(b.queue) > 0 || b.check(withRun, has+more) != nil {
			return true
		}
		taken = more <= b.free()
		if taken {
			b.held.Arenas += more
		}
		return taken
	})
	return taken
}

// makeRoom frees idle runners while more is held than fits.
func (b *Budget) makeRoom() { b.reclaimUntil(func() bool { return b.free() >= 0 }) }

// reclaimUntil frees the idle runners of one plan after another, until enough, which is called with the mutex, is true.
func (b *Budget) reclaimUntil(enough func() bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if enough() {
		return
	}
	for _, a := range slices.Clone(b.accounts) {
		b.mutex.Unlock()
		a.freeIdle()
		b.mutex.Lock()
		if enough() {
			return
		}
	}
}

// await returns the bytes that a run may start again with, once all that came before it have theirs.
func (b *Budget) await(ctx context.Context, need Shortfall) (granted int64, err error) {
	w := &waiter{Shortfall: need, done: make(chan struct{})}
	if err := b.enqueue(w); err != nil {
		return 0, err
	}
	b.reclaimUntil(func() bool { return w.granted > 0 || w.err != nil })
	select {
	case <-w.done:
		return w.granted, w.err
	case <-ctx.Done():
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.queue = slices.DeleteFunc(b.queue, func(other *waiter) bool { return other == w })
	b.held.Arenas -= w.granted
	b.grant()
	return 0, ctx.Err()
}

func (b *Budget) enqueue(w *waiter) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if err := b.check(withRun, w.Least); err != nil {
		return err
	}
	b.queue = append(b.queue, w)
	b.grant()
	return nil
}

// grant serves the queue in order, for as long as there is room. The caller has the mutex.
func (b *Budget) grant() {
	for len(b.queue) > 0 {
		w := b.queue[0]
		w.err = b.check(withRun, w.Least)
		if w.err == nil {
			bytes := min(w.Wish, b.free()+b.held.Arenas)
			if bytes > b.free() {
				break
			}
			w.granted = bytes
			b.held.Arenas += bytes
		}
		close(w.done)
		b.queue = b.queue[1:]
	}
	b.awaited.Store(len(b.queue) > 0)
}
