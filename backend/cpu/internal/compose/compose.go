// Package compose joins the parts of a kernel's work.
package compose

import "github.com/tenon/tenon/backend"

// InTurn returns a step that does each step that is not nil, until one fails or the run is cancelled.
func InTurn(steps ...backend.Step) backend.Step {
	return func(f *backend.Frame) error {
		for _, step := range steps {
			if step == nil {
				continue
			}
			if err := step(f); err != nil || f.Cancelled() {
				return err
			}
		}
		return nil
	}
}
