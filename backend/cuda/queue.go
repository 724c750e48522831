package cuda

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cuda/internal/libcuda"
)

// queue is a CUDA stream, with the pinned memory that its copies pass through.
type queue struct {
	driver    *driver
	stream    libcuda.Stream
	end       libcuda.Event // for a wait that sleeps
	arguments arguments
	staging   staging
}

func (d *driver) NewStream() (backend.Stream, error) { return d.newQueue() }

func (d *driver) newQueue() (*queue, error) {
	q := &queue{driver: d}
	q.staging.team.Threads = min(copiers, runtime.GOMAXPROCS(0))
	err := d.do("making a stream", func() (err error) {
		q.stream, err = d.api.NewStream()
		if err != nil {
			return err
		}
		q.end, err = d.api.NewEvent(true)
		if err != nil {
			return errors.Join(err, d.api.DestroyStream(q.stream))
		}
		return nil
	})
	return q, err
}

func (q *queue) Copy(to, from backend.Span) error {
	d := q.driver
	return d.do("copying", func() error { return d.api.Copy(address(to), address(from), to.Size, q.stream) })
}

func (q *queue) Launch(work backend.Work) error {
	d := q.driver
	return d.do("launching", func() error {
		kernel, err := q.arguments.prepare(work)
		if err != nil {
			return err
		}
		return d.api.Launch(kernel, q.stream)
	})
}

func (q *queue) Replay(r backend.Replayer) error {
	d := q.driver
	return d.do("replaying", func() error { return d.api.LaunchGraph(r.(*recording).ready, q.stream) })
}

func (q *queue) Sync() error {
	defer q.staging.reset()
	err := q.finishReads()
	// Work whose end is not known may still use any memory, and callers who share the queue must learn of it too.
	if err != nil && !errors.Is(err, backend.ErrDeviceLost) {
		return fmt.Errorf("%w: %w", backend.ErrDeviceLost, err)
	}
	return err
}

// spinners is how many callers may wait by spinning, which is prompt. The rest sleep, and leave cores for the host's work.
var spinners = int32(max(runtime.GOMAXPROCS(0)/4, 1))

// wait returns when the stream has passed an event, or with 0 when it is empty.
func (q *queue) wait(event libcuda.Event) error {
	d := q.driver
	defer d.waiting.Add(-1)
	sleep := d.waiting.Add(1) > spinners
	return d.do("waiting", func() error {
		switch {
		case !sleep && event != 0:
			return d.api.SyncEvent(event)
		case !sleep:
			return d.api.SyncStream(q.stream)
		}
		if err := d.api.RecordEvent(q.end, q.stream); err != nil {
			return err
		}
		return d.api.SyncEvent(q.end)
	})
}

func (q *queue) Close() error {
	api := q.driver.api
	return q.driver.do("closing a stream", func() error {
		return errors.Join(q.staging.free(api), api.DestroyEvent(q.end), api.DestroyStream(q.stream))
	})
}
