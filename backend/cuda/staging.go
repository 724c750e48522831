package cuda

import (
	"errors"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cuda/internal/libcuda"
	"github.com/tenon/tenon/internal/pool"
)

const (
	// A queue's pinned memory grows between these sizes. More than the most is copied in rounds.
	leastStaging, mostStaging = 1 << 20, 32 << 20
	// chunkSize is what the bus moves while the host copies other chunks. It makes the cost of a call small.
	chunkSize = 1 << 20
	// copiers is about how many cores it takes to keep up with PCIe 5.
	copiers = 8
	// stagingAlign is the alignment at which the GPU's copy engines are fastest.
	stagingAlign = 256
)

// staging is pinned memory, which the GPU reaches at the bus's rate and without stopping the
// caller. It is handed out from its start, and is all free again when the stream has been waited for.
type staging struct {
	memory []byte
	used   int
	writes []chunk // of the present call
	reads  []chunk // since the last wait
	events []libcuda.Event
	marked int // the events that follow those reads
	team   pool.Team
	failed atomic.Pointer[error]
}

// chunk is a part of a copy.
type chunk struct {
	host, pinned []byte
	device       libcuda.Address
	arrived      libcuda.Event // follows a read, or is 0 if only the stream's end does
}

func (s *staging) reset() {
	clear(s.reads)
	s.reads = s.reads[:0]
	s.used, s.marked = 0, 0
}

func (s *staging) free(api libcuda.API) (err error) {
	for _, event := range s.events {
		err = errors.Join(err, api.DestroyEvent(event))
	}
	if s.memory != nil {
		err = errors.Join(err, api.FreePinned(s.memory))
	}
	return err
}

// stage adds the chunks of a copy of at most mostStaging bytes to a list. There is room for them.
func (s *staging) stage(list []chunk, host []byte, device libcuda.Address) []chunk {
	for part := range slices.Chunk(host, chunkSize) {
		list = append(list, chunk{host: part, pinned: s.memory[s.used:][:len(part)], device: device})
		s.used += (len(part) + stagingAlign - 1) &^ (stagingAlign - 1)
		device += libcuda.Address(len(part))
	}
	return list
}

// makeRoom waits for the stream if the pinned memory is too full, and then makes it large enough for next time.
func (q *queue) makeRoom(size int) error {
	s, d := &q.staging, q.driver
	if size <= len(s.memory)-s.used {
		return nil
	}
	wanted := min(max(1<<bits.Len(uint(s.used+size-1)), leastStaging), mostStaging)
	if s.used > 0 {
		if err := q.Sync(); err != nil {
			return err
		}
	}
	if wanted <= len(s.memory) {
		return nil
	}
	return d.do("pinning memory of the host", func() error {
		larger, err := d.api.AllocatePinned(wanted)
		if err != nil {
			return err
		}
		old := s.memory
		s.memory = larger
		if old == nil {
			return nil
		}
		return d.api.FreePinned(old)
	})
}

// each does the chunks of a list, on as many cores as are free, and returns a failure of any.
func (s *staging) each(count int, body pool.Body) error {
	s.team.Start()
	s.team.Loop(count, 1, body)
	if err := s.failed.Swap(nil); err != nil {
		return *err
	}
	return nil
}

func (s *staging) fail(err error) { s.failed.CompareAndSwap(nil, &err) }

// Write returns when the bytes are in pinned memory, from where they follow the stream's earlier work.
func (q *queue) Write(to backend.Span, from []byte) error {
	s, at := &q.staging, address(to)
	for round := range slices.Chunk(from, mostStaging) {
		if err := q.makeRoom(len(round)); err != nil {
			return err
		}
		s.writes = s.stage(s.writes[:0], round, at)
		err := s.each(len(s.writes), (*sender)(q))
		clear(s.writes)
		if err != nil {
			return err
		}
		at += libcuda.Address(len(round))
	}
	return nil
}

// sender puts each chunk on the stream as soon as it is in pinned memory. Their order does not matter.
type sender queue

func (q *sender) Run(_, lo, hi int) {
	d := q.driver
	for _, c := range q.staging.writes[lo:hi] {
		copy(c.pinned, c.host)
		if err := d.do("writing", func() error { return d.api.Write(c.device, c.pinned, q.stream) }); err != nil {
			q.staging.fail(err)
		}
	}
}

// StartRead starts copies to pinned memory. They reach the caller's bytes in [queue.finishReads].
func (q *queue) StartRead(to []byte, from backend.Span) error {
	s, at := &q.staging, address(from)
	for round := range slices.Chunk(to, mostStaging) {
		if err := q.makeRoom(len(round)); err != nil {
			return err
		}
		first := len(s.reads)
		s.reads = s.stage(s.reads, round, at)
		if err := q.driver.do("reading", func() error { return q.request(s.reads[first:]) }); err != nil {
			s.reads = s.reads[:first]
			return err
		}
		at += libcuda.Address(len(round))
	}
	return nil
}

// request starts the chunks of one read. If it is large, an event follows each.
func (q *queue) request(chunks []chunk) error {
	s, api := &q.staging, q.driver.api
	for i, c := range chunks {
		if err := api.Read(c.pinned, c.device, q.stream); err != nil || len(chunks) == 1 {
			return err
		}
		if s.marked == len(s.events) {
			event, err := api.NewEvent(false)
			if err != nil {
				return err
			}
			s.events = append(s.events, event)
		}
		chunks[i].arrived = s.events[s.marked]
		s.marked++
		if err := api.RecordEvent(chunks[i].arrived, q.stream); err != nil {
			return err
		}
	}
	return nil
}

// finishReads waits for the stream, and gives callers what they have read. Of a large read, it copies each chunk as it arrives.
func (q *queue) finishReads() error {
	s := &q.staging
	if s.marked > 0 {
		// One core waits for the work before the reads, so that the others do not spin meanwhile.
		if err := q.wait(s.events[0]); err != nil {
			return err
		}
		if err := s.each(len(s.reads), (*receiver)(q)); err != nil {
			return err
		}
	}
	if err := q.wait(0); err != nil {
		return err
	}
	for _, c := range s.reads {
		if c.arrived == 0 {
			copy(c.host, c.pinned)
		}
	}
	return nil
}

// receiver copies the chunks that have events.
type receiver queue

func (q *receiver) Run(_, lo, hi int) {
	d := q.driver
	for _, c := range q.staging.reads[lo:hi] {
		if c.arrived == 0 {
			continue
		}
		if err := d.do("waiting", func() error { return d.api.SyncEvent(c.arrived) }); err != nil {
			q.staging.fail(err)
			return
		}
		copy(c.host, c.pinned)
	}
}
