package serve

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/batch"
	"github.com/tenon/tenon/serve/internal/metrics"
)

// endpoint serves one version of a model.
type endpoint struct {
	Model
	server *Server
	log    *slog.Logger
	labels metrics.Labels

	holder tenon.Holder
	ports  atomic.Pointer[ports] // of the newest model, which the holder is about to lend if it does not yet
	source source

	places, runs chan struct{} // semaphores

	mutex   sync.Mutex
	filling map[string]*group // by batch.Kind
}

func (s *Server) newEndpoint(m Model) *endpoint {
	e := &endpoint{
		Model: m, server: s,
		log:     s.config.Logger.With("model", m.Name, "version", m.Version),
		labels:  metrics.Labels("").With("model", m.Name).With("version", m.Version),
		places:  make(chan struct{}, m.MaxQueue),
		runs:    make(chan struct{}, m.Concurrency),
		filling: map[string]*group{},
	}
	s.metrics.start(e.labels)
	return e
}

// ticket is a request that waits for its run.
type ticket struct {
	ctx    context.Context
	in     tenon.Values
	queued time.Time
	done   chan outcome
}

// outcome is a result, with the ports of the model that gave it.
type outcome struct {
	batch.Result
	ports *ports
}

// group is the requests of one run. Its context ends when they have all left.
type group struct {
	tickets       []ticket
	rows, present int
	full          chan struct{}
	ctx           context.Context
	cancel        context.CancelFunc
}

// schedule runs a request when its turn comes, with others if it may.
func (e *endpoint) schedule(ctx context.Context, in tenon.Values) (outcome, error) {
	t := ticket{ctx, in, time.Now(), make(chan outcome, 1)}
	if e.ports.Load().batchable {
		if key, rows := batch.Kind(in); rows > 0 && rows < e.MaxBatch {
			defer e.leave(key, e.join(key, rows, t))
			select {
			case out := <-t.done:
				return out, out.Err
			case <-ctx.Done():
				return outcome{}, ctx.Err()
			}
		}
	}
	select {
	case e.runs <- struct{}{}:
		defer func() { <-e.runs }()
	case <-ctx.Done():
		return outcome{}, ctx.Err()
	}
	e.run(ctx, []ticket{t})
	out := <-t.done
	return out, out.Err
}

func (e *endpoint) join(key string, rows int, t ticket) *group {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	g := e.filling[key]
	if g != nil && g.rows+rows > e.MaxBatch {
		e.seal(key, g)
		g = nil
	}
	if g == nil {
		g = &group{full: make(chan struct{})}
		g.ctx, g.cancel = context.WithCancel(context.Background())
		e.filling[key] = g
		e.server.work.Go(func() { e.dispatch(key, g) })
	}
	g.tickets, g.rows, g.present = append(g.tickets, t), g.rows+rows, g.present+1
	if g.rows == e.MaxBatch {
		e.seal(key, g)
	}
	return g
}

func (e *endpoint) leave(key string, g *group) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if g.present--; g.present == 0 {
		e.seal(key, g)
		g.cancel()
	}
}

// seal lets no more requests join g. The caller holds the mutex.
func (e *endpoint) seal(key string, g *group) {
	if e.filling[key] == g {
		delete(e.filling, key)
		close(g.full)
	}
}

// dispatch lets a group fill for the delay, and then until a run is free.
func (e *endpoint) dispatch(key string, g *group) {
	select {
	case <-g.full:
	case <-e.server.closed:
	case <-time.After(e.BatchDelay):
	}
	select {
	case e.runs <- struct{}{}:
		defer func() { <-e.runs }()
	case <-g.ctx.Done():
		return
	}
	e.mutex.Lock()
	e.seal(key, g)
	e.mutex.Unlock()
	var waiting []ticket
	for _, t := range g.tickets {
		if t.ctx.Err() == nil {
			waiting = append(waiting, t)
		}
	}
	e.run(g.ctx, waiting)
}

// run gives each ticket its outcome.
func (e *endpoint) run(ctx context.Context, tickets []ticket) {
	meters, requests := e.server.metrics, make([]tenon.Values, len(tickets))
	for i, t := range tickets {
		requests[i] = t.in
		meters.queueTime.Add(e.labels, time.Since(t.queued).Seconds())
	}
	// The holder is closed only after the last run.
	_ = e.holder.Use(func(m *tenon.Model) error {
		p := e.source.portsOf(m)
		timed := func(ctx context.Context, in tenon.Values) (tenon.Values, error) {
			defer func(start time.Time) { meters.runTime.Add(e.labels, time.Since(start).Seconds()) }(time.Now())
			return m.Run(ctx, in)
		}
		size := 1 // if they were gathered for a model that has since been replaced
		if p.batchable {
			size = max(1, len(tickets))
		}
		for start := 0; start < len(tickets); start += size {
			meters.batchSize.Add(e.labels, float64(size))
			for i, result := range batch.Run(ctx, timed, requests[start:start+size]) {
				tickets[start+i].done <- outcome{result, p}
			}
		}
		return nil
	})
}
