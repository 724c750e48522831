package scheduler

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/scheduler/internal/account"
)

// runAccount adds up the memory of one run, over its runner and those of its bodies.
type runAccount struct {
	owner *runner // each of whose runs starts it afresh
	held  int64
	run   uint64 // counts the runs

	host, device demand
	charged      int64 // to the plan's account; at least the host's peak
}

// need charges the account for a run that holds so many bytes, unless an earlier one has.
func (l *runAccount) need(bytes int64) error {
	if bytes <= l.host.recent {
		return nil
	}
	return l.grow(bytes)
}

func (l *runAccount) grow(bytes int64) error {
	if bytes > l.charged && !l.owner.plan.account.Take(l.charged, bytes-l.charged) {
		if l.owner.current == nil {
			return &account.Shortfall{Least: bytes, Wish: bytes}
		}
		// A run that is under way may grow further, and doubling keeps its fresh starts few.
		return &account.Shortfall{Least: bytes, Wish: 2 * bytes}
	}
	l.charged = max(l.charged, bytes)
	l.host.note(bytes)
	return nil
}

// refund lowers the charge to so many bytes.
func (l *runAccount) refund(to int64) {
	l.owner.plan.account.Add(limits.Usage{Arenas: to - l.charged})
	l.charged = to
}

// runnerUsage is one runner's part of a runAccount.
type runnerUsage struct {
	runAccount *runAccount
	run        uint64
	planned    int64    // by its binding
	inStorage  []stored // by storage
}

// stored is what a runAccount has for a value outside the arena.
type stored struct {
	bytes   int64
	backing *backend.Backing // in place of bytes, for a sequence that may share its items with others
}

func (l *runAccount) remove(s stored) {
	l.held -= s.bytes
	if b := s.backing; b != nil {
		b.Holders--
		if b.Holders == 0 {
			l.held, b.Counted = l.held-b.Counted, 0
		}
	}
}

// holdPlanned enters the memory of the runner's binding.
func (r *runner) holdPlanned() error {
	h := &r.usage
	if h.runAccount.owner == r {
		if r.binding.storages == 0 {
			return h.runAccount.need(r.plannedBytes) // nothing will be added to what binding has checked
		}
		h.runAccount.held, h.runAccount.run = 0, h.runAccount.run+1
	}
	if h.run != h.runAccount.run {
		h.run, h.planned = h.runAccount.run, 0
		clear(h.inStorage)
	}
	h.runAccount.held, h.planned = h.runAccount.held-h.planned+r.plannedBytes, r.plannedBytes
	if err := r.plan.limit.Check("a run", h.runAccount.held); err != nil {
		return err
	}
	return h.runAccount.need(h.runAccount.held)
}

// vacate lets go of the values that the task's outputs will replace.
func (r *runner) vacate(t *task) {
	h := &r.usage
	for len(h.inStorage) < r.binding.storages {
		h.inStorage = append(h.inStorage, stored{})
	}
	for _, p := range t.stored {
		h.runAccount.remove(h.inStorage[p.offset])
		h.inStorage[p.offset] = stored{}
	}
	for _, slot := range t.replaced {
		r.frame.Cells[slot].Data, r.frame.Cells[slot].Value = nil, nil
	}
	r.frame.Limit.Held = h.runAccount.held
}

// holdOutputs enters the task's outputs, and measures strings and containers, whose size dims do not tell.
func (r *runner) holdOutputs(t *task) error {
	h, most := &r.usage, r.plan.limit
	for _, p := range t.stored {
		cell := &r.frame.Cells[p.slot]
		size, backing := cell.HeldBytes(), cell.Backing()
		most.Held = h.runAccount.held
		if backing != nil {
			most.Held -= backing.Counted
		}
		if err := most.CheckValue("its output", size); err != nil {
			return err
		}
		h.runAccount.held = most.Held + size
		if backing == nil {
			h.inStorage[p.offset].bytes = size
			continue
		}
		backing.Counted = size
		backing.Holders++
		h.inStorage[p.offset].backing = backing
	}
	return h.runAccount.need(h.runAccount.held)
}

// listBorrowed notes the slots that may point to the caller's values.
func (l *layout) listBorrowed(inputs []port) {
	for _, input := range inputs {
		l.borrowed = append(l.borrowed, input.slot)
	}
	for _, placements := range slices.Concat(l.inInputs, l.inOutputs, [][]placement{l.inStorage}) {
		for _, p := range placements {
			l.borrowed = append(l.borrowed, p.slot)
		}
	}
}

// forget drops what points to the caller's values, which an idle runner must not keep from the collector.
func (r *runner) forget() {
	clear(r.in)
	r.ctx, r.frame.Team.Done = nil, nil
	if r.binding == nil {
		return
	}
	for _, slot := range r.binding.borrowed {
		r.frame.Cells[slot].Data, r.frame.Cells[slot].Value = nil, nil
	}
	for _, c := range r.controls {
		c.forget()
	}
}

func (c *controlState) forget() {
	dropValues := func(cells []backend.Cell) {
		for i := range cells {
			cells[i].Value = nil
		}
	}
	dropValues(c.results[1])
	for _, body := range c.bodies {
		dropValues(body.out)
		body.forget()
	}
}
