package scheduler

import "github.com/tenon/tenon/backend"

// frame is what a kernel's step is given, with the state behind it.
type frame struct {
	*backend.Frame
	*backend.FrameState
	deviceRun *deviceRun // of the run, for the copies to and from them
	length    int        // of the run, if its binding is open
}

func (s *settings) newFrame() frame {
	f, state := backend.NewFrame()
	state.Team.Threads = s.threads
	state.Seeds = &s.seeds
	state.Limit = s.limit
	return frame{Frame: f, FrameState: state}
}

// action is a step of the scheduler's own, which needs the frame's state.
type action func(f frame) error
