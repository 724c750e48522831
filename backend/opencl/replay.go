package opencl

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/opencl/internal/cl"
)

// replayer has a kernel object for each piece of work, so that arguments are set once.
type replayer struct {
	driver *driver
	pieces []piece
	chain  bool // the pieces go through the queue in order
}

type piece struct {
	name   string
	kernel cl.Kernel
	grid   cl.Range
	after  []int
	last   bool // no other follows it
}

func (d *driver) Record(work []backend.Work, after [][]int) (backend.Replayer, error) {
	r := &replayer{driver: d, chain: true}
	for i, w := range work {
		if err := r.add(w, after[i]); err != nil {
			r.Free()
			return nil, err
		}
		r.chain = r.chain && (i == 0 || slices.Contains(after[i], i-1))
	}
	r.chain = r.chain || d.branches == 0
	return r, nil
}

func (r *replayer) add(work backend.Work, after []int) error {
	task, err := taskOf(work)
	if err != nil {
		return err
	}
	for _, i := range after {
		r.pieces[i].last = false
	}
	return task.kernel.on(r.driver.device, func(b *build, e entry) (err error) {
		e.kernel, err = b.program.NewKernel(task.kernel.name)
		if err != nil {
			return err
		}
		r.pieces = append(r.pieces, piece{task.kernel.name, e.kernel, task.grid, after, true})
		return task.setArguments(e, work)
	})
}

func (p *piece) start(queue cl.Queue, after []cl.Event, done *cl.Event) error {
	if err := queue.Start(p.kernel, p.grid, after, done); err != nil {
		return fmt.Errorf("kernel %s: %w", p.name, err)
	}
	return nil
}

func (r *replayer) Replay() error { return r.driver.explain(r.launch()) }

func (r *replayer) launch() error {
	queue := r.driver.queue
	if !r.chain {
		err := r.branchOut()
		if err != nil {
			// The queue in order does not wait for what was started.
			err = errors.Join(err, r.driver.branches.Finish())
		}
		return err
	}
	for i := range r.pieces {
		if err := r.pieces[i].start(queue, nil, nil); err != nil {
			return err
		}
	}
	return queue.Flush()
}

// branchOut starts the pieces out of order, between two points of the queue in order.
// A queue must be flushed before another waits for its events.
func (r *replayer) branchOut() error {
	queue, branches := r.driver.queue, r.driver.branches
	begin, err := queue.Mark()
	if err != nil {
		return err
	}
	done := make([]cl.Event, len(r.pieces))
	defer func() {
		begin.Release()
		for _, event := range done {
			event.Release()
		}
	}()
	if err := queue.Flush(); err != nil {
		return err
	}
	var after, ends []cl.Event
	for i := range r.pieces {
		p := &r.pieces[i]
		after = after[:0]
		for _, j := range p.after {
			after = append(after, done[j])
		}
		if len(after) == 0 {
			after = append(after, begin)
		}
		if err := p.start(branches, after, &done[i]); err != nil {
			return err
		}
		if p.last {
			ends = append(ends, done[i])
		}
	}
	if err := branches.Flush(); err != nil {
		return err
	}
	return queue.Await(ends)
}

func (r *replayer) Free() {
	for _, p := range r.pieces {
		p.kernel.Release()
	}
}
