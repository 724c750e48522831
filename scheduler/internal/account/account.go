// Package account counts the host memory of each plan, and bounds that of several by a budget.
package account

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/limits"
)

// Account is the host memory that a plan holds. It changes only when that does, so most runs leave it alone.
type Account struct {
	budget   *Budget // nil if the plan is in none
	freeIdle func()  // gives back the memory that the plan keeps for later runs

	mutex sync.Mutex
	held  limits.Usage
}

// Sum adds two usages.
func Sum(a, b limits.Usage) limits.Usage {
	return limits.Usage{Weights: a.Weights + b.Weights, Arenas: a.Arenas + b.Arenas, States: a.States + b.States}
}

// Open enters the weights of a plan that has been compiled, and joins a budget unless that is nil.
func (a *Account) Open(budget *Budget, weights int64, freeIdle func()) error {
	a.freeIdle = freeIdle
	a.held.Weights = weights
	if budget == nil {
		return nil
	}
	if err := budget.join(a, weights); err != nil {
		return err
	}
	a.budget = budget
	budget.makeRoom()
	return nil
}

// Close gives back all but the states, which last until each is closed.
func (a *Account) Close() {
	held := a.Usage()
	a.Add(limits.Usage{Weights: -held.Weights, Arenas: -held.Arenas})
	if a.budget != nil {
		a.budget.leave(a)
	}
}

// Usage returns what the plan holds.
func (a *Account) Usage() limits.Usage {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.held
}

// Record counts bytes that move between the accounts of one budget.
func (a *Account) Record(change limits.Usage) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.held = Sum(a.held, change)
}

// Add counts bytes that are held or given back already. Idle runners make way for weights and states.
func (a *Account) Add(change limits.Usage) {
	a.Record(change)
	if a.budget == nil {
		return
	}
	a.budget.add(change)
	if change.Weights > 0 || change.States > 0 {
		a.budget.makeRoom()
	}
}

// Take gives a runner that has some bytes more, if that needs no waiting. It never fails without a budget.
func (a *Account) Take(has, more int64) bool {
	if a.budget != nil && !a.budget.take(has, more) {
		return false
	}
	a.Record(limits.Usage{Arenas: more})
	return true
}

// Await returns the bytes that a run may start again with.
func (a *Account) Await(ctx context.Context, need Shortfall) (granted int64, err error) {
	granted, err = a.budget.await(ctx, need)
	a.Record(limits.Usage{Arenas: granted})
	return granted, err
}

// IsAwaited reports whether some run waits for room.
func (a *Account) IsAwaited() bool { return a.budget != nil && a.budget.awaited.Load() }

// StateCharge is one state's part of an account.
type StateCharge struct {
	Account *Account
	bytes   atomic.Int64
}

// Set changes the charge.
func (c *StateCharge) Set(bytes int64) {
	if had := c.bytes.Swap(bytes); had != bytes {
		c.Account.Add(limits.Usage{States: bytes - had})
	}
}

// Bytes returns the charge.
func (c *StateCharge) Bytes() int64 { return c.bytes.Load() }
