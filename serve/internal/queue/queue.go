// Package queue is a semaphore that learns how long its permits are held, and refuses those who would wait too long for one.
package queue

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"
)

// ErrOverloaded is the error of a request that is shed.
var ErrOverloaded = errors.New("the server is overloaded")

const (
	// DefaultWait leaves time for a run and the network within the second or two that clients commonly allow.
	DefaultWait = 500 * time.Millisecond
	// slowWork is a time of holding a permit that shows that clients allow more.
	slowWork = 2 * time.Second
	// longWork is a time of holding a permit beside which a switch of goroutines costs little.
	longWork = 100 * time.Microsecond
	// memory is the weight that the earlier permits keep in the mean when another ends.
	memory = 0.9
)

// Queue gives out permits, first come first served. The cost of work is in any unit, which is the same for all in one queue.
type Queue struct {
	slots   int
	maxWait time.Duration

	mutex                     sync.Mutex
	running, resumed, entered list.List // of *Permit
	ahead                     float64   // the cost of those that wait
	seconds, cost, permits    float64   // sums over past permits, which fade
}

// New returns a queue that has so many permits at a time. A maxWait of 0 is [DefaultWait], or one permit if permits are slow.
func New(slots int, maxWait time.Duration) *Queue { return &Queue{slots: slots, maxWait: maxWait} }

// Permit is the right to work, until [Permit.Done].
type Permit struct {
	queue   *Queue
	cost    float64
	place   *list.Element
	granted chan struct{}
	start   time.Time
	long    bool
}

// Wait returns how long a newcomer can expect to wait.
func (q *Queue) Wait() time.Duration {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.expected()
}

// Check returns an error if a newcomer, who must wait so long elsewhere too, would wait too long.
func (q *Queue) Check(elsewhere time.Duration) error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.check(elsewhere)
}

func (q *Queue) check(elsewhere time.Duration) error {
	if wait := q.expected() + elsewhere; wait > q.limit() {
		return fmt.Errorf("%w: the request would wait %v, past the limit of %v", ErrOverloaded, wait.Round(time.Millisecond), q.limit().Round(time.Millisecond))
	}
	return nil
}

func (q *Queue) limit() time.Duration {
	if q.maxWait > 0 {
		return q.maxWait
	}
	if q.permits > 0 && duration(q.seconds/q.permits) > slowWork {
		return duration(q.seconds / q.permits)
	}
	return DefaultWait
}

func duration(seconds float64) time.Duration { return time.Duration(min(seconds, 1e8) * 1e9) }

func (q *Queue) pace() float64 {
	if q.cost == 0 {
		return 0
	}
	return q.seconds / q.cost
}

func (q *Queue) expected() time.Duration {
	if q.running.Len() < q.slots {
		return 0
	}
	now, left := time.Now(), make([]float64, 0, q.slots)
	for e := q.running.Front(); e != nil; e = e.Next() {
		t := e.Value.(*Permit)
		// Work that is overdue is taken to need as long again.
		left = append(left, math.Abs(t.cost*q.pace()-now.Sub(t.start).Seconds()))
	}
	slices.Sort(left)
	// Those who wait take the slots in rounds, in the order in which they come free.
	waiting := q.resumed.Len() + q.entered.Len()
	rounds, mean := waiting/q.slots, q.ahead*q.pace()/float64(max(waiting, 1))
	return duration(left[waiting%q.slots] + float64(rounds)*mean)
}

// Enter waits for a permit. It refuses at once if the wait is expected to pass the limit, and later if it has passed twice the limit.
func (q *Queue) Enter(ctx context.Context, cost int) (*Permit, error) {
	q.mutex.Lock()
	if err := q.check(0); err != nil {
		q.mutex.Unlock()
		return nil, err
	}
	t, patience := q.join(&q.entered, cost), 2*q.limit()
	q.mutex.Unlock()
	return t.await(ctx, &q.entered, patience)
}

// Resume is [Queue.Enter] for work that is too far along to be refused. It goes before those who entered.
func (q *Queue) Resume(ctx context.Context, cost int) (*Permit, error) {
	return q.insist(ctx, &q.resumed, cost)
}

// Rejoin is [Queue.Resume] at the back of the line, for long work that must let others in between its parts.
func (q *Queue) Rejoin(ctx context.Context, cost int) (*Permit, error) {
	return q.insist(ctx, &q.entered, cost)
}

func (q *Queue) insist(ctx context.Context, line *list.List, cost int) (*Permit, error) {
	q.mutex.Lock()
	t := q.join(line, cost)
	q.mutex.Unlock()
	return t.await(ctx, line, math.MaxInt64)
}

func (t *Permit) await(ctx context.Context, line *list.List, patience time.Duration) (*Permit, error) {
	if t.granted == nil {
		return t.makeWay(), nil
	}
	select {
	case <-t.granted:
		return t.makeWay(), nil
	case <-ctx.Done():
		return nil, t.leave(line, ctx.Err())
	case <-time.After(patience):
		return nil, t.leave(line, fmt.Errorf("%w: the request has waited %v, twice the limit", ErrOverloaded, patience.Round(time.Millisecond)))
	}
}

// join returns a permit that has started, or one that has a channel to wait on.
func (q *Queue) join(line *list.List, cost int) *Permit {
	t := &Permit{queue: q, cost: float64(cost)}
	if q.running.Len() < q.slots {
		q.begin(t)
		return t
	}
	t.granted, t.place = make(chan struct{}), line.PushBack(t)
	q.ahead += t.cost
	return t
}

func (q *Queue) begin(t *Permit) {
	t.start, t.place = time.Now(), q.running.PushBack(t)
	t.long = duration(t.cost*q.pace()) > longWork
}

// makeWay lets other goroutines go before long work. Those of an HTTP/2 connection hand each frame to each other, and on
// busy cores would wait for a run each time. Its requests would then pile up in the socket, where they cannot be shed.
func (t *Permit) makeWay() *Permit {
	if t.long {
		runtime.Gosched()
	}
	return t
}

// leave gives up the place in the line, or the permit if it has just come, and returns why.
func (t *Permit) leave(line *list.List, why error) error {
	q := t.queue
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if t.start.IsZero() {
		line.Remove(t.place)
		q.ahead -= t.cost
	} else {
		q.pass(t)
	}
	return why
}

// Done returns a permit under which work of this cost was done. With 0, for work that failed or was cut short, nothing is learnt from it.
// A nil permit is that of work too small to queue for.
func (t *Permit) Done(cost int) {
	if t == nil {
		return
	}
	q := t.queue
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if cost > 0 {
		q.seconds = memory*q.seconds + time.Since(t.start).Seconds()
		q.cost = memory*q.cost + float64(cost)
		q.permits = memory*q.permits + 1
	}
	q.pass(t)
}

// pass hands a permit's slot to the next in line.
func (q *Queue) pass(t *Permit) {
	q.running.Remove(t.place)
	line := &q.resumed
	if line.Len() == 0 {
		line = &q.entered
	}
	if line.Len() > 0 {
		next := line.Remove(line.Front()).(*Permit)
		q.ahead -= next.cost
		q.begin(next)
		close(next.granted)
	}
}
