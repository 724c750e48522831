package scheduler

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/tenon/tenon/limits"
)

// account is the host memory that a plan holds. It changes only when that does, so most runs leave it alone.
type account struct {
	budget *Budget // nil if the plan is in none
	plan   weak.Pointer[Plan]

	mutex sync.Mutex
	held  limits.Usage
}

func sum(a, b limits.Usage) limits.Usage {
	return limits.Usage{Weights: a.Weights + b.Weights, Arenas: a.Arenas + b.Arenas, States: a.States + b.States}
}

// Usage returns the host memory that the plans hold.
func Usage(plans ...*Plan) (total limits.Usage) {
	for _, p := range plans {
		total = sum(total, p.account.usage())
	}
	return total
}

// CountWeights adds what the plan's owner keeps of its weights, until the plan is closed.
func (p *Plan) CountWeights(bytes int64) { p.account.add(limits.Usage{Weights: bytes}) }

// openAccount enters the weights of a plan that has been compiled.
func (p *Plan) openAccount(budget *Budget, weights int64) error {
	a := p.account
	a.plan = weak.Make(p)
	a.held.Weights = weights
	if budget == nil {
		return nil
	}
	if err := budget.join(a, weights); err != nil {
		return err
	}
	a.budget = budget
	budget.makeRoom()
	runtime.AddCleanup(p, (*account).close, a)
	return nil
}

// close gives back all but the states, which last until each is closed.
func (a *account) close() {
	held := a.usage()
	a.add(limits.Usage{Weights: -held.Weights, Arenas: -held.Arenas})
	if a.budget != nil {
		a.budget.leave(a)
	}
}

func (a *account) usage() limits.Usage {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.held
}

func (a *account) record(change limits.Usage) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.held = sum(a.held, change)
}

// add counts bytes that are held or given back already. Idle runners make way for weights and states.
func (a *account) add(change limits.Usage) {
	a.record(change)
	if a.budget == nil {
		return
	}
	a.budget.add(change)
	if change.Weights > 0 || change.States > 0 {
		a.budget.makeRoom()
	}
}

// take is [Budget.take], which never fails without a budget.
func (a *account) take(has, more int64) bool {
	if a.budget != nil && !a.budget.take(has, more) {
		return false
	}
	a.record(limits.Usage{Arenas: more})
	return true
}

func (a *account) await(ctx context.Context, need shortfall) (granted int64, err error) {
	granted, err = a.budget.await(ctx, need)
	a.record(limits.Usage{Arenas: granted})
	return granted, err
}

func (a *account) isAwaited() bool { return a.budget != nil && a.budget.awaited.Load() }

// stateCharge is one state's part of an account.
type stateCharge struct {
	account *account
	bytes   atomic.Int64
}

func (c *stateCharge) set(bytes int64) {
	if had := c.bytes.Swap(bytes); had != bytes {
		c.account.add(limits.Usage{States: bytes - had})
	}
}
