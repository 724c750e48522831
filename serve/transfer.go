package serve

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

// A client that is sending or receiving holds memory, and holds up an exit, so it must keep moving.
const (
	leastStall    = 15 * time.Second // for which nothing may move; a quarter of the timeout if that is more
	stoppingStall = 2 * time.Second  // the same once the server is stopping
	stoppingGrace = 5 * time.Second  // for all that is left of a body then
)

// transfer keeps the deadline of a connection while a body goes one way.
type transfer struct {
	mutex   sync.Mutex
	set     func(time.Time) error // nil once it has finished
	end     time.Time
	stall   time.Duration
	hurried bool
	unwatch []func() bool
}

func (s *Server) longestStall() time.Duration { return max(leastStall, s.config.Timeout/4) }

func (s *Server) newTransfer(r *http.Request, set func(time.Time) error) *transfer {
	t := &transfer{set: set, end: time.Now().Add(s.config.Timeout), stall: s.longestStall()}
	t.unwatch = append(t.unwatch, context.AfterFunc(s.closing, t.hurry))
	if l := listenerOf(r); l != nil {
		t.unwatch = append(t.unwatch, context.AfterFunc(l.stopping, t.hurry))
	}
	return t
}

// renew is called before each read or write.
func (t *transfer) renew() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.set != nil {
		_ = t.set(time.Now().Add(min(t.stall, time.Until(t.end)))) // not every writer has deadlines
	}
}

func (t *transfer) hurry() {
	t.mutex.Lock()
	t.hurried, t.stall = true, stoppingStall
	t.end = time.Now().Add(min(stoppingGrace, time.Until(t.end)))
	t.mutex.Unlock()
	t.renew()
}

// finish leaves the deadline as it is, and reports whether the server's stopping brought it forward.
func (t *transfer) finish() (hurried bool) {
	for _, unwatch := range t.unwatch {
		unwatch()
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.set = nil
	return t.hurried
}

type renewingReader struct {
	io.ReadCloser
	*transfer
}

func (r renewingReader) Read(p []byte) (int, error) {
	r.renew()
	return r.ReadCloser.Read(p)
}

// lazyDeadline gives a deadline to an HTTP/2 stream only once it has passed, since each that is given costs a switch of goroutines.
type lazyDeadline struct {
	apply func(time.Time) error

	mutex  sync.Mutex
	timer  *time.Timer
	closed bool
}

func (d *lazyDeadline) set(deadline time.Time) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.timer == nil {
		d.timer = time.AfterFunc(time.Until(deadline), d.expire)
	} else {
		d.timer.Reset(time.Until(deadline))
	}
	return nil
}

func (d *lazyDeadline) expire() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if !d.closed {
		_ = d.apply(time.Unix(1, 0)) // not every writer has deadlines
	}
}

func (d *lazyDeadline) clear() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.timer != nil {
		d.timer.Stop()
	}
}

// close comes before the handler returns, after which its stream must not be touched.
func (d *lazyDeadline) close() {
	d.clear()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.closed = true
}
