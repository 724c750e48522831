package tenon

import (
	"context"

	"github.com/tenon/tenon/scheduler"
)

// State is one conversation or stream with a model that was opened with
// [Feedback]: each run's outputs feed the next run. A decoder's cache of keys
// and values grows in place, so a token costs no copy of the past.
//
// A fed input starts as zeros, with no elements along an axis that runs make
// longer. To start from other values, give them among a run's inputs.
//
// A State is for one goroutine at a time; a model may have any number.
type State struct {
	model *Model
	state *scheduler.State
}

// NewState returns a state at its start.
func (m *Model) NewState() *State {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return &State{m, m.plan.NewState()}
}

// Run is [Model.Run] that advances the state. A run that fails leaves it as it was.
func (s *State) Run(ctx context.Context, in Values) (Values, error) {
	out := Values{}
	if err := s.RunInto(ctx, in, out); err != nil {
		return nil, err
	}
	return out, nil
}

// RunInto is [Model.RunInto] that advances the state.
func (s *State) RunInto(ctx context.Context, in, out Values) error {
	if out == nil {
		return errNilOutputs
	}
	s.model.mutex.RLock()
	defer s.model.mutex.RUnlock()
	return s.state.Run(ctx, in, out)
}

// Values returns a copy of what the next run would be fed, by input. Giving it to a run goes back to this point.
func (s *State) Values() Values { return s.state.Values() }

// Reset puts the state back at its start.
func (s *State) Reset() { s.state.Reset() }
