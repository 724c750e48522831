package cuda

import (
	"cmp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cuda/internal/libcuda"
	"github.com/tenon/tenon/internal/lists"
)

// recording is a CUDA graph, with an edge for each dependency.
type recording struct {
	driver    *driver
	draft     libcuda.Graph // kept, since an update names a node of it
	nodes     []libcuda.GraphNode
	ready     libcuda.GraphExec
	arguments arguments
}

func (d *driver) Record(work []backend.Work, after [][]int) (backend.Replayer, error) {
	r := &recording{driver: d}
	err := d.do("recording", func() (err error) {
		r.draft, err = d.api.NewGraph()
		if err != nil {
			return err
		}
		for i := 0; i < len(work) && err == nil; i++ {
			err = r.add(work[i], after[i])
		}
		if err == nil {
			r.ready, err = d.api.Instantiate(r.draft)
		}
		if err != nil {
			return cmp.Or(err, d.api.DestroyGraph(r.draft))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *recording) add(work backend.Work, after []int) error {
	kernel, err := r.arguments.prepare(work)
	if err != nil {
		return err
	}
	node, err := r.driver.api.AddKernel(r.draft, kernel, lists.Pick(r.nodes, after))
	r.nodes = append(r.nodes, node)
	return err
}

func (d *driver) Update(replayer backend.Replayer, work []backend.Work, changed []int) error {
	r := replayer.(*recording)
	return d.do("updating a graph", func() error {
		for _, i := range changed {
			kernel, err := r.arguments.prepare(work[i])
			if err != nil {
				return err
			}
			if err := d.api.SetKernel(r.ready, r.nodes[i], kernel); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *recording) Replay() error { return r.driver.Replay(r) }

func (r *recording) Free() {
	api := r.driver.api
	_ = r.driver.do("freeing a graph", func() error { return cmp.Or(api.DestroyGraphExec(r.ready), api.DestroyGraph(r.draft)) }) // as for memory
}
