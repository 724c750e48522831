package serve

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/serve/internal/wire"
)

// sequenceKey has the model and version as the path gave them, so that a sequence outlasts a change of the greatest version.
type sequenceKey struct {
	model, version string
	id             any
}

// sequence is a state, on the model that it began on.
type sequence struct {
	key      sequenceKey
	endpoint *endpoint
	instance *instance

	lock  chan struct{} // held by one request at a time, in the order of their coming
	state *tenon.State
	ended bool

	users int // these two belong to the table
	idle  *time.Timer
}

// sequences is the table of those that are live.
type sequences struct {
	mutex  sync.Mutex
	live   map[sequenceKey]*sequence
	counts map[string]int // by model
}

func notStarted(key sequenceKey) error {
	return refuse(http.StatusBadRequest, "sequence %.200s of model %q is not live: it was never started, has ended, or was idle too long; "+
		"its first request needs sequence_start", fmt.Sprint(key.id), key.model)
}

// start returns a new sequence, locked. It takes the place of one with the same key, as in Triton.
func (t *sequences) start(key sequenceKey, e *endpoint) (*sequence, error) {
	q := &sequence{key: key, endpoint: e, lock: make(chan struct{}, 1), users: 1}
	q.lock <- struct{}{}
	err := e.use(func(in *instance) error {
		q.instance, q.state = in, in.model.NewState()
		return nil
	})
	if err != nil {
		return nil, err
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if old := t.live[key]; old != nil {
		t.remove(old)
	}
	if t.counts[key.model] >= e.MaxSequences {
		_ = q.state.Close() // it has not run
		return nil, refuse(http.StatusServiceUnavailable, "model %q is at its limit of %d live sequences", key.model, e.MaxSequences)
	}
	t.live[key] = q
	t.counts[key.model]++
	e.users.Add(1)
	e.server.metrics.sequences.Add(e.labels, 1)
	return q, nil
}

// resume returns a live sequence, locked, once its earlier requests are answered.
func (t *sequences) resume(ctx context.Context, key sequenceKey) (*sequence, error) {
	t.mutex.Lock()
	q := t.live[key]
	if q != nil {
		q.users++
		q.stopIdling()
	}
	t.mutex.Unlock()
	if q == nil {
		return nil, notStarted(key)
	}
	select {
	case q.lock <- struct{}{}:
	case <-ctx.Done():
		t.leave(q, false)
		return nil, ctx.Err()
	}
	if q.ended {
		t.unlock(q, true)
		return nil, notStarted(key)
	}
	return q, nil
}

// unlock ends a request, and perhaps its sequence.
func (t *sequences) unlock(q *sequence, end bool) {
	q.ended = end
	t.leave(q, end)
	<-q.lock
}

func (t *sequences) leave(q *sequence, end bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	q.users--
	switch {
	case end || t.live[q.key] != q:
		t.remove(q)
	case q.users == 0:
		var timer *time.Timer
		timer = time.AfterFunc(q.instance.idle, func() {
			t.mutex.Lock()
			defer t.mutex.Unlock()
			if q.idle == timer {
				t.remove(q)
			}
		})
		q.idle = timer
	}
}

func (q *sequence) stopIdling() {
	if q.idle != nil {
		q.idle.Stop()
		q.idle = nil
	}
}

// remove takes a sequence out of the table, and frees it unless it has requests in hand. The caller holds the mutex.
func (t *sequences) remove(q *sequence) {
	e := q.endpoint
	if t.live[q.key] == q {
		delete(t.live, q.key)
		t.counts[q.key.model]--
		e.server.metrics.sequences.Add(e.labels, -1)
	}
	q.stopIdling()
	if q.users == 0 {
		if err := q.state.Close(); err != nil {
			e.log.Error("closing failed", "error", err)
		}
		e.users.Done()
	}
}

// find returns an endpoint, with one more user, that sequences keep open under this path.
func (t *sequences) find(model, version string) *endpoint {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.counts[model] == 0 {
		return nil
	}
	for key, q := range t.live {
		if key.model == model && key.version == version {
			q.endpoint.users.Add(1)
			return q.endpoint
		}
	}
	return nil
}

// has reports whether a sequence is live.
func (t *sequences) has(key sequenceKey) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.live[key] != nil
}

func (t *sequences) close() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, q := range t.live {
		t.remove(q)
	}
}

// run advances the state, which a failure leaves as it was.
func (q *sequence) run(ctx context.Context, in tenon.Values, place wire.Sequence) (tenon.Values, error) {
	if err := q.instance.config.Supply(in, place); err != nil {
		return nil, refusal{http.StatusBadRequest, err}
	}
	e := q.endpoint
	wait := e.beginWait(ctx)
	permit, err := e.runs.Enter(ctx, 1)
	wait.end(err)
	if err != nil {
		return nil, err
	}
	e.server.metrics.batchSize.Add(e.labels, 1)
	ctx, run := e.beginRun(ctx, 1)
	out, err := e.timed(q.instance, q.state.Run)(ctx, in)
	run.end(err)
	permit.Done(costOf(err))
	if err != nil {
		return nil, err
	}
	var fed tenon.Values
	for _, port := range q.instance.given {
		if input, isState := q.instance.feedback[port.Name]; isState {
			if fed == nil {
				fed = q.state.Values()
			}
			out[port.Name] = fed[input]
		}
	}
	return out, nil
}
