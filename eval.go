package tenon

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/scheduler"
)

// maxRequests is how many requests to Eval keep their plans between calls.
const maxRequests = 8

// Eval computes the named values, which may be any inputs, weights or inner values of the main graph. With no
// names, it computes the model's outputs. A given value that is no input overrides the weight or inner value of its
// name, for this call alone. Inputs that are not needed may be left out.
//
// The first call with some set of wanted and overridden names compiles a plan for them, as
// [Outputs] and [Override] would, and the plans of the latest 8 sets are kept. A model from files may
// have to read them again for that, and then fails if they have changed.
func (m *Model) Eval(ctx context.Context, given Values, names ...string) (Values, error) {
	overridden := len(given)
	for _, input := range m.inputs {
		if _, ok := given[input.Name]; ok {
			overridden--
		}
	}
	isOutput := func(name string, output Port) bool { return name == output.Name }
	if overridden == 0 && (len(names) == 0 || slices.EqualFunc(names, m.outputs, isOutput)) {
		return m.Run(ctx, given)
	}
	if len(names) == 0 {
		for _, output := range m.outputs {
			names = append(slices.Clip(names), output.Name)
		}
	}
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	if m.closed.Load() {
		return nil, ErrClosed
	}
	in, err := m.plan.WithStart(given)
	if err != nil {
		return nil, err
	}
	out := make(Values, len(names))
	run := func(plan *scheduler.Plan) error { return plan.Run(ctx, in, out) }
	err, failure := m.serve(ctx, m.acquire(names, given, overridden), run)
	if past, ok := errors.AsType[*LimitError](failure); ok && past.Limit == "Budget" && m.requests.trim(0) {
		err, failure = m.serve(ctx, m.acquire(names, given, overridden), run)
	}
	if err := cmp.Or(failure, err); err != nil {
		return nil, err
	}
	return out, nil
}

// serve calls run with the plans of r, which it releases. It returns run's error, or else why there is no plan.
func (m *Model) serve(ctx context.Context, r *request, run func(*scheduler.Plan) error) (err, failure error) {
	defer func() { m.requests.release(r, failure != nil) }()
	if plan := r.proven.Load(); plan != nil {
		err = run(plan)
	} else {
		err, failure = r.plans.try(ctx, 0, func(plan *scheduler.Plan) error {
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
	plans              *fallbacks
	proven             atomic.Pointer[scheduler.Plan] // the first of them, once it has served a run and so stays
	users              int
}

// requests is a model's cache of them.
type requests struct {
	mutex  sync.Mutex
	recent []*request // the latest last
}

// acquire returns the request for the wanted names and for those of given that are no inputs, of which
// there are so many. It stays until [requests.release].
func (m *Model) acquire(wanted []string, given Values, overridden int) *request {
	wanted = append(make([]string, 0, 8), wanted...) // a few stay on the stack
	slices.Sort(wanted)
	wanted = slices.Compact(wanted)
	isMissing := func(name string) bool {
		_, ok := given[name]
		return !ok
	}
	c := &m.requests
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for i, r := range slices.Backward(c.recent) {
		if len(r.overridden) == overridden && slices.Equal(r.wanted, wanted) && !slices.ContainsFunc(r.overridden, isMissing) {
			c.recent = append(slices.Delete(c.recent, i, i+1), r)
			r.users++
			return r
		}
	}
	r := m.newRequest(wanted, given)
	c.recent = append(c.recent, r)
	return r
}

func (m *Model) newRequest(wanted []string, given Values) *request {
	r := &request{wanted: append([]string(nil), wanted...), users: 1}
	for name := range given {
		if !slices.ContainsFunc(m.inputs, func(input Port) bool { return input.Name == name }) {
			r.overridden = append(r.overridden, name)
		}
	}
	slices.Sort(r.overridden)
	r.plans = &fallbacks{source: m.source, change: func(s *settings) {
		s.importing.Outputs = r.wanted
		s.importing.Overrides = slices.Concat(s.importing.Overrides, r.overridden)
		s.scheduling.Feedback, s.batchable = nil, false
	}}
	return r
}

// release ends a use of r. One that could not be compiled is forgotten, so that a mistyped name displaces no plan.
func (c *requests) release(r *request, failed bool) {
	c.mutex.Lock()
	r.users--
	if failed {
		c.recent = slices.DeleteFunc(c.recent, func(other *request) bool { return other == r })
	}
	crowded := len(c.recent) > maxRequests
	c.mutex.Unlock()
	if crowded {
		c.trim(maxRequests)
	}
}

// trim closes the oldest requests that are not in use until so many are left, and reports whether it closed any.
func (c *requests) trim(left int) bool {
	var dropped []*request
	c.mutex.Lock()
	excess := len(c.recent) - left
	c.recent = slices.DeleteFunc(c.recent, func(r *request) bool {
		drop := r.users == 0 && len(dropped) < excess
		if drop {
			dropped = append(dropped, r)
		}
		return drop
	})
	c.mutex.Unlock()
	for _, r := range dropped {
		r.plans.close()
	}
	return dropped != nil
}

// compiled returns the plans that exist now.
func (c *requests) compiled() (plans []*scheduler.Plan) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, r := range c.recent {
		plans = append(plans, r.plans.compiled()...)
	}
	return plans
}
