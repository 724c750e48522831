package scheduler

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/tensor"
)

// semaphore is a readers' and writer's lock whose waits end with their context.
type semaphore struct {
	gate    chan struct{} // held to enter, and all through a turn alone
	left    chan struct{} // signals that a run has left
	running atomic.Int64
}

func newSemaphore() *semaphore {
	return &semaphore{gate: make(chan struct{}, 1), left: make(chan struct{}, 1)}
}

// take calls run beside others, or once they have all left.
func (s *semaphore) take(ctx context.Context, alone bool, run func() error) error {
	select {
	case s.gate <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if !alone {
		s.running.Add(1)
		<-s.gate
		defer s.leave()
		return run()
	}
	defer func() { <-s.gate }()
	for s.running.Load() > 0 {
		select {
		case <-s.left:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return run()
}

func (s *semaphore) leave() {
	s.running.Add(-1)
	select {
	case s.left <- struct{}{}:
	default:
	}
}

// runSharing runs beside others if the devices have room, and else waits to have their memory to itself.
func (p *program) runSharing(ctx context.Context, in, out map[string]tensor.Value, state *kept, granted *int64) error {
	crowded := false
	attempt := func() error {
		r := p.borrow(granted)
		r.deviceRun.delivering, r.kept = false, state
		err := p.runOn(ctx, r, in, out)
		r.kept, crowded = nil, false
		if errors.Is(err, backend.ErrDeviceMemory) {
			crowded, r.spoiled = !r.deviceRun.delivering, true
		}
		p.giveBack(r)
		return err
	}
	if err := p.semaphore.take(ctx, false, attempt); !crowded {
		return err
	}
	err := p.semaphore.take(ctx, true, func() error {
		p.runners.freeIdle()
		return attempt()
	})
	if crowded && state != nil && errors.Is(err, backend.ErrDeviceMemory) {
		return errNoRoom
	}
	return err
}
