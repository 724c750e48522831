package tenon

import (
	"context"
	"runtime"

	"github.com/tenon/tenon/scheduler"
)

// State is one conversation or stream with a model that was opened with
// [Feedback]: each run's outputs feed the next run. A decoder's cache of keys
// and values grows in place, so a token costs no copy of the past. Values that a
// device computes stay there, for as long as it has room.
//
// A fed input starts as zeros, with no elements along an axis that runs make
// longer. To start from other values, give them among a run's inputs.
//
// A State is for one goroutine at a time; a model may have any number.
type State struct {
	model   *Model
	state   *scheduler.State
	cleanup runtime.Cleanup
	closed  bool
}

// NewState returns a state at its start.
func (m *Model) NewState() *State { return m.adopt(m.scheduler.Main().NewState()) }

func (m *Model) adopt(state *scheduler.State) *State {
	s := &State{model: m, state: state}
	m.states.add()
	// Closing a model waits for its runs, and a cleanup must not hold up others.
	s.cleanup = runtime.AddCleanup(s, func(m *Model) { go func() { _ = m.dropState() }() }, m)
	return s
}

// Close ends the state, whose runs then fail with [ErrClosed], and gives back its memory on a device.
// Garbage collection does the same, but later. A model that a [Holder] has replaced stays open until then.
func (s *State) Close() error {
	if s.closed {
		return nil
	}
	s.closed = true
	s.cleanup.Stop()
	s.state.Close()
	defer runtime.KeepAlive(s) // or the cleanup might be queued before it is stopped
	return s.model.dropState()
}

// Run is [Model.Run] that advances the state. A run that fails leaves it as it was.
func (s *State) Run(ctx context.Context, in Values) (Values, error) { return run(ctx, in, s.RunInto) }

// RunInto is [Model.RunInto] that advances the state.
func (s *State) RunInto(ctx context.Context, in, out Values) error {
	defer runtime.KeepAlive(s) // or its cleanup might close a model that a holder has replaced
	return s.state.Run(ctx, in, out)
}

// Turn is one state's part in [Model.RunTogether].
type Turn struct {
	State   *State
	In, Out Values
	Err     error // is set by the run
}

// RunTogether does [State.RunInto] for each turn, and reads the weights once for them all: each product with weights takes the rows
// of all the turns, and every other step is done for each. The states may be at different lengths. A turn's results
// are those that it would get alone, up to rounding, and so is its error. No turn's outputs may be another's inputs or outputs.
func (m *Model) RunTogether(ctx context.Context, turns []Turn) {
	list := m.idleTurns.Swap(nil)
	if list == nil {
		list = new([]scheduler.Turn)
	}
	defer m.idleTurns.Store(list)
	defer runtime.KeepAlive(turns) // or a state's cleanup might close a model that a holder has replaced
	*list = (*list)[:0]
	for _, t := range turns {
		*list = append(*list, scheduler.Turn{State: t.State.state, In: t.In, Out: t.Out})
	}
	defer clear(*list)
	m.scheduler.Main().RunTogether(ctx, *list)
	for i, t := range *list {
		turns[i].Err = t.Err
	}
}

// Values returns a copy of what the next run would be fed, by input. Giving it to a run goes back to this point.
// In the place of a value that a device fails to give back is one that is no tensor, and fails a run with the reason.
func (s *State) Values() Values { return s.state.Values() }

// Reset puts the state back at its start.
func (s *State) Reset() { s.state.Reset() }

// Clone returns an independent state at the same point, which another goroutine may use. It shares a cache that
// grows in place on the host: a run copies that only if another open state still has it.
func (s *State) Clone() (*State, error) {
	defer runtime.KeepAlive(s) // or its cleanup might close a model that a holder has replaced
	state, err := s.state.Clone()
	if err != nil {
		return nil, err
	}
	return s.model.adopt(state), nil
}

// Truncate keeps the first length positions of a decoder's cache, and copies nothing on the host.
// It fails, and changes nothing, unless each fed value is a cache that grows in place and is at least so long.
func (s *State) Truncate(length int) error { return s.state.Truncate(length) }
