package generate

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tenon/tenon"
)

// FullPass is about how many answers in progress keep the processor busy. With more, each pass over the weights takes longer in proportion.
const FullPass = 32

// longestPatience bounds how long a pass waits for the sequences of the one before.
const longestPatience = 5 * time.Millisecond

// passes runs the next token of all the sequences that want one, in one pass over the weights. It has no
// goroutine: one of the callers leads each pass, so a sequence that is alone is handed to nobody.
//
// Those of a pass come back a moment apart, each having chosen its token. The next pass waits for
// them, for up to half the time that a pass takes, or they would fall into groups that take turns.
type passes struct {
	model *tenon.Model

	mutex    sync.Mutex
	waiting  []*seat
	led      bool
	number   uint64 // of the last pass
	expected int    // its sequences that have neither come back nor left
	deadline time.Time
	complete chan struct{}

	// The leader's own:
	seats []*seat
	turns []tenon.Turn
	timer *time.Timer
}

// seat is a sequence's place in the passes.
type seat struct {
	turn  tenon.Turn
	pass  uint64 // the last that it was in, or 0 once it has come back or left
	leads bool
	wake  chan struct{} // its turn is done, or it leads
}

func newPasses(model *tenon.Model) *passes {
	return &passes{model: model, complete: make(chan struct{}, 1), timer: time.NewTimer(0)}
}

// run does the seat's turn. Once that has begun with others, it does not stop for the context.
func (p *passes) run(ctx context.Context, s *seat) error {
	if !p.join(s) {
		select {
		case <-s.wake:
		case <-ctx.Done():
			if p.withdraw(s) {
				return ctx.Err()
			}
			<-s.wake
		}
	}
	if s.leads {
		p.lead(ctx)
	}
	return s.turn.Err
}

// join reports whether the seat leads.
func (p *passes) join(s *seat) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.stopExpecting(s)
	p.waiting = append(p.waiting, s)
	if len(p.waiting) == FullPass {
		p.hurry()
	}
	s.leads, p.led = !p.led, true
	return s.leads
}

// withdraw reports false if it is too late.
func (p *passes) withdraw(s *seat) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	at := slices.Index(p.waiting, s)
	if at < 0 || s.leads {
		return false
	}
	p.waiting = slices.Delete(p.waiting, at, at+1)
	return true
}

// leave says that the sequence wants no further token.
func (p *passes) leave(s *seat) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.stopExpecting(s)
}

// stopExpecting is called with the mutex.
func (p *passes) stopExpecting(s *seat) {
	if s.pass == p.number && p.expected > 0 {
		p.expected--
		if p.expected == 0 {
			p.hurry()
		}
	}
	s.pass = 0
}

// hurry makes a leader that waits look again.
func (p *passes) hurry() {
	select {
	case p.complete <- struct{}{}:
	default:
	}
}

func (p *passes) lead(ctx context.Context) {
	for patience := p.gather(); patience > 0; patience = p.gather() {
		p.timer.Reset(patience)
		select {
		case <-p.complete:
		case <-p.timer.C:
		}
		p.timer.Stop()
	}
	for _, s := range p.seats {
		p.turns = append(p.turns, s.turn)
	}
	if len(p.seats) > 1 {
		ctx = context.Background() //nolint:contextcheck // no caller may stop the others' tokens
	}
	start := time.Now()
	p.model.RunTogether(ctx, p.turns)
	p.handOver(time.Since(start))
}

// gather takes the seats for a pass, or else returns how long to wait for more.
func (p *passes) gather() time.Duration {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if patience := time.Until(p.deadline); p.expected > 0 && len(p.waiting) < FullPass && patience > 0 {
		return patience
	}
	p.seats, p.waiting, p.expected = p.waiting, p.seats, 0
	return 0
}

// handOver ends a pass, and finds a leader for the next.
func (p *passes) handOver(took time.Duration) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.number++
	p.expected, p.deadline = len(p.seats), time.Now().Add(min(took/2, longestPatience))
	for i, s := range p.seats {
		s.turn.Err, s.pass = p.turns[i].Err, p.number
		if !s.leads {
			s.wake <- struct{}{}
		}
	}
	clear(p.seats)
	clear(p.turns)
	p.seats, p.turns = p.seats[:0], p.turns[:0]
	p.led = len(p.waiting) > 0
	if p.led {
		p.waiting[0].leads = true
		p.waiting[0].wake <- struct{}{}
	}
}
