package scheduler

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/tensor"
)

// errCancelled ends a run early, and is replaced by the context's own error.
var errCancelled = errors.New("cancelled")

// runner is the memory and state of one run at a time.
type runner struct {
	plan    *program
	frame   frame
	binding *binding
	key     []byte

	inputDims, openDims []int // of the run, if the program grows
	plannedBytes        int64 // the binding's, with the open outputs

	arena, scratch block
	storages       []*tensor.Tensor
	late           []lateStep      // by step
	controls       []*controlState // of the late steps that have any
	current        *step
	depth          int
	deviceRun      deviceRun
	residents      residents
	kept           *kept // nil unless the run is of a state that may keep values on devices
	usage          runnerUsage
	period         uint64 // of its pool, when it was last reviewed
	spoiled        bool   // it is not to be used again

	ctx     context.Context // of the run, for its observer
	in, out []backend.Cell  // the caller's values
	// sharesConstants lets an output be a view of a constant.
	sharesConstants bool
}

func (p *program) newRunner(depth int) *runner {
	r := &runner{plan: p, depth: depth, in: make([]backend.Cell, len(p.inputs)), out: make([]backend.Cell, len(p.outputs))}
	r.frame, r.usage.runAccount = p.newFrame(), &runAccount{owner: r}
	r.frame.deviceRun = &r.deviceRun
	return r
}

func (r *runner) free() {
	r.arena.free()
	r.scratch.free()
	r.deviceRun.free()
	if l := r.usage.runAccount; l.owner == r {
		l.refund(0)
	}
	for _, c := range r.controls {
		for _, body := range c.bodies {
			body.free()
		}
	}
}

// ErrPanic is wrapped by the error that a panic has become.
var ErrPanic = errors.New("panic")

func panicError(cause any) error {
	if err, ok := cause.(error); ok {
		return fmt.Errorf("%w: %w", ErrPanic, err)
	}
	return fmt.Errorf("%w: %v", ErrPanic, cause)
}

// runGuarded is run that turns a panic into an error.
func (r *runner) runGuarded(in, out []backend.Cell) (err error) {
	defer r.recoverInto(&err)
	return r.run(in, out)
}

// recoverInto is deferred.
func (r *runner) recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = panicError(cause)
		if r.current != nil {
			*err = r.current.fault(*err)
		}
	}
}

// start makes the runner ready for its binding's first task.
func (r *runner) start(in, out []backend.Cell) error {
	r.current = nil
	r.frame.Team.Start()
	if !r.plan.grows || !r.rebindOpen(in) {
		if err := r.rebind(in); err != nil {
			return err
		}
		r.plannedBytes = r.binding.plannedBytes
	}
	if err := r.holdPlanned(); err != nil {
		return err
	}
	err := r.fetchResidents(in)
	if err == nil && r.kept != nil {
		r.bindAhead(in)
		err = r.connectKept(in)
	}
	if err != nil {
		return err
	}
	return r.connect(in, out)
}

// run computes the outputs into the storage of the cells in out.
func (r *runner) run(in, out []backend.Cell) error {
	if err := r.start(in, out); err != nil {
		return err
	}
	if routes := r.binding.routes; routes != nil {
		return r.runRouted(routes, in, out)
	}
	if err := r.runTasks(r.binding.tasks); err != nil {
		return err
	}
	if err := r.collect(out); err != nil {
		return err
	}
	return r.sendResidents(out)
}

func (r *runner) runTasks(tasks []task) error {
	state := r.frame.FrameState
	for i := range tasks {
		t := &tasks[i]
		if r.plan.evictsSteps && i+2 < len(tasks) {
			prefetchTasks(&tasks[i+1], &tasks[i+2])
		}
		r.current = t.step
		state.In, state.Out = t.in, t.out
		state.Team.Ahead = t.ahead
		var err error
		switch {
		case r.plan.observe != nil:
			err = r.observed(t)
		case t.allocates:
			_, err = r.runAllocating(t)
		case t.ready.run != nil:
			err = t.ready.run(r.frame.Frame)
		default:
			err = t.ready.own(r.frame)
		}
		if !state.Team.Proceed() {
			return errCancelled
		}
		if err != nil {
			return t.fault(err)
		}
	}
	return nil
}

func appendKey(key []byte, c *backend.Cell) []byte {
	key = append(key, byte(c.DType))
	for _, d := range c.Dims {
		key = binary.AppendUvarint(key, uint64(d)+1)
	}
	return append(key, 0)
}

// appendKeys appends what tells the binding for these inputs from others.
func (r *runner) appendKeys(key []byte, in []backend.Cell) []byte {
	for i := range in {
		key = appendKey(key, &in[i])
	}
	if r.kept != nil {
		key = append(key, keptMark)
	}
	return key
}

// rebind switches to the binding for these inputs.
func (r *runner) rebind(in []backend.Cell) (err error) {
	r.key = r.appendKeys(r.key[:0], in)
	if r.binding != nil && r.binding.key == string(r.key) {
		return nil
	}
	if r.kept != nil {
		r.kept.forecast.await(r.key, r.frame.Team.Done)
	}
	b, latest := r.plan.bindings.find(r.key)
	if b == nil {
		b, err = r.plan.checkAndBind(r.key, in, latest, &r.frame.Team, r.depth)
		if err != nil {
			return err
		}
		r.plan.bindings.add(b, len(r.plan.steps), true)
	}
	if err := r.usage.runAccount.need(b.plannedBytes); err != nil {
		return err
	}
	r.adopt(b)
	return nil
}

func (p *program) checkAndBind(key []byte, in []backend.Cell, earlier *binding, team *pool.Team, depth int) (*binding, error) {
	check := p.checkDims
	if depth > 0 {
		check = p.checkRanks
	}
	if err := check(in); err != nil {
		return nil, err
	}
	if err := p.checkAssumptions(in); err != nil {
		return nil, err
	}
	return p.bind(string(key), in, earlier, team)
}

func (r *runner) adopt(b *binding) {
	r.binding = b
	r.arena.reserve(b.arenaBytes, r.plan.allocate)
	r.reserveScratch(b.scratchBytes)
	r.frame.Cells = append(r.frame.Cells[:0], b.cells...)
	cells := r.frame.Cells
	r.adoptRoutes(b.routes)
	r.place(b.inArena, r.arena.data)
	for len(r.storages) < b.storages {
		r.storages = append(r.storages, new(tensor.Tensor))
	}
	for _, p := range b.inStorage {
		cells[p.slot].Storage = r.storages[p.offset]
	}
}

func (r *runner) reserveScratch(size int) {
	r.scratch.reserve(size, r.plan.allocate)
	r.frame.Scratch = r.scratch.data
}

func (r *runner) place(placements []placement, base unsafe.Pointer) {
	for _, p := range placements {
		r.frame.Cells[p.slot].Data = unsafe.Add(base, p.offset)
	}
}

// connect points cells at the caller's memory.
func (r *runner) connect(in, out []backend.Cell) error {
	cells := r.frame.Cells
	for i, input := range r.plan.inputs {
		cells[input.slot].Data, cells[input.slot].Value = in[i].Data, in[i].Value
		r.place(r.binding.inInputs[i], in[i].Data)
	}
	if r.plan.feeds != nil {
		r.makeRoom(out)
	}
	for i, members := range r.binding.inOutputs {
		if members == nil {
			continue
		}
		result := &cells[r.plan.outputs[i].slot]
		// A caller's tensor from the last run needs no resizing, and its cell already points to it.
		if to := &out[i]; r.depth > 0 || to.DType != result.DType || !slices.Equal(to.Dims, result.Dims) || to.Bytes != result.Bytes || uintptr(to.Data)%8 != 0 {
			if err := to.Allocate(result.DType, result.Dims); err != nil {
				return err
			}
		}
		r.place(members, out[i].Data)
	}
	return nil
}

// makeRoom gives new storage to the caches that have outgrown theirs. They get one block, which is large enough for huge pages.
func (r *runner) makeRoom(out []backend.Cell) {
	needs := func(i int) int {
		bytes := r.frame.Cells[r.plan.outputs[i].slot].Bytes
		if !r.plan.outputs[i].grows || r.binding.inOutputs[i] == nil || out[i].Storage != nil && out[i].Storage.Capacity() >= bytes {
			return 0
		}
		return (roomFor(bytes) + cacheLine - 1) &^ (cacheLine - 1)
	}
	total := 0
	for i := range out {
		total += needs(i)
	}
	if total == 0 {
		return
	}
	block := memory.Streamed(total)
	for i := range out {
		if size := needs(i); size > 0 {
			out[i].Storage, block = tensor.Of(block[:size], size), block[size:]
		}
	}
}

// collect copies the outputs that were not computed in the caller's memory.
func (r *runner) collect(out []backend.Cell) error {
	for i, slot := range r.binding.results {
		var err error
		switch result := &r.frame.Cells[slot]; {
		case r.binding.inOutputs[i] != nil:
		case int(slot) >= len(r.plan.slots):
			err = r.collectRemote(i, &out[i], result)
		case r.sharesConstants && r.binding.cells[slot].Data != nil:
			out[i] = *result
		default:
			err = copyCell(r.frame, &out[i], result)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
