package scheduler

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/tenon/tenon/scheduler/internal/account"
	"github.com/tenon/tenon/tensor"
)

// sharedCaches stands for the growing caches that a state and its clones have in common. None
// of them writes there: a run copies them to new memory, unless its state is the last owner.
type sharedCaches struct {
	owners atomic.Int32
	charge *account.StateCharge
}

func (s *programState) clone() (*programState, error) {
	if s.plan.closed {
		return nil, ErrClosed
	}
	defer runtime.KeepAlive(s) // its cleanup frees what is being read
	clone := s.plan.newState()
	for i, f := range s.plan.feeds {
		switch kept := s.onDevice(i); {
		case kept != nil:
			t, err := kept.download()
			if err != nil {
				clone.close()
				return nil, err
			}
			clone.advance(i, t)
		case f.grows:
			clone.current[i], clone.spare[i] = s.current[i], s.spare[i]
		case s.current[i] != nil:
			clone.current[i] = s.current[i].Clone()
		}
	}
	if s.shared == nil {
		s.shared = &sharedCaches{charge: &account.StateCharge{Account: s.plan.account}}
		s.shared.owners.Store(1)
		runtime.AddCleanup(s.shared, func(c *account.StateCharge) { c.Set(0) }, s.shared.charge)
		had := s.charge.Bytes()
		s.recount()
		s.shared.charge.Set(had - s.charge.Bytes())
	}
	s.shared.owners.Add(1)
	clone.shared = s.shared
	clone.recount()
	return clone, nil
}

// leaveShared is called once the state has caches of its own, or none.
func (s *programState) leaveShared() {
	if s.shared != nil && s.shared.owners.Add(-1) == 0 {
		s.shared.charge.Set(0)
	}
	s.shared = nil
}

func (s *programState) truncate(length int) error {
	p := s.plan
	if p.closed {
		return ErrClosed
	}
	if p.feeds == nil {
		return errors.New("the model has no feedback, want a cache of keys and values")
	}
	defer runtime.KeepAlive(s) // its cleanup frees what is being read
	caches := slices.Clone(s.current)
	for i, f := range p.feeds {
		name := p.inputs[f.input].name
		if !f.grows {
			return fmt.Errorf("input %q is no cache that grows in place, want only such to truncate", name)
		}
		if kept := s.onDevice(i); kept != nil {
			t, err := kept.download()
			if err != nil {
				return fmt.Errorf("input %q: %w", name, err)
			}
			caches[i] = t
		}
		has := 0
		if caches[i] != nil {
			has = caches[i].Dims()[0]
		}
		if length < 0 || length > has {
			return fmt.Errorf("input %q: the length to keep is %d, want 0 to %d", name, length, has)
		}
	}
	for i, t := range caches {
		if t == nil {
			continue
		}
		if kept := s.onDevice(i); kept != nil {
			kept.holds, s.spare[i] = false, t
		}
		s.current[i] = tensor.Wrap(t.DType(), t.Pointer(), slices.Concat([]int{length}, t.Dims()[1:]))
	}
	s.recount()
	return nil
}
