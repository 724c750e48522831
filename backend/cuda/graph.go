package cuda

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cuda/internal/libcuda"
)

// recording is a CUDA graph, with an edge for each dependency.
type recording struct {
	driver *driver
	ready  libcuda.GraphExec
}

func (d *driver) Record(work []backend.Work, after [][]int) (backend.Replayer, error) {
	var ready libcuda.GraphExec
	err := d.do("recording", func() error {
		draft, err := d.api.NewGraph()
		if err != nil {
			return err
		}
		defer d.api.DestroyGraph(draft) //nolint:errcheck // only a broken context fails, and the next call reports that
		var args arguments
		nodes := make([]libcuda.GraphNode, len(work))
		for i := range work {
			var before []libcuda.GraphNode
			for _, j := range after[i] {
				before = append(before, nodes[j])
			}
			kernel, err := args.prepare(d.api, work[i])
			if err != nil {
				return err
			}
			if nodes[i], err = d.api.AddKernel(draft, kernel, before); err != nil {
				return err
			}
		}
		ready, err = d.api.Instantiate(draft)
		return err
	})
	if err != nil {
		return nil, err
	}
	return recording{d, ready}, nil
}

func (g recording) Replay() error {
	return g.driver.do("replaying", func() error { return g.driver.api.LaunchGraph(g.ready, g.driver.stream) })
}

func (g recording) Free() {
	_ = g.driver.do("freeing a graph", func() error { return g.driver.api.DestroyGraphExec(g.ready) }) // as for memory
}
