package scheduler

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/internal/pool/clock"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// observed runs a task and reports it.
func (r *runner) observed(t *task) (err error) {
	event := backend.Event{Node: t.name, Operator: operator.Name(t.op), Backend: t.backend, Fallback: t.fallback, Depth: r.depth, Start: clock.Now()}
	event.Context = r.ctx
	ready := t.ready
	if t.allocates {
		ready, err = r.runAllocating(t)
	} else {
		err = ready.call(r.frame)
	}
	if _, copies := t.op.(upload); err == nil && (copies || t.runsOn() != nil) {
		err = r.deviceRun.wait()
	}
	event.Duration = clock.Since(event.Start)
	if ready != nil {
		event.Backend = cmp.Or(ready.backend, t.backend)
		in, out := ready.in, ready.out
		if r.binding != nil && r.binding.growth != nil {
			in, out = r.withPresentDims(in, t.in), r.withPresentDims(out, t.out)
		}
		event.Kernel = ready.kernel
		event.In, event.Out = lists.Map(in, operator.Info.Type), lists.Map(out, operator.Info.Type) // contents may not outlive the plan
		event.Operations = operator.Operations(t.op, in, out)
		for _, info := range slices.Concat(in, out) {
			event.Bytes += info.Len() * info.DType.Size()
		}
	}
	r.plan.observe(event)
	return err
}

// withPresentDims replaces the dims of an open binding's longest run.
func (r *runner) withPresentDims(infos []operator.Info, slots []int32) []operator.Info {
	infos = slices.Clone(infos)
	for i, slot := range slots {
		if c := &r.frame.Cells[slot]; c.Dims != nil {
			infos[i].Shape = tensor.ShapeOf(c.Dims...)
		}
	}
	return infos
}
