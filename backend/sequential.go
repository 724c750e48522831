package backend

// Sequential returns a step that does each step that is not nil, until one fails or the run is cancelled.
//
//go:noinline
func Sequential(steps ...Step) Step {
	return func(f *Frame) error {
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
