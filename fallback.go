package tenon

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
	"weak"

	"github.com/tenon/tenon/scheduler"
)

// probation is how long a plan that has only refused inputs outlasts the latest. Those inputs were
// simply wrong, but without it each of a series of them would cost a compilation.
const probation = 20 * time.Second

// fallbacks is the plans for inputs that belie what a model's first plan trusts, each compiled once a run needs it.
type fallbacks struct {
	source *source
	change Option // makes them the plans of a request to Eval, whose first is that which doubts nothing; or nil

	mutex sync.Mutex
	// plans is indexed by what they do not trust.
	plans [(scheduler.SameNames | scheduler.Assumptions) + 1]*lazyPlan
}

// lazyPlan is compiled apart from the run that needs it, which may then be cancelled without losing the work.
type lazyPlan struct {
	stop  context.CancelFunc
	ready chan struct{}
	plan  *scheduler.Plan
	err   error

	users  int       // the runs that await or use it, and its compilation
	served bool      // a run has succeeded, so it stays
	expiry time.Time // of one that has not served
}

func (f *fallbacks) compile(ctx context.Context, doubted scheduler.Trust) (*scheduler.Plan, error) {
	return f.source.compile(ctx, func(s *settings) {
		if f.change != nil {
			f.change(s)
		}
		s.importing.LooseDims = s.importing.LooseDims || doubted&scheduler.SameNames != 0
		s.importing.Cautious = doubted&scheduler.Assumptions != 0
	})
}

// acquire returns a plan, which may not be ready, and keeps it until [fallbacks.release].
func (f *fallbacks) acquire(doubted scheduler.Trust) *lazyPlan {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.plans[doubted] == nil {
		ctx, stop := context.WithCancel(context.Background())
		lazy := &lazyPlan{stop: stop, ready: make(chan struct{}), users: 1}
		f.plans[doubted] = lazy
		go func() {
			defer close(lazy.ready)
			defer f.release(lazy, false)
			plan, err := f.compile(ctx, doubted)
			f.mutex.Lock()
			defer f.mutex.Unlock()
			lazy.plan, lazy.err = plan, err
		}()
	}
	f.plans[doubted].users++
	return f.plans[doubted]
}

func (f *fallbacks) release(lazy *lazyPlan, served bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	lazy.users--
	lazy.served = lazy.served || served
	if lazy.users > 0 || lazy.served {
		return
	}
	lazy.expiry = time.Now().Add(probation)
	owner := weak.Make(f) // the timer must not keep a model that has been dropped
	time.AfterFunc(probation, func() {
		if f := owner.Value(); f != nil {
			f.closeExpired()
		}
	})
}

func (f *fallbacks) closeExpired() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for i, lazy := range f.plans {
		if lazy != nil && lazy.users == 0 && !lazy.served && !time.Now().Before(lazy.expiry) {
			lazy.close()
			f.plans[i] = nil
		}
	}
}

func (lazy *lazyPlan) close() {
	lazy.stop()
	if lazy.plan != nil {
		lazy.plan.Close()
	}
}

// compiled returns the plans that exist now.
func (f *fallbacks) compiled() (plans []*scheduler.Plan) {
	if f == nil {
		return nil
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, lazy := range f.plans {
		if lazy != nil && lazy.plan != nil {
			plans = append(plans, lazy.plan)
		}
	}
	return plans
}

// close is called with no run in flight, and before the first plan is closed, whose weights a compilation reads.
func (f *fallbacks) close() {
	if f == nil {
		return
	}
	f.mutex.Lock()
	plans := f.plans
	clear(f.plans[:])
	f.mutex.Unlock()
	for _, lazy := range plans {
		if lazy != nil {
			lazy.stop()
			<-lazy.ready
			lazy.close()
		}
	}
	f.source = nil
}

// try calls run with the plan that does without some beliefs, and returns its error, or else why there is no plan.
func (f *fallbacks) try(ctx context.Context, doubted scheduler.Trust, run func(*scheduler.Plan) error) (err, failure error) {
	lazy, served := f.acquire(doubted), false
	defer func() { f.release(lazy, served) }()
	select {
	case <-lazy.ready:
	case <-ctx.Done():
		return ctx.Err(), nil
	}
	if lazy.err != nil {
		return nil, lazy.err
	}
	err = run(lazy.plan)
	served = err == nil
	return err, nil
}

// retry runs plans that trust less and less, for as long as the error refutes a belief.
func (f *fallbacks) retry(ctx context.Context, first error, run func(*scheduler.Plan) error) error {
	var doubted scheduler.Trust
	err := first
	for f != nil && scheduler.Belied(err)&^doubted != 0 {
		doubted |= scheduler.Belied(err)
		var failure error
		err, failure = f.try(ctx, doubted, run)
		if failure != nil {
			return fmt.Errorf("%w (and compiling the model for such dims failed: %w)", first, failure)
		}
	}
	// Exporters often give one name to unrelated dims. If they are related after all, their clash is the clearer error.
	if _, past := errors.AsType[*LimitError](err); err != nil && ctx.Err() == nil && !past && scheduler.Belied(first) == scheduler.SameNames {
		return first
	}
	return err
}
