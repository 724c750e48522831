package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenon/tenon/operator"
)

// Event describes a step that has run.
type Event struct {
	Node, Operator, Kernel string
	Backend                string
	Fallback               bool // the step is a cast for the sake of a kernel
	In, Out                []operator.Info
	Depth                  int // the number of If, Loop and Scan steps around it, whose times include its own
	Start                  time.Time
	Duration               time.Duration
	Operations             float64 // multiplications and additions, by the operator's estimate
	Bytes                  int     // of the inputs and outputs
}

// observed runs a task and reports it.
func (r *runner) observed(t *task) (err error) {
	event := Event{Node: t.name, Operator: operator.Name(t.op), Backend: t.backend, Fallback: t.fallback, Depth: r.depth, Start: time.Now()}
	ready := t.ready
	if t.allocates {
		ready, err = r.runAllocating(t)
	} else {
		err = ready.run(&r.frame)
	}
	if err == nil && t.runsOn() != nil {
		err = t.runsOn().Sync()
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
