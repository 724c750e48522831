package scheduler

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/tensor"
)

// turns is a readers' and writer's lock whose waits end with their context.
type turns struct {
	gate    chan struct{} // held to enter, and all through a turn alone
	left    chan struct{} // signals that a run has left
	running atomic.Int64
}

func newTurns() *turns { return &turns{gate: make(chan struct{}, 1), left: make(chan struct{}, 1)} }

// take calls run beside others, or once they have all left.
func (t *turns) take(ctx context.Context, alone bool, run func() error) error {
	select {
	case t.gate <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if !alone {
		t.running.Add(1)
		<-t.gate
		defer t.leave()
		return run()
	}
	defer func() { <-t.gate }()
	for t.running.Load() > 0 {
		select {
		case <-t.left:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return run()
}

func (t *turns) leave() {
	t.running.Add(-1)
	select {
	case t.left <- struct{}{}:
	default:
	}
}

// runSharing runs beside others if the devices have room, and else waits to have their memory to itself.
func (p *program) runSharing(ctx context.Context, in, out map[string]tensor.Value, state *kept, granted *int64) error {
	crowded := false
	attempt := func() error {
		r := p.borrow(granted)
		r.devices.delivering, r.kept = false, state
		err := p.runOn(ctx, r, in, out)
		r.kept, crowded = nil, false
		if errors.Is(err, backend.ErrDeviceMemory) {
			crowded, r.spoiled = !r.devices.delivering, true
		}
		p.giveBack(r)
		return err
	}
	if err := p.turns.take(ctx, false, attempt); !crowded {
		return err
	}
	err := p.turns.take(ctx, true, func() error {
		p.runners.freeIdle()
		return attempt()
	})
	if crowded && state != nil && errors.Is(err, backend.ErrDeviceMemory) {
		return errNoRoom
	}
	return err
}
