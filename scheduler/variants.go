package scheduler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
	"weak"

	"github.com/tenon/tenon/limits"
)

// probation is how long a plan that has only refused inputs outlasts the latest. Those inputs were
// simply wrong, but without it each of a series of them would cost a compilation.
const probation = 20 * time.Second

// variants is the programs of one request for inputs that violate its usual assumptions, each compiled once a run needs it.
// For a request to Eval, the usual program is among them.
type variants struct {
	owner  *Scheduler
	config Config

	mutex sync.Mutex
	// plans is indexed by what they do not assume.
	plans [(sameNames | usualDims | usualBranch) + 1]*lazyProgram
}

// lazyProgram is compiled apart from the run that needs it, which may then be cancelled without losing the work.
type lazyProgram struct {
	stop    context.CancelFunc
	ready   chan struct{}
	program *program
	err     error

	users  int       // the runs that await or use it, and its compilation
	served bool      // a run has succeeded, so it stays
	expiry time.Time // of one that has not served
}

func (v *variants) compile(ctx context.Context, dropped assumptions) (*program, error) {
	config := v.config
	config.Import.LooseDims = config.Import.LooseDims || dropped&sameNames != 0
	config.Import.Cautious = config.Import.Cautious || dropped&usualDims != 0
	config.startingBranch = dropped&usualBranch != 0
	return v.owner.compile(ctx, config)
}

// acquire returns a plan, which may not be ready, and keeps it until [variants.release].
func (v *variants) acquire(dropped assumptions) *lazyProgram {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.plans[dropped] == nil {
		ctx, stop := context.WithCancel(context.Background())
		lazy := &lazyProgram{stop: stop, ready: make(chan struct{}), users: 1}
		v.plans[dropped] = lazy
		go func() {
			defer stop()
			defer close(lazy.ready)
			defer v.release(lazy, false)
			plan, err := v.compile(ctx, dropped)
			v.mutex.Lock()
			defer v.mutex.Unlock()
			lazy.program, lazy.err = plan, err
		}()
	}
	v.plans[dropped].users++
	return v.plans[dropped]
}

func (v *variants) release(lazy *lazyProgram, served bool) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	lazy.users--
	lazy.served = lazy.served || served
	if lazy.users > 0 || lazy.served {
		return
	}
	lazy.expiry = time.Now().Add(probation)
	owner := weak.Make(v) // the timer must not keep a model that has been dropped
	time.AfterFunc(probation, func() {
		if v := owner.Value(); v != nil {
			v.closeExpired()
		}
	})
}

func (v *variants) closeExpired() {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	for i, lazy := range v.plans {
		if lazy != nil && lazy.users == 0 && !lazy.served && !time.Now().Before(lazy.expiry) {
			v.owner.discard(lazy.program)
			v.plans[i] = nil
		}
	}
}

// close is called with no run in flight, and before the first plan is closed, whose weights a compilation reads.
func (v *variants) close() {
	if v == nil {
		return
	}
	v.mutex.Lock()
	plans := v.plans
	clear(v.plans[:])
	v.mutex.Unlock()
	for _, lazy := range plans {
		if lazy != nil {
			lazy.stop()
			<-lazy.ready
			v.owner.discard(lazy.program)
		}
	}
}

// try calls run with the plan that does without some assumptions, and returns its error, or else why there is no plan.
func (v *variants) try(ctx context.Context, dropped assumptions, run func(*program) error) (err, failure error) {
	lazy, served := v.acquire(dropped), false
	defer func() { v.release(lazy, served) }()
	select {
	case <-lazy.ready:
	case <-ctx.Done():
		return ctx.Err(), nil
	}
	if lazy.err != nil {
		return nil, lazy.err
	}
	err = run(lazy.program)
	served = err == nil
	return err, nil
}

// retry runs programs that assume less and less, for as long as the error refutes an assumption.
func (v *variants) retry(ctx context.Context, first error, run func(*program) error) error {
	var dropped assumptions
	err := first
	for v != nil && violated(err)&^dropped != 0 {
		dropped |= violated(err)
		var failure error
		err, failure = v.try(ctx, dropped, run)
		if failure != nil {
			return fmt.Errorf("%w (and compiling the model for such inputs failed: %w)", first, failure)
		}
	}
	// Exporters often give one name to unrelated dims. If they are related after all, their clash is the clearer error.
	if _, past := errors.AsType[*limits.Error](err); err != nil && ctx.Err() == nil && !past && violated(first) == sameNames {
		return first
	}
	return err
}
