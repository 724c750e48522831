package serve

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/batch"
	"github.com/tenon/tenon/serve/internal/metrics"
	"github.com/tenon/tenon/serve/internal/queue"
)

// endpoint serves one version of a model.
type endpoint struct {
	Model
	server *Server
	log    *slog.Logger
	labels metrics.Labels

	holder    tenon.Holder
	newest    atomic.Pointer[instance] // which the holder is about to hand out if it does not yet
	instances sync.Map                 // by the *tenon.Model that the holder may hand out
	users     sync.WaitGroup           // requests and sequences

	inHand  atomic.Int64
	encodes atomic.Bool // whether the last response needed permits of the codec
	runs    *queue.Queue
	logLoss sync.Once

	largeTexts *queue.Queue // requests of texts that take several runs

	mutex   sync.Mutex
	filling map[string]*group // by batch.Kind
}

func (s *Server) newEndpoint(m Model) *endpoint {
	return &endpoint{
		Model: m, server: s,
		log:     s.config.Logger.With("model", m.Name, "version", m.Version),
		labels:  metrics.Labels("").With("model", m.Name).With("version", m.Version),
		runs:    queue.New(m.Concurrency, s.config.MaxWait),
		filling: map[string]*group{},

		largeTexts: queue.New(m.Concurrency, s.config.MaxWait),
	}
}

// swap sends new runs and sequences to next, and waits for the runs on the old model.
func (e *endpoint) swap(next *instance) error {
	e.instances.Store(next.model, next)
	old := e.newest.Swap(next)
	err := e.holder.Swap(next.model)
	if old != nil {
		e.instances.Delete(old.model)
	}
	if old != nil && old.generates() {
		old.text.generator.DropCaches() // they would keep the old model open
	}
	return err
}

// use calls f with the current instance, which stays open until f returns.
func (e *endpoint) use(f func(*instance)) error {
	return e.holder.Use(func(m *tenon.Model) error {
		in, _ := e.instances.Load(m)
		f(in.(*instance))
		return nil
	})
}

// ticket is a request that waits for its run.
type ticket struct {
	ctx    context.Context
	in     tenon.Values
	texts  *textWork // in place of in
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
	t := ticket{ctx: ctx, in: in, queued: time.Now(), done: make(chan outcome, 1)}
	if newest := e.newest.Load(); newest.maxBatch > 1 {
		if key, rows := batch.Kind(in); rows > 0 && rows < newest.maxBatch {
			defer e.leave(key, e.join(key, t, rows, newest.maxBatch, newest.batchDelay))
			select {
			case out := <-t.done:
				return out, out.Err
			case <-ctx.Done():
				return outcome{}, ctx.Err()
			}
		}
	}
	permit, err := e.runs.Enter(ctx, 1)
	if err != nil {
		return outcome{}, err
	}
	permit.Done(e.run(ctx, []ticket{t}))
	out := <-t.done
	return out, out.Err
}

func (e *endpoint) isFilling() bool {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return len(e.filling) > 0
}

func (e *endpoint) join(key string, t ticket, rows, maxRows int, delay time.Duration) *group {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	g := e.filling[key]
	if g != nil && g.rows+rows > maxRows {
		e.seal(key, g)
		g = nil
	}
	if g == nil {
		g = &group{full: make(chan struct{})}
		g.ctx, g.cancel = context.WithCancel(context.Background())
		e.filling[key] = g
		e.server.work.Go(func() { e.dispatch(key, g, delay) })
	}
	g.tickets, g.rows, g.present = append(g.tickets, t), g.rows+rows, g.present+1
	if g.rows >= maxRows {
		e.seal(key, g)
	}
	return g
}

func (e *endpoint) leave(key string, g *group) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	g.present--
	if g.present == 0 {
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
func (e *endpoint) dispatch(key string, g *group, delay time.Duration) {
	select {
	case <-g.full:
	case <-e.server.closing.Done():
	case <-time.After(delay):
	}
	permit, err := e.runs.Enter(g.ctx, 1)
	e.mutex.Lock()
	e.seal(key, g)
	e.mutex.Unlock()
	if err != nil {
		fail(g.tickets, err)
		return
	}
	var waiting []ticket
	for _, t := range g.tickets {
		if t.ctx.Err() == nil {
			waiting = append(waiting, t)
		}
	}
	permit.Done(e.run(g.ctx, waiting))
}

func fail(tickets []ticket, err error) {
	for _, t := range tickets {
		t.done <- outcome{Result: batch.Result{Err: err}}
	}
}

// costOf is 0 for work that failed, whose length says nothing of the next's.
func costOf(err error) int {
	if err != nil {
		return 0
	}
	return 1
}

// run gives each ticket its outcome, and returns the cost of the turn.
func (e *endpoint) run(ctx context.Context, tickets []ticket) (cost int) {
	meters, requests := e.server.metrics, make([]tenon.Values, len(tickets))
	for i, t := range tickets {
		requests[i] = t.in
		meters.queueTime.Add(e.labels, time.Since(t.queued).Seconds())
	}
	if len(tickets) > 0 && tickets[0].texts != nil {
		return e.runTextTickets(ctx, tickets)
	}
	err := e.use(func(in *instance) {
		size := 1 // if they were gathered for a model that has since been replaced
		if in.maxBatch > 1 {
			size = max(1, len(tickets))
		}
		for start := 0; start < len(tickets); start += size {
			meters.batchSize.Add(e.labels, float64(size))
			for i, result := range batch.Run(ctx, e.timed(in.model.Run), requests[start:start+size]) {
				cost = max(cost, costOf(result.Err))
				tickets[start+i].done <- outcome{result, in.ports}
			}
		}
	})
	if err != nil {
		fail(tickets, err)
	}
	return cost
}

func (e *endpoint) timed(run batch.RunFunc) batch.RunFunc {
	return func(ctx context.Context, in tenon.Values) (tenon.Values, error) {
		start := time.Now()
		out, err := run(ctx, in)
		e.ran(start, err)
		return out, err
	}
}

// ran records a run that has just ended.
func (e *endpoint) ran(start time.Time, err error) {
	e.server.metrics.runTime.Add(e.labels, time.Since(start).Seconds())
	if errors.Is(err, backend.ErrDeviceLost) {
		e.logLoss.Do(func() { e.log.Error("the device is lost; the server is not ready until it is restarted", "error", err) })
	}
}
