package scheduler

import (
	"slices"

	"github.com/tenon/tenon/internal/link"
)

// ledger adds up the memory of one run, over its runner and those of its bodies.
type ledger struct {
	owner *runner // each of whose runs starts it afresh
	held  int64
	run   uint64 // counts the runs
}

// holdings is one runner's part of a ledger.
type holdings struct {
	ledger    *ledger
	run       uint64
	planned   int64   // by its binding
	inStorage []int64 // by storage
}

// holdPlanned enters the memory of the runner's binding.
func (r *runner) holdPlanned() error {
	h := &r.holdings
	if h.ledger.owner == r {
		if r.binding.storages == 0 {
			return nil // nothing will be added to what binding has checked
		}
		h.ledger.held, h.ledger.run = 0, h.ledger.run+1
	}
	if h.run != h.ledger.run {
		h.run, h.planned = h.ledger.run, 0
		clear(h.inStorage)
	}
	h.ledger.held, h.planned = h.ledger.held-h.planned+r.binding.plannedBytes, r.binding.plannedBytes
	return r.plan.limit.Check("a run", h.ledger.held)
}

// vacate takes from the ledger what the task's outputs will replace.
func (r *runner) vacate(t *task) {
	h := &r.holdings
	for len(h.inStorage) < r.binding.storages {
		h.inStorage = append(h.inStorage, 0)
	}
	for _, p := range t.stored {
		h.ledger.held, h.inStorage[p.offset] = h.ledger.held-h.inStorage[p.offset], 0
	}
	r.state.Limit.Held = h.ledger.held
}

// holdOutputs enters the task's outputs, and measures strings and containers, whose size dims do not tell.
func (r *runner) holdOutputs(t *task) error {
	h, most := &r.holdings, r.plan.limit
	for _, p := range t.stored {
		size := heldBytes(&r.state.Cells[p.slot])
		most.Held = h.ledger.held
		if err := most.CheckValue("its output", size); err != nil {
			return err
		}
		h.ledger.held, h.inStorage[p.offset] = h.ledger.held+size, size
	}
	return nil
}

// listLent notes the slots that may point to the caller's values.
func (l *layout) listLent(inputs []port) {
	for _, input := range inputs {
		l.lent = append(l.lent, input.slot)
	}
	for _, placements := range slices.Concat(l.inInputs, l.inOutputs, [][]placement{l.inStorage}) {
		for _, p := range placements {
			l.lent = append(l.lent, p.slot)
		}
	}
}

// forget drops what points to the caller's values, which an idle runner must not keep from the collector.
func (r *runner) forget() {
	clear(r.in)
	r.state.Team.Done = nil
	if r.binding == nil {
		return
	}
	for _, slot := range r.binding.lent {
		r.state.Cells[slot].Data, r.state.Cells[slot].Value = nil, nil
	}
	for _, late := range r.late {
		if late != nil && late.controlState != nil {
			late.forget()
		}
	}
}

func (c *controlState) forget() {
	dropValues := func(cells []link.Cell) {
		for i := range cells {
			cells[i].Value = nil
		}
	}
	dropValues(c.results[1])
	for _, body := range c.bodies {
		if body != nil {
			dropValues(body.out)
			body.forget()
		}
	}
}
