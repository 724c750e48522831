package scheduler

import (
	"context"
	"slices"

	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/tensor"
)

// Turn is one state's part in [Plan.RunTogether].
type Turn struct {
	State   *State
	In, Out map[string]tensor.Value
	Err     error // is set by the run
}

// RunTogether does [State.Run] for each turn. The plan's states go through its steps side by side, and a product with
// weights is computed once, for the rows of them all. That changes their results by no more than rounding.
// No turn's outputs may be another's inputs or outputs.
func (p *Plan) RunTogether(ctx context.Context, turns []Turn) {
	c := p.idleConvoy.Swap(nil)
	if c == nil {
		c = new(convoy)
	}
	defer p.idleConvoy.Store(c)
	c.members = slices.Grow(c.members[:0], len(turns))[:len(turns)]
	defer clear(c.members)
	if len(turns) > 1 && ctx.Err() == nil {
		p.mutex.RLock()
		c.run(ctx, p.program, turns)
		p.mutex.RUnlock()
	}
	// Alone, a run can wait for room or change plans, and its fault is its own.
	for i := range turns {
		turns[i].Err = nil
		if !c.members[i].succeeded {
			turns[i].Err = turns[i].State.Run(ctx, turns[i].In, turns[i].Out)
		}
	}
}

// convoy is the runs of several states, each with a runner of its own.
type convoy struct {
	members []member // by turn
	until   int      // the step that they are going to
	stack   []*member
}

type member struct {
	*runner          // nil if the turn is not in the convoy
	tasks     []task // that are left
	err       error
	succeeded bool
}

func (c *convoy) run(ctx context.Context, p *program, turns []Turn) {
	if p.closed || p.devices != nil || p.stackable() == nil {
		return
	}
	lead := p.borrow(new(int64))
	lead.ctx, lead.frame.Team.Done = ctx, ctx.Done()
	pool.Begin()
	for i := range turns {
		s := turns[i].State
		again := slices.ContainsFunc(turns[:i], func(earlier Turn) bool { return earlier.State == s })
		if s.current != nil && s.current.plan == p && turns[i].Out != nil && !again {
			c.members[i].start(ctx, &turns[i])
		}
	}
	lead.frame.Team.Start()
	for _, s := range p.stackable() {
		c.advance(lead, s.step)
		c.runStacked(lead, s)
	}
	c.advance(lead, len(p.steps))
	pool.End()
	// In this order each finds the same runner next time, with its binding.
	for i := range slices.Backward(turns) {
		c.members[i].finish(ctx, &turns[i])
	}
	lead.forget()
	p.giveBack(lead)
}

func (m *member) start(ctx context.Context, t *Turn) {
	s := t.State.current
	m.runner = s.plan.borrow(new(int64))
	m.try(func() error { return s.begin(t.In, t.Out) })
	m.try(func() error { return m.enter(ctx, s.in, s.out) })
	m.try(func() error { return m.runner.start(m.in, m.out) })
	if m.err == nil {
		m.tasks = m.binding.tasks
	}
}

// try does a part of the member's run, unless an earlier one has failed.
func (m *member) try(part func() error) {
	if m.err == nil {
		defer m.recoverInto(&m.err)
		m.err = part()
	}
}

// advance takes each member through its tasks before a step.
func (c *convoy) advance(lead *runner, step int) {
	c.until = step
	// Enough members keep the threads busy with fewer handovers than their own loops would.
	if p := lead.plan; p.observe == nil && len(c.members) >= 2*p.threads && slices.ContainsFunc(c.members, c.isBehind) {
		lead.frame.Team.Loop(len(c.members), 1, c)
	}
	c.Run(0, 0, len(c.members)) // the loop ends early if the run is cancelled, which a member must find out
}

func (c *convoy) isBehind(m member) bool {
	return m.err == nil && len(m.tasks) > 0 && m.tasks[0].index < c.until
}

// Run implements [pool.Body].
func (c *convoy) Run(_, lo, hi int) {
	for i := lo; i < hi; i++ {
		if c.isBehind(c.members[i]) {
			c.members[i].runBefore(c.until)
		}
	}
}

func (m *member) runBefore(step int) {
	count := 0
	for count < len(m.tasks) && m.tasks[count].index < step {
		count++
	}
	m.try(func() error { return m.runTasks(m.tasks[:count]) })
	m.tasks = m.tasks[count:]
}

func (m *member) finish(ctx context.Context, t *Turn) {
	if m.runner == nil {
		return
	}
	s := t.State.current
	defer s.forget()
	m.try(func() error { return m.collect(m.out) })
	m.succeeded = m.leave(ctx, s.out, m.err) == nil
	s.plan.giveBack(m.runner)
	if m.succeeded {
		s.commit(t.Out, nil)
	}
}
