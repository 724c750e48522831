// Package compose joins the parts of a kernel's work.
package compose

import "github.com/tenon/tenon/backend"

// InTurn returns a step that does first and, unless that fails, second.
func InTurn(first, second backend.Step) backend.Step {
	return func(f *backend.Frame) error {
		if err := first(f); err != nil {
			return err
		}
		return second(f)
	}
}
