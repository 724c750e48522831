package scheduler

import (
	"runtime"
	"weak"

	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/scheduler/internal/account"
)

// Budget bounds the memory of several models together: their weights, their states and all their runs.
// A run that finds no room waits its turn, until its context ends. A model or a run that would
// not fit even with no other run in flight is refused with a [*limits.Error].
type Budget struct{ shared account.Budget }

// NewBudget returns a budget of so many bytes. 0 is nine tenths of the machine's or the container's memory.
func NewBudget(bytes int64) *Budget { return &Budget{account.Budget{Limit: bytes}} }

// Usage returns what the budget's models hold now.
func (b *Budget) Usage() limits.Usage { return b.shared.Usage() }

func (b *Budget) orNil() *account.Budget {
	if b == nil {
		return nil
	}
	return &b.shared
}

// openAccount enters the weights of a program that has been compiled.
func (p *program) openAccount(budget *Budget, weights int64) error {
	owner := weak.Make(p) // the budget must not keep a model that has been dropped
	freeIdle := func() {
		if p := owner.Value(); p != nil {
			p.runners.freeIdle()
		}
	}
	if err := p.account.Open(budget.orNil(), weights, freeIdle); err != nil {
		return err
	}
	if budget != nil {
		runtime.AddCleanup(p, (*account.Account).Close, p.account)
	}
	return nil
}
