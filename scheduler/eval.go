package scheduler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/onnx"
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
	overridden := make([]string, 0, 8) // a few stay on the stack
	for name := range given {
		if !s.isInput[name] {
			overridden = append(overridden, name)
		}
	}
	isOutput := func(name string, output onnx.Port) bool { return name == output.Name }
	if len(overridden) == 0 && (len(names) == 0 || slices.EqualFunc(names, s.model.Outputs, isOutput)) {
		out := make(map[string]tensor.Value, len(s.model.Outputs))
		if err := s.main.Run(ctx, given, out); err != nil {
			return nil, err
		}
		return out, nil
	}
	if len(names) == 0 {
		names = onnx.Names(s.model.Outputs)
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
	out := make(map[string]tensor.Value, len(names))
	run := func(plan *program) error { return plan.runOnce(ctx, in, out) }
	err, failure := s.serve(ctx, s.acquire(names, overridden), run)
	if past, ok := errors.AsType[*limits.Error](failure); ok && past.Limit == "Budget" && s.requests.trim(0) {
		err, failure = s.serve(ctx, s.acquire(names, overridden), run)
	}
	if err := cmp.Or(failure, err); err != nil {
		return nil, err
	}
	return out, nil
}

// serve calls run with the plans of r, which it releases. It returns run's error, or else why there is no plan.
func (s *Scheduler) serve(ctx context.Context, r *request, run func(*program) error) (err, failure error) {
	defer func() { s.requests.release(r, failure != nil) }()
	err, failure = r.plans.try(ctx, 0, run)
	if err != nil {
		err = r.plans.retry(ctx, err, run)
	}
	return err, failure
}

// request is one set of wanted and overridden names, each sorted, and its plans.
type request struct {
	wanted, overridden []string
	plans              *variants
	users              int
}

// requests is a model's cache of them.
type requests struct {
	mutex  sync.Mutex
	recent []*request // the latest last
}

// acquire returns the request for some names, which stays until [requests.release].
func (s *Scheduler) acquire(wanted, overridden []string) *request {
	wanted = append(make([]string, 0, 8), wanted...) // a few stay on the stack
	slices.Sort(wanted)
	wanted = slices.Compact(wanted)
	slices.Sort(overridden)
	c := &s.requests
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for i, r := range slices.Backward(c.recent) {
		if slices.Equal(r.wanted, wanted) && slices.Equal(r.overridden, overridden) {
			c.recent = append(slices.Delete(c.recent, i, i+1), r)
			r.users++
			return r
		}
	}
	r := &request{wanted: append([]string(nil), wanted...), overridden: append([]string(nil), overridden...), users: 1}
	r.plans = &variants{owner: s, config: s.configFor(Request{Outputs: r.wanted, Overrides: r.overridden})}
	c.recent = append(c.recent, r)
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
