package scheduler

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
)

// maxStretch bounds a recording, whose dependencies take time by the square of its length to find.
const maxStretch = 1024

// routes is how a binding uses devices. A value on a device has a cell of its own, after those of the plan's slots.
type routes struct {
	twins     map[twinKey]int32
	deviceOf  []*deviceState // by cell; nil unless it is a twin
	takenBy   []*deviceState // by input: the one device that reads it, if the host does not
	areas     []area         // by device
	stretches []stretch
}

type twinKey struct {
	slot   int32
	device *deviceState
}

// area is the layout of a run's buffer on one device: values, then scratch, then faults.
type area struct {
	values          []placement
	scratch, faults int // offsets
	scratchBytes    int
	failing         []*task
}

func (a *area) size() int { return a.faults + len(a.failing)*faultBytes }

// stretch is a series of tasks in one place. Copies count as the host's.
type stretch struct {
	device *deviceState
	tasks  []task
}

// The operators of the copies that a binding adds.
type (
	upload   struct{ operator.Identity }
	download struct{ operator.Identity }
)

type router struct {
	*routes
	plan         *program
	binding      *binding
	first, tasks []task

	// By slot:
	madeOn              []*deviceState // if the host does not have it yet
	hostReads, computed []bool
}

// route moves the values of tasks on devices there, and adds a copy wherever a value is first needed in another place.
func (p *program) route(b *binding) {
	if !slices.ContainsFunc(b.tasks, func(t task) bool { return t.runsOn() != nil }) {
		return
	}
	slots, twins := len(p.slots), len(b.tasks)+len(p.inputs)+len(p.outputs)
	b.routes = &routes{twins: make(map[twinKey]int32, twins), deviceOf: make([]*deviceState, slots, slots+twins), areas: make([]area, len(p.devices))}
	b.cells = slices.Grow(b.cells, twins)
	r := &router{
		routes: b.routes, plan: p, binding: b, tasks: make([]task, 0, len(b.tasks)),
		madeOn: make([]*deviceState, slots), hostReads: make([]bool, slots), computed: make([]bool, slots),
	}
	for _, t := range b.tasks {
		if t.runsOn() != nil {
			t.step = r.move(t.step, t.runsOn())
		} else {
			for _, slot := range t.in {
				r.bringHome(slot)
			}
		}
		r.tasks = append(r.tasks, t)
		for _, slot := range p.steps[t.index].out {
			r.computed[slot] = true
		}
	}
	b.tasks = slices.Concat(r.first, r.tasks)
	for i, slot := range b.results {
		if on := r.madeOn[slot]; on != nil {
			b.results[i] = r.twins[twinKey{slot, on}]
		} else {
			r.hostReads[slot] = true
		}
	}
	r.takenBy = lists.Map(p.inputs, r.onlyTaker)
}

func (t *task) runsOn() *deviceState {
	if t.ready == nil {
		return nil
	}
	return t.ready.device
}

func (r *router) move(s *step, to *deviceState) *step {
	moved := *s
	moved.in, moved.out = slices.Clone(s.in), slices.Clone(s.out)
	for i, slot := range s.in {
		if r.plan.passes(s, i) && r.binding.cells[slot].Bytes > 0 {
			moved.in[i] = r.send(slot, to)
		}
	}
	for i, slot := range s.out {
		if r.binding.cells[slot].Bytes > 0 {
			moved.out[i], r.madeOn[slot] = r.newTwin(slot, to), to
		}
	}
	return &moved
}

func (r *router) newTwin(slot int32, on *deviceState) int32 {
	b := r.binding
	c, twin := b.cells[slot], int32(len(b.cells))
	b.cells = append(b.cells, backend.Cell{DType: c.DType, Dims: c.Dims, Bytes: c.Bytes})
	r.twins[twinKey{slot, on}], r.deviceOf = twin, append(r.deviceOf, on)
	return twin
}

// send returns the cell of a slot on a device. What is there from the start is
// copied first of all, so that the device's work is not interrupted.
func (r *router) send(slot int32, to *deviceState) int32 {
	if twin, there := r.twins[twinKey{slot, to}]; there {
		return twin
	}
	if r.madeOn[slot] != nil {
		r.bringHome(slot)
	}
	twin := r.newTwin(slot, to)
	t := r.copyTask(upload{}, slot, slot, twin, to, func(f frame) error {
		switch from := f.InSpan(0); {
		case from == f.OutSpan(0): // a cache that grows in place
			return nil
		case from.Buffer != nil:
			return f.deviceRun.queues[to.index].Copy(f.OutSpan(0), from)
		}
		return f.deviceRun.queues[to.index].Write(f.OutSpan(0), backend.In[uint8](f.Frame, 0))
	})
	if r.computed[slot] {
		r.tasks = append(r.tasks, t)
	} else {
		r.first = append(r.first, t)
	}
	return twin
}

func (r *router) bringHome(slot int32) {
	r.hostReads[slot] = true
	if from := r.madeOn[slot]; from != nil {
		r.madeOn[slot] = nil
		r.tasks = append(r.tasks, r.copyTask(download{}, slot, r.twins[twinKey{slot, from}], slot, from, func(f frame) error {
			return f.deviceRun.queues[from.index].Read(backend.Out[uint8](f.Frame, 0), f.InSpan(0))
		}))
	}
}

func (r *router) copyTask(op operator.Operator, slot, from, to int32, on *deviceState, run action) task {
	info := []operator.Info{describe(&r.binding.cells[slot], operator.Info{})}
	return task{
		step:  &step{name: r.plan.slots[slot].name, op: op, in: []int32{from}, out: []int32{to}, backend: on.backend},
		ready: &prepared{in: info, out: info, own: run, kernel: "copy"},
	}
}

func (r *router) onlyTaker(input port) (taker *deviceState) {
	for _, on := range r.plan.devices {
		if _, takes := r.twins[twinKey{input.slot, on}]; takes && (taker != nil || r.hostReads[input.slot]) {
			return nil
		} else if takes {
			taker = on
		}
	}
	return taker
}

// finish groups the tasks that are left after layout, and completes each device's area.
func (r *routes) finish(tasks []task) {
	start := 0
	for i := range tasks {
		t := &tasks[i]
		if on := t.runsOn(); on != nil {
			a := &r.areas[on.index]
			a.scratchBytes = max(a.scratchBytes, t.ready.Scratch)
			if t.ready.Explain != nil {
				t.faultAt, a.failing = len(a.failing), append(a.failing, t)
			}
		}
		if end := i + 1; end == len(tasks) || tasks[end].runsOn() != t.runsOn() || end-start == maxStretch {
			r.stretches, start = append(r.stretches, stretch{t.runsOn(), tasks[start:end]}), end
		}
	}
	for i := range r.areas {
		r.areas[i].faults = r.areas[i].scratch + r.areas[i].scratchBytes
	}
}

// largestMovable returns the estimate of the largest step that could leave a device on which the run does not fit, or 0.
func (p *program) largestMovable(b *binding) (largest int64) {
	if b.routes == nil {
		return 0
	}
	for i, ready := range b.prepared {
		if ready != nil && ready.device != nil && !p.steps[i].forced && int64(b.routes.areas[ready.device.index].size()) > ready.device.spare(p) {
			largest = max(largest, ready.estimate)
		}
	}
	return largest
}

func (p *program) claimArenas(b *binding) {
	for i := 0; b.routes != nil && i < len(p.devices); i++ {
		p.devices[i].claim(p, int64(b.routes.areas[i].size()))
	}
}
