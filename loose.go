package tenon

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tenon/tenon/internal/scheduler"
)

// secondPlan is the model compiled with [LooseDims], once a run needs it. That
// happens apart from the run, which may then be cancelled without losing the work.
type secondPlan struct {
	compile func(context.Context) (*scheduler.Plan, error)

	start sync.Once
	stop  context.CancelFunc
	ready chan struct{}
	plan  *scheduler.Plan
	err   error
}

func (s *secondPlan) await(ctx context.Context) (*scheduler.Plan, error) {
	s.start.Do(func() {
		var lasting context.Context
		lasting, s.stop = context.WithCancel(context.Background())
		s.ready = make(chan struct{})
		go func() {
			defer close(s.ready)
			defer catch(&s.err)
			s.plan, s.err = s.compile(lasting)
		}()
	})
	select {
	case <-s.ready:
		return s.plan, s.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// close is called with no run in flight.
func (s *secondPlan) close() {
	if s == nil || s.ready == nil {
		return
	}
	s.stop()
	if <-s.ready; s.plan != nil {
		s.plan.Close()
	}
}

// retryLoosely serves inputs that disagree on a named dim, since exporters
// often give one name to dims that are unrelated. If they are related after all, the first error stands.
func (m *Model) retryLoosely(ctx context.Context, first error, run func(*scheduler.Plan) error) error {
	if fault, ok := errors.AsType[*InputError](first); !ok || fault.Symbol == "" || m.loose == nil {
		return first
	}
	plan, err := m.loose.await(ctx)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w (LooseDims may allow it, but opening the model with that failed: %s)", first, err.Error())
	}
	if err == nil {
		err = run(plan)
	}
	if _, past := errors.AsType[*LimitError](err); err != nil && ctx.Err() == nil && !past {
		return first
	}
	return err
}
