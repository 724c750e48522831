// Package memo lets a worker keep in its scratch memory what its next task needs too.
package memo

import "github.com/tenon/tenon/backend"

// Memo tells a worker what its scratch memory holds from its last task of a step.
type Memo struct {
	held    backend.WorkerScratch[int]
	workers int
}

// New reserves a memo, in Bind.
func New(n *backend.Node) Memo { return Memo{backend.NewWorkerScratch[int](n, 1), n.Threads()} }

// Before returns a step that makes every worker forget, and then runs step.
func (m Memo) Before(step backend.Step) backend.Step {
	return func(f *backend.Frame) error {
		for worker := range m.workers {
			m.held.Of(f, worker)[0] = -2
		}
		return step(f)
	}
}

// Swap notes what the worker is about to hold, and returns what it held, which is below -1 at first.
func (m Memo) Swap(f *backend.Frame, worker, next int) (previous int) {
	held := &m.held.Of(f, worker)[0]
	previous, *held = *held, next
	return previous
}
