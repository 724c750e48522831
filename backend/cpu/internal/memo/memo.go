// Package memo lets a worker keep in its scratch memory what its next task needs too.
package memo

import "github.com/tenon/tenon/backend"

// spacing gives each worker's note a cache line.
const spacing = 8

// Memo tells a worker what its scratch memory holds from its last task of a loop.
type Memo struct{ held backend.Scratch[int] }

// New reserves a memo, in Bind.
func New(n *backend.Node) Memo { return Memo{backend.NewScratch[int](n, spacing*n.Threads())} }

// Before returns a step that makes every worker forget, and then runs step, which uses the memo in one loop.
func (m Memo) Before(step backend.Step) backend.Step {
	return func(f *backend.Frame) error {
		held := m.held.Of(f)
		for i := 0; i < len(held); i += spacing {
			held[i] = -2
		}
		return step(f)
	}
}

// Swap notes what the worker is about to hold, and returns what it held, which is below -1 at first.
func (m Memo) Swap(f *backend.Frame, worker, next int) (previous int) {
	held := &m.held.Of(f)[worker*spacing]
	previous, *held = *held, next
	return previous
}
