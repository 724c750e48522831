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

func (s *Server) newTransfer(r *http.Request, set func(time.Time) error) *transfer {
	t := &transfer{set: set, end: time.Now().Add(s.config.Timeout), stall: max(leastStall, s.config.Timeout/4)}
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
