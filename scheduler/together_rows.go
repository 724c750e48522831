package scheduler

import (
	"errors"
	"slices"
	"sync"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

const (
	// maxStackedRows is the most that a run adds to a stack. With more, arithmetic bounds its product, and copying them gains nothing.
	maxStackedRows = 32
	// maxStackHeights bounds the numbers of rows for which each step stays bound.
	maxStackHeights = 32
)

var errNotStackable = errors.New("the rows cannot be stacked")

// stacks is what a program keeps for running steps on the rows of several runs.
type stacks struct {
	listing sync.Once
	steps   []stackable

	mutex sync.Mutex
	bound map[stackKey]*stacked
}

// stackable is a step that applies constant weights to each row by itself. Its output and its other inputs have
// the rows along one axis, but for a scalar, such as the scale of a run's codes, which a stack repeats in a column.
type stackable struct{ step, axis int }

type stackKey struct {
	stackable
	rows int
}

// stacked is a step that is bound for so many rows. It never changes.
type stacked struct {
	task    [1]task
	cells   []backend.Cell // the absent one, the output, and then the inputs
	sources []int32        // the slot that each stands for in a member
	rows    []placement    // the cells that have the members' rows, the output first
	axis    int
	bytes   int
}

func (p *program) stackable() []stackable {
	p.stacks.listing.Do(func() {
		for i, s := range p.steps {
			if _, costly := s.op.(operator.Coster); !costly || len(s.out) == 0 || slices.ContainsFunc(s.out[1:], func(slot int32) bool { return slot != 0 }) {
				continue
			}
			// A layer has its rows along the last axis but one, and a mixture of experts along the first.
			axes := []int{p.slots[s.out[0]].info.Rank() - 2, 0}
			if at := slices.IndexFunc(axes, func(axis int) bool { return axes[0] >= 0 && p.stacksAlong(s, axis) }); at >= 0 {
				p.stacks.steps = append(p.stacks.steps, stackable{i, axes[at]})
			}
		}
	})
	return p.stacks.steps
}

func (s *slot) isConstant() bool { return s.released || s.info.Const != nil }

// asStack describes a value with so many rows, and returns the axis that has them.
func asStack(info operator.Info, axis int, rows tensor.Dim) (operator.Info, int) {
	if info.Rank() == 0 {
		return operator.Tensor(info.DType, rows, tensor.Fixed(1)), 0
	}
	return operator.Tensor(info.DType, slices.Concat(info.Shape[:axis], tensor.Shape{rows}, info.Shape[axis+1:])...), axis
}

func (p *program) stacksAlong(s *step, axis int) bool {
	// A symbol in the place of the rows keeps a dim of 1 from passing for one that is broadcast.
	rows, weighted := tensor.Symbol("rows"), false
	in, want := make([]operator.Info, len(s.in)), make([]int, len(s.in))
	for i, at := range s.in {
		info := p.slots[at].info
		switch {
		case at == 0 || p.slots[at].isConstant():
			in[i], want[i] = info, operator.Whole
			weighted = weighted || info.Rank() >= 2
		case info.Rank() != 0 && info.Rank() <= axis || info.DType == tensor.String || slices.Contains(s.shaping, i):
			return false
		default:
			in[i], want[i] = asStack(info, axis, rows)
		}
	}
	out, _ := asStack(p.slots[s.out[0]].info, axis, rows)
	axes := operator.InputAxes(s.op, in, operator.OutputAxis{Info: out, Axis: axis})
	for i, at := range s.in {
		if axes == nil || at != 0 && axes[i] != want[i] {
			return false
		}
	}
	return weighted
}

// rowsAt returns the member's number of rows in a step, or 0 unless that is its next and its values there are plain rows.
func (m *member) rowsAt(s stackable) int {
	if m.err != nil || len(m.tasks) == 0 || m.tasks[0].index != s.step || m.tasks[0].allocates || m.tasks[0].ready.Views != nil {
		return 0
	}
	t := &m.tasks[0]
	rows := rowsOf(&m.frame.Cells[t.out[0]], s.axis)
	for _, slot := range t.in {
		if c := &m.frame.Cells[slot]; slot != 0 && !m.plan.slots[slot].isConstant() && len(c.Dims) > 0 && rowsOf(c, s.axis) != rows {
			return 0
		}
	}
	return rows
}

// rowsOf is 0 unless all dims before the rows are 1.
func rowsOf(c *backend.Cell, axis int) int {
	if c.Bytes == 0 || slices.ContainsFunc(c.Dims[:axis], func(size int) bool { return size != 1 }) {
		return 0
	}
	return c.Dims[axis]
}

// fits reports whether the member's rows have the dims of the stack's.
func (s *stacked) fits(m *member) bool {
	return !slices.ContainsFunc(s.rows, func(p placement) bool {
		dims := m.frame.Cells[s.sources[p.slot]].Dims
		return len(dims) > 0 && !slices.Equal(dims[s.axis+1:], s.cells[p.slot].Dims[s.axis+1:])
	})
}

// runStacked does a step for all the members that have come to it. Whoever it leaves out, for any reason, does it alone.
func (c *convoy) runStacked(lead *runner, s stackable) {
	c.stack = c.stack[:0]
	total := 0
	for i := range c.members {
		if rows := c.members[i].rowsAt(s); 0 < rows && rows <= maxStackedRows {
			c.stack, total = append(c.stack, &c.members[i]), total+rows
		}
	}
	if len(c.stack) > 1 && lead.runRows(c.stack, stackKey{s, total}) == nil {
		for _, m := range c.stack {
			m.tasks = m.tasks[1:]
		}
	}
}

func (r *runner) runRows(members []*member, key stackKey) (err error) {
	defer r.recoverInto(&err)
	s, err := r.plan.stackFor(key, members[0])
	if err != nil {
		return err
	}
	if slices.ContainsFunc(members, func(m *member) bool { return !s.fits(m) }) {
		return errNotStackable
	}
	scratch := s.task[0].ready.Scratch
	if err := r.usage.runAccount.need(int64(s.bytes + scratch)); err != nil {
		return err
	}
	r.binding = nil // whose cells are replaced
	r.arena.reserve(s.bytes, r.plan.allocate)
	r.reserveScratch(scratch)
	r.frame.Cells = append(r.frame.Cells[:0], s.cells...)
	r.place(s.rows, r.arena.data)
	for _, p := range s.rows[1:] {
		rest := cellBytes(&r.frame.Cells[p.slot])
		for _, m := range members {
			c, copies := &m.frame.Cells[s.sources[p.slot]], 1
			if len(c.Dims) == 0 {
				copies = m.rowsAt(key.stackable)
			}
			for range copies {
				rest = rest[copy(rest, cellBytes(c)):]
			}
		}
	}
	if err := r.runTasks(s.task[:]); err != nil {
		return err
	}
	out := s.rows[0].slot
	rest := cellBytes(&r.frame.Cells[out])
	for _, m := range members {
		rest = rest[copy(cellBytes(&m.frame.Cells[s.sources[out]]), rest):]
	}
	return nil
}

// stackFor returns a step that is bound for rows as wide as the member's.
func (p *program) stackFor(key stackKey, m *member) (*stacked, error) {
	p.stacks.mutex.Lock()
	defer p.stacks.mutex.Unlock()
	if s := p.stacks.bound[key]; s != nil && s.fits(m) {
		return s, nil
	}
	s, err := p.bindStack(key, m.frame.Cells, m.tasks[0].ahead)
	if err != nil {
		return nil, err
	}
	if p.stacks.bound == nil || len(p.stacks.bound) >= maxStackHeights*len(p.stacks.steps) {
		p.stacks.bound = map[stackKey]*stacked{}
	}
	p.stacks.bound[key] = s
	return s, nil
}

func (p *program) bindStack(key stackKey, like []backend.Cell, ahead pool.Ahead) (*stacked, error) {
	original := p.steps[key.step]
	s := &stacked{cells: make([]backend.Cell, 1), sources: make([]int32, 1), axis: key.axis}
	add := func(slot int32) (int32, operator.Info) {
		if slot == 0 {
			return 0, operator.Info{}
		}
		at, c, info := int32(len(s.cells)), like[slot], p.slots[slot].info
		if !p.slots[slot].isConstant() {
			info, _ = asStack(describe(&c, info), key.axis, tensor.Fixed(key.rows))
			c = backend.Cell{DType: c.DType, Dims: info.Dims(), Bytes: info.Len() * c.DType.Size()}
			s.rows = append(s.rows, placement{at, s.bytes})
			s.bytes += (c.Bytes + 2*cacheLine - 1) &^ (cacheLine - 1)
		}
		s.cells, s.sources = append(s.cells, c), append(s.sources, slot)
		return at, info
	}
	moved := *original
	moved.in, moved.out = make([]int32, len(original.in)), make([]int32, len(original.out))
	moved.out[0], _ = add(original.out[0])
	in := make([]operator.Info, len(original.in))
	for i, slot := range original.in {
		moved.in[i], in[i] = add(slot)
	}
	ready, err := p.prepare(original, in)
	if err != nil {
		return nil, err
	}
	if ready.idle() || ready.Views != nil || !slices.Equal(ready.dims[0], s.cells[moved.out[0]].Dims) {
		return nil, errNotStackable
	}
	s.task[0] = task{step: &moved, index: key.step, ready: ready, ahead: ahead}
	return s, p.limit.Check("a run", int64(s.bytes+ready.Scratch))
}
