package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/batch"
	"github.com/tenon/tenon/serve/internal/metrics"
	"github.com/tenon/tenon/serve/internal/queue"
	"github.com/tenon/tenon/serve/internal/triton"
	"github.com/tenon/tenon/text/generate"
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
	tally   triton.Tally
	loss    atomic.Pointer[error] // of a device, as a run has met it
	tokens  *queue.Queue          // of the answers that a generator has begun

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
		tokens:  queue.New(generate.FullPass, s.config.MaxWait),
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
	return errors.Join(err, old.closeGenerator())
}

// close leaves open a model that the server was given so.
func (e *endpoint) close() error {
	if e.Opened != nil {
		return nil
	}
	return errors.Join(e.holder.Close(), e.newest.Load().closeGenerator())
}

// unready says why the endpoint cannot answer, if it cannot.
func (e *endpoint) unready() error {
	if !e.server.isOpen() {
		return tenon.ErrClosed
	}
	err := e.newest.Load().lost()
	if met := e.loss.Load(); err == nil && met != nil {
		err = *met
	}
	if err != nil {
		return fmt.Errorf("model %q: %w", e.Name, err)
	}
	return nil
}

// use calls f with the current instance, which stays open until f returns.
func (e *endpoint) use(f func(*instance) error) error {
	return e.holder.Use(func(m *tenon.Model) error {
		in, _ := e.instances.Load(m)
		return f(in.(*instance))
	})
}

// ticket is a request that waits for its run.
type ticket struct {
	ctx   context.Context
	in    tenon.Values
	texts *textWork // in place of in
	wait  waiting
	run   running
	done  chan outcome
}

func (e *endpoint) newTicket(ctx context.Context) ticket {
	return ticket{ctx: ctx, wait: e.beginWait(ctx), done: make(chan outcome, 1)}
}

func (t ticket) finish(out outcome) {
	t.run.end(out.Err)
	t.done <- out
}

// await returns the outcome, unless the request leaves first.
func (t ticket) await() (outcome, error) {
	select {
	case out := <-t.done:
		return out, out.Err
	case <-t.ctx.Done():
		t.wait.end(t.ctx.Err()) // a span ends only once, so this does nothing if its run has begun
		return outcome{}, t.ctx.Err()
	}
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
	t := e.newTicket(ctx)
	t.in = in
	if newest := e.newest.Load(); newest.maxBatch > 1 {
		if key, rows := batch.Kind(in); rows > 0 && rows < newest.maxBatch {
			defer e.leave(key, e.join(key, t, rows, newest.maxBatch, newest.batchDelay))
			return t.await()
		}
	}
	permit, err := e.runs.Enter(ctx, 1)
	if err != nil {
		t.wait.end(err)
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
		for _, t := range g.tickets {
			t.wait.end(err)
			t.done <- outcome{Result: batch.Result{Err: err}}
		}
		return
	}
	present := slices.DeleteFunc(g.tickets, func(t ticket) bool { return t.ctx.Err() != nil })
	permit.Done(e.run(g.ctx, present))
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
	traced := false
	for i := range tickets {
		t := &tickets[i]
		requests[i] = t.in
		t.wait.end(nil)
		_, t.run = e.beginRun(t.ctx, len(tickets))
		if !traced && t.run.span.IsRecording() { // an observer of the steps can have only one parent
			ctx, traced = trace.ContextWithSpan(ctx, t.run.span), true
		}
	}
	if len(tickets) > 0 && tickets[0].texts != nil {
		return e.runTextTickets(ctx, tickets)
	}
	err := e.use(func(in *instance) error {
		size := 1 // if they were gathered for a model that has since been replaced
		if in.maxBatch > 1 {
			size = max(1, len(tickets))
		}
		for start := 0; start < len(tickets); start += size {
			meters.batchSize.Add(e.labels, float64(size))
			for i, result := range batch.Run(ctx, e.timed(in, in.model.Run), requests[start:start+size]) {
				cost = max(cost, costOf(result.Err))
				tickets[start+i].finish(outcome{result, in.ports})
			}
		}
		return nil
	})
	if err != nil {
		for _, t := range tickets {
			t.finish(outcome{Result: batch.Result{Err: err}})
		}
	}
	return cost
}

func (e *endpoint) timed(model *instance, run batch.RunFunc) batch.RunFunc {
	return func(ctx context.Context, in tenon.Values) (tenon.Values, error) {
		start := time.Now()
		out, err := run(ctx, in)
		e.ran(start, model.rowsOf(in), err)
		return out, err
	}
}

// ran records a run of so many rows that has just ended.
func (e *endpoint) ran(start time.Time, rows int, err error) {
	took := time.Since(start)
	e.server.metrics.runTime.Add(e.labels, took.Seconds())
	if err == nil {
		e.tally.Run(took, rows)
	}
	if errors.Is(err, backend.ErrDeviceLost) && e.loss.CompareAndSwap(nil, new(err)) {
		e.log.Error("the device is lost; the server is not ready until it is restarted", "error", err)
	}
}
