package scheduler

import (
	"context"
	"maps"

	"github.com/tenon/tenon/tensor"
)

// State carries a plan's feedback from one run to the next. It is for one goroutine at a time.
// A fed input starts as zeros, with no elements along an axis that runs make longer, unless a run is given it.
type State struct {
	plan    *Plan
	current *programState // of the plan's program, or of a variant; nil once it is closed
}

// NewState returns a state at its start.
func (p *Plan) NewState() *State {
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	return &State{p, p.program.newState()}
}

// Run is [Plan.Run] that advances the state. A run that fails leaves it as it was.
func (s *State) Run(ctx context.Context, in, out map[string]tensor.Value) error {
	if out == nil {
		return errNilOutputs
	}
	if s.current == nil {
		return ErrClosed
	}
	s.plan.mutex.RLock()
	defer s.plan.mutex.RUnlock()
	if err := s.current.step(ctx, in, out); err != nil {
		return s.plan.variants.retry(ctx, err, func(other *program) error { return s.moveTo(ctx, other, in, out) })
	}
	return nil
}

// moveTo runs another program from where the state is, and stays with it if that works, unless it only starts a state.
func (s *State) moveTo(ctx context.Context, other *program, in, out map[string]tensor.Value) error {
	moved, all := other.newState(), s.current.values()
	maps.Copy(all, in)
	if err := moved.step(ctx, all, out); err != nil {
		moved.close()
		return err
	}
	if other.branch != nil && other.branch.starts {
		defer moved.close()
		return s.current.takeOver(moved.values())
	}
	s.current.close()
	s.current = moved
	return nil
}

// Values returns a copy of what the next run would be fed, by input. It is empty at the start.
func (s *State) Values() map[string]tensor.Value {
	if s.current == nil {
		return map[string]tensor.Value{}
	}
	return s.current.values()
}

// Reset puts the state back at its start, and keeps its memory.
func (s *State) Reset() {
	if s.current != nil {
		s.current.reset()
	}
}

// Clone returns a state at the same point. Caches that grow in place on the host are shared; all else is copied to the host.
func (s *State) Clone() (*State, error) {
	if s.current == nil {
		return nil, ErrClosed
	}
	s.plan.mutex.RLock()
	defer s.plan.mutex.RUnlock()
	clone, err := s.current.clone()
	if err != nil {
		return nil, err
	}
	return &State{s.plan, clone}, nil
}

// Truncate keeps the first positions of each cache. Those on a device come to the host until the next run.
// It fails, and changes nothing, unless each fed value grows in place and is at least so long.
func (s *State) Truncate(length int) error {
	if s.current == nil {
		return ErrClosed
	}
	s.plan.mutex.RLock()
	defer s.plan.mutex.RUnlock()
	return s.current.truncate(length)
}

// Close gives back the state's memory. Later runs fail with [ErrClosed].
func (s *State) Close() {
	if s.current != nil {
		s.current.close()
		s.current = nil
	}
}
