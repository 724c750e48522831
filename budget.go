package tenon

import (
	"github.com/tenon/tenon/scheduler"
)

// Budget bounds the memory of several models together: their weights, their states and all their runs.
// A run that finds no room waits its turn, until its context ends. A model or a run that would
// not fit even with no other run in flight is refused with a [LimitError].
type Budget = scheduler.Budget

// NewBudget returns a budget of so many bytes, for [Within]. 0 is nine tenths of the machine's or the container's memory.
func NewBudget(bytes int64) *Budget { return scheduler.NewBudget(bytes) }

// Within puts the model in a budget until it is closed, or in none if b is nil.
func Within(b *Budget) Option { return func(s *settings) { s.Budget = b } }

// Usage returns what the model holds now. Most of it lies outside the Go heap, where neither GOMEMLIMIT nor pprof sees it.
func (m *Model) Usage() Usage { return m.scheduler.Usage() }
