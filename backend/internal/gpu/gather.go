package gpu

import (
	"fmt"

	"github.com/tenon/tenon/backend/strided"
	"github.com/tenon/tenon/operator"
)

// gather is a move in which the second input's indices choose among size places of the first, a stride apart.
func (p *plan) gather(t path, size, stride int) {
	m := p.moveAlong(t)
	m.limit, m.stride = size, stride
	fault := p.fault(func(index int64) error { return fmt.Errorf("index %d is outside an axis of %d elements", index, size) })
	p.launchItems(moveProgram, "move", m.runs.count, m, spans{in(0), in(1)}, spans{out(0), fault})
}

func bindGather(op operator.Gather, p *plan) {
	outer, size, width := p.In[0].Around(op.Axis)
	count := p.In[1].Len()
	p.gather(path{axes: []axis{along(outer, size*width, count*width), along(count, 0, width, 1), along(width, 1, 1)}}, size, width)
}

func bindGatherElements(op operator.GatherElements, p *plan) {
	dims, picked := p.In[0].Dims(), p.In[1].Dims()
	at, _ := p.In[0].Axis(op.Axis)
	t, steps := broadcast(picked, nil, picked, picked), strided.Dense(dims)
	for i, step := range steps {
		if i != at {
			t.axes[i].step[source] = step
		}
	}
	p.gather(t, dims[at], steps[at])
}
