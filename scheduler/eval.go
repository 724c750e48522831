package scheduler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/tensor"
)

// maxRequests is how many requests to Eval keep their plans between calls.
const maxRequests = 8

// Eval computes the named values, which may be any inputs, weights or inner values of the main graph. With no
// names, it computes the main plan's outputs. A given value that is no input overrides the weight or inner value of its
// name, for this call alone. Inputs that are not needed may be left out.
//
// The first call with some set of wanted and overridden names compiles a plan for them, and the plans of the latest 8 sets are kept.
func (s *Scheduler) Eval(ctx context.Context, given map[string]tensor.Value, names ...string) (map[string]tensor.Value, error) {
	overridden := len(given)
	for _, name := range s.inputs {
		if _, ok := given[name]; ok {
			overridden--
		}
	}
	if overridden == 0 && (len(names) == 0 || slices.Equal(names, s.outputs)) {
		out := make(map[string]tensor.Value, len(s.model.Outputs))
		if err := s.main.Run(ctx, given, out); err != nil {
			return nil, err
		}
		return out, nil
	}
	if len(names) == 0 {
		names = s.outputs
	}
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	if s.closed {
		return nil, ErrClosed
	}
	in, err := s.main.program.withStart(given)
	if err != nil {
		return nil, err
	}
	out := map[string]tensor.Value{}
	run := func(plan *program) error { return plan.runOnce(ctx, in, out) }
	err, failure := s.serve(ctx, s.acquire(names, given, overridden), run)
	if err == nil && failure == nil {
		return out, nil
	}
	if past, ok := errors.AsType[*limits.Error](failure); ok && past.Limit == "Budget" && s.requests.trim(0) {
		err, failure = s.serve(ctx, s.acquire(names, given, overridden), run)
	}
	if err := cmp.Or(failure, err); err != nil {
		return nil, err
	}
	return out, nil
}

// serve calls run with the plans of r, which it releases. It returns run's error, or else why there is no plan.
func (s *Scheduler) serve(ctx context.Context, r *request, run func(*program) error) (err, failure error) {
	defer func() { s.requests.release(r, failure != nil) }()
	if plan := r.proven.Load(); plan != nil {
		err = run(plan)
	} else {
		err, failure = r.plans.try(ctx, 0, func(plan *program) error {
			err := run(plan)
			if err == nil {
				r.proven.Store(plan)
			}
			return err
		})
	}
	if err != nil {
		err = r.plans.retry(ctx, err, run)
	}
	return err, failure
}

// request is one set of wanted and overridden names, each sorted, and its plans.
type request struct {
	wanted, overridden []string
	plans              *variants
	proven             atomic.Pointer[program] // the first of them, once it has served a run and so stays
	users              sync.RWMutex            // locked for good once the request has been dropped
}

// requests is a model's cache of them.
type requests struct {
	mutex  sync.Mutex
	recent []*request // the latest last

	// With these a repeated call takes no lock, which would cost a tiny model a twentieth of its time.
	latest  atomic.Pointer[request]
	crowded atomic.Bool
}

func (c *requests) set(recent []*request) {
	c.recent = recent
	c.crowded.Store(len(recent) > maxRequests)
}

// isFor reports whether r is for the wanted names, and for those of given that are no inputs, of which there are so many.
func (r *request) isFor(wanted []string, given map[string]tensor.Value, overridden int) bool {
	for _, name := range r.overridden {
		if _, ok := given[name]; !ok {
			return false
		}
	}
	return len(r.overridden) == overridden && slices.Equal(r.wanted, wanted)
}

// acquire returns the request that [request.isFor] its arguments. It stays until [requests.release].
func (s *Scheduler) acquire(wanted []string, given map[string]tensor.Value, overridden int) *request {
	if len(wanted) > 1 {
		wanted = append(make([]string, 0, 8), wanted...) // a few stay on the stack
		slices.Sort(wanted)
		wanted = slices.Compact(wanted)
	}
	c := &s.requests
	if r := c.latest.Load(); r != nil && r.proven.Load() != nil && r.isFor(wanted, given, overridden) && r.users.TryRLock() {
		return r
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var r *request
	if i := slices.IndexFunc(c.recent, func(r *request) bool { return r.isFor(wanted, given, overridden) }); i >= 0 {
		r = c.recent[i]
		c.recent = slices.Delete(c.recent, i, i+1)
	} else {
		r = s.newRequest(wanted, given)
	}
	r.users.RLock()
	c.set(append(c.recent, r))
	c.latest.Store(r)
	return r
}

func (s *Scheduler) newRequest(wanted []string, given map[string]tensor.Value) *request {
	r := &request{wanted: append([]string(nil), wanted...)}
	for name := range given {
		if !slices.Contains(s.inputs, name) {
			r.overridden = append(r.overridden, name)
		}
	}
	slices.Sort(r.overridden)
	r.plans = &variants{owner: s, config: s.configFor(Request{Outputs: r.wanted, Overrides: r.overridden})}
	return r
}

// release ends a use of r. One that could not be compiled is forgotten, so that a mistyped name displaces no plan.
func (c *requests) release(r *request, failed bool) {
	r.users.RUnlock()
	if failed {
		c.mutex.Lock()
		c.set(slices.DeleteFunc(c.recent, func(other *request) bool { return other == r }))
		c.mutex.Unlock()
	}
	if c.crowded.Load() {
		c.trim(maxRequests)
	}
}

// trim closes the oldest requests that are not in use until so many are left, and reports whether it closed any.
func (c *requests) trim(left int) bool {
	var dropped []*request
	c.mutex.Lock()
	excess := len(c.recent) - left
	c.set(slices.DeleteFunc(c.recent, func(r *request) bool {
		drop := len(dropped) < excess && r.users.TryLock()
		if drop {
			dropped = append(dropped, r)
		}
		return drop
	}))
	c.mutex.Unlock()
	for _, r := range dropped {
		r.plans.close()
	}
	return dropped != nil
}
