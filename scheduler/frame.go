package scheduler

import "github.com/tenon/tenon/backend"

// frame is what a kernel's step is given, with the state behind it.
type frame struct {
	*backend.Frame
	*backend.FrameState
	deviceRun *deviceRun // of the run, for the copies to and from them
}

func (s *settings) newFrame() frame {
	f, state := backend.NewFrame()
	state.Team.Threads = s.threads
	state.Seeds = &s.seeds
	state.Limit = s.limit
	return frame{Frame: f, FrameState: state}
}

// action is a kernel's step, or one of the scheduler's own, which may need the frame's state.
type action func(f frame) error

func actionOf(step backend.Step) action {
	if step == nil {
		return nil
	}
	return func(f frame) error { return step(f.Frame) }
}
