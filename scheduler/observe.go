package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

// observed runs a task and reports it.
func (r *runner) observed(t *task) (err error) {
	event := backend.Event{Node: t.name, Operator: operator.Name(t.op), Backend: t.backend, Fallback: t.fallback, Depth: r.depth, Start: time.Now()}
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
	event.Duration = time.Since(event.Start)
	if ready != nil {
		event.Backend = cmp.Or(ready.backend, t.backend)
		event.Kernel, event.In, event.Out = ready.kernel, typesOf(ready.in), typesOf(ready.out)
		event.Operations = operator.Operations(t.op, ready.in, ready.out)
		for _, info := range slices.Concat(ready.in, ready.out) {
			event.Bytes += info.Len() * info.DType.Size()
		}
	}
	r.plan.observe(event)
	return err
}

// typesOf leaves out contents, which may not outlive the plan.
func typesOf(infos []operator.Info) []operator.Info {
	types := make([]operator.Info, len(infos))
	for i, info := range infos {
		types[i] = info.Type()
	}
	return types
}
