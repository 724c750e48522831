package tenon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tenon/tenon/internal/scheduler"
)

// fallbacks is the plans for inputs that belie what a model's first plan trusts, each compiled once a run needs it.
type fallbacks struct {
	open    func(options []Option) (*Model, error) // the same model again
	options []Option
	// plans is indexed by what they do not trust.
	plans [(scheduler.SameNames | scheduler.Assumptions) + 1]lazyPlan
}

// newFallbacks returns nil unless m, which was opened with these options, may need some. Only then does it call keep.
func newFallbacks(m *Model, options []Option, keep func() func([]Option) (*Model, error)) *fallbacks {
	if m.plan == nil || m.plan.Trusts() == 0 {
		return nil
	}
	return &fallbacks{open: keep(), options: slices.Clone(options)}
}

// lazyPlan is compiled apart from the run that needs it, which may then be cancelled without losing the work.
type lazyPlan struct {
	start sync.Once
	stop  context.CancelFunc
	ready chan struct{}
	plan  *scheduler.Plan
	err   error
}

func (f *fallbacks) compile(ctx context.Context, doubted scheduler.Trust) (plan *scheduler.Plan, err error) {
	defer catch(&err)
	m, err := f.open(append(slices.Clip(f.options), OpenContext(ctx), func(s *settings) {
		s.importing.LooseDims = s.importing.LooseDims || doubted&scheduler.SameNames != 0
		s.importing.Cautious = doubted&scheduler.Assumptions != 0
	}))
	if err != nil {
		return nil, err
	}
	return m.plan, nil
}

func (f *fallbacks) await(ctx context.Context, doubted scheduler.Trust) (*scheduler.Plan, error) {
	lazy := &f.plans[doubted]
	lazy.start.Do(func() {
		var lasting context.Context
		lasting, lazy.stop = context.WithCancel(context.Background())
		lazy.ready = make(chan struct{})
		go func() {
			defer close(lazy.ready)
			lazy.plan, lazy.err = f.compile(lasting, doubted)
		}()
	})
	select {
	case <-lazy.ready:
		return lazy.plan, lazy.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// close is called with no run in flight, and before the first plan is closed, whose weights a compilation reads.
func (f *fallbacks) close() {
	for i := 0; f != nil && i < len(f.plans); i++ {
		lazy := &f.plans[i]
		if lazy.ready == nil {
			continue
		}
		lazy.stop()
		<-lazy.ready
		if lazy.plan != nil {
			lazy.plan.Close()
		}
	}
}

// retry runs plans that trust less and less, for as long as the error refutes a belief.
func (f *fallbacks) retry(ctx context.Context, first error, run func(*scheduler.Plan) error) error {
	var doubted scheduler.Trust
	err := first
	for f != nil && scheduler.Belied(err)&^doubted != 0 {
		doubted |= scheduler.Belied(err)
		plan, failure := f.await(ctx, doubted)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case failure != nil:
			return fmt.Errorf("%w (and compiling the model for such dims failed: %w)", first, failure)
		}
		err = run(plan)
	}
	// Exporters often give one name to unrelated dims. If they are related after all, their clash is the clearer error.
	if _, past := errors.AsType[*LimitError](err); err != nil && ctx.Err() == nil && !past && scheduler.Belied(first) == scheduler.SameNames {
		return first
	}
	return err
}
