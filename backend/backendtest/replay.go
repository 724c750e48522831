package backendtest

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
)

// checkReplay runs chains of work on the device as it is: launched with no wait between
// the pieces, then recorded, and then replayed. The answers come from waiting after each piece.
func (c *checker) checkReplay() Result {
	const mostChains = 12
	result := Result{Subject: "device: order of work, record and replay"}
	waiting := c.together(nil, true)
	direct := waiting
	direct.Devices = map[string]*backend.Device{c.extension.Name(): c.extension.Device}
	var chains, singles []*trial
	for _, passed := range c.launching {
		if t, err := c.trialOf(passed, allFed, false); err == nil && chain(t) {
			chains = append(chains, t)
		} else if err == nil {
			singles = append(singles, t)
		}
	}
	trials := slices.Concat(chains, singles)
	for _, t := range trials[:min(len(trials), mostChains)] {
		var err error
		t.exact = false // a chain leaves the small whole numbers
		t.want, err = t.results(c.ctx, waiting)
		for runsBefore := 0; runsBefore < 3 && err == nil; runsBefore++ {
			err = t.check(c.ctx, direct, runsBefore)
			if err != nil {
				err = fmt.Errorf("%s: %w", [...]string{"launched", "recorded", "replayed"}[runsBefore], err)
			}
			result.Runs++
		}
		if err != nil {
			result.Err = fmt.Errorf("a chain of %s: %w", t.name, err)
			break
		}
	}
	return result
}

// chain applies a trial's node again and again to its own result, if that is like its first input.
// Two outputs branch from the middle, so that some work may run side by side.
func chain(t *trial) bool {
	y := t.graph.Outputs[0]
	n := y.Producer
	if len(t.fed) == 0 || n.In[0] != t.graph.Inputs[0] || y.DType != n.In[0].DType || !y.Shape.Same(n.In[0].Shape) || y.Len() < 2 {
		return false
	}
	b := &graph.Builder{Graph: t.graph, Name: n.Name}
	next := func(x *graph.Value) *graph.Value { return b.Apply(n.Op, append([]*graph.Value{x}, n.In[1:]...)...) }
	middle := next(next(y))
	b.Output(next(middle), next(next(middle)))
	return b.Err() == nil
}
