package scheduler

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// lateStep is what a runner remembers of a late step.
type lateStep struct {
	key   []byte
	ready *prepared
	bytes int64 // of its scratch, and of the outputs whose dims are known before it runs
	*controlState
}

// runAllocating runs a task whose outputs lie outside the arena, and returns how it was prepared.
func (r *runner) runAllocating(t *task) (*prepared, error) {
	r.vacate(t)
	ready, err := r.execute(t)
	if err == nil && !r.frame.Cancelled() {
		err = r.holdOutputs(t)
	}
	return ready, err
}

func (r *runner) execute(t *task) (*prepared, error) {
	r.frame.OutTypes = t.outTypes
	if t.ready != nil {
		return t.ready, t.ready.execute(r.frame)
	}
	if r.late == nil {
		r.late = make([]lateStep, len(r.plan.steps))
	}
	late := &r.late[t.index]
	if t.bodies != nil {
		return nil, r.runControl(t.step, late)
	}
	if err := r.prepareLate(t.step, late); err != nil {
		return nil, err
	}
	// A step that is past RunBytes is refused as such when it allocates.
	if err := r.usage.runAccount.need(min(r.usage.runAccount.held+late.bytes, r.plan.limit.Run)); err != nil {
		return nil, err
	}
	r.reserveScratch(late.ready.Scratch)
	return late.ready, late.ready.execute(r.frame)
}

func (r *runner) prepareLate(s *step, late *lateStep) error {
	cells := r.frame.Cells
	r.key = r.key[:0]
	for _, slot := range s.in {
		r.key = appendKey(r.key, &cells[slot])
	}
	for _, i := range s.shaping {
		r.key = append(r.key, backend.In[uint8](r.frame.Frame, i)...)
	}
	if late.ready != nil && slices.Equal(late.key, r.key) {
		return nil
	}
	in := make([]operator.Info, len(s.in))
	for i, slot := range s.in {
		switch declared := &r.plan.slots[slot]; {
		case slot == 0 || declared.released || declared.info.Const != nil:
			in[i] = declared.info
		case slices.Contains(s.shaping, i) && cells[slot].Value == nil:
			in[i] = operator.Constant(cells[slot].Get().(*tensor.Tensor).Clone())
		default:
			in[i] = describe(&cells[slot], declared.info)
		}
	}
	prepare := r.plan.prepare
	if s.device != nil {
		prepare = r.plan.prepareLateOnDevice
	}
	ready, err := prepare(s, in)
	if err != nil {
		return err
	}
	late.ready, late.key = ready, append(late.key[:0], r.key...)
	late.bytes = int64(ready.Scratch)
	for i, dims := range ready.dims {
		if dims != nil {
			late.bytes += limits.Bytes(ready.out[i].DType, dims)
		}
	}
	return nil
}
