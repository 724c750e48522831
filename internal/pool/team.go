package pool

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
)

// Body is the work of a loop.
type Body interface {
	// Run does items lo to hi. No two calls at one time have the same worker number.
	Run(worker, lo, hi int)
}

// Team runs the loops of one goroutine, one at a time, without allocating.
// It must not be copied once used.
type Team struct {
	Threads int             // the most goroutines in a loop, the caller included
	Done    <-chan struct{} // once it is closed, loops end early

	body         Body
	count, grain int
	piece        int // the most items between two looks at Done
	timeSlice    timeSlice
	seats        []seat
	helping      atomic.Int32
	panicked     atomic.Pointer[any]
}

// seat is one goroutine's share of a loop. Each starts on its own run of
// chunks, so that from step to step it meets the rows that its cache holds.
type seat struct {
	chunks atomic.Uint64 // the first in the high half, the end in the low half
	team   *Team
	index  int
	holder *worker
	_      [2*cacheLine - 32]byte
}

// maxChunks keeps the cost of handing out chunks small beside their work.
const maxChunks = 1 << 12

// maxGrains bounds the work between two looks for cancellation, however long a loop is.
const maxGrains = 8

// Begin counts a run as in flight. The more there are, the fewer workers each gets.
func Begin() { running.Add(1) }

// End undoes [Begin].
func End() { running.Add(-1) }

// Cancelled reports whether Done is closed.
func (t *Team) Cancelled() bool {
	if t.Done == nil {
		return false
	}
	select {
	case <-t.Done:
		return true
	default:
		return false
	}
}

// Loop runs body on items 0 to count, in chunks of about grain items. A panic
// on a worker is raised again on the caller.
func (t *Team) Loop(count, grain int, body Body) {
	if count <= max(grain, 1) {
		if count > 0 {
			body.Run(0, 0, count)
		}
		return
	}
	t.body, t.count, t.grain = body, count, max(grain, (count+maxChunks-1)/maxChunks)
	t.piece = maxGrains * grain
	if grain <= 1 {
		t.piece = 1 // an item that is a whole grain may take any time
	}
	chunks := (count + t.grain - 1) / t.grain
	size := min(t.Threads, chunks)
	if runs := int(running.Load()); runs > 1 && size > 1 {
		size = min(size, runtime.GOMAXPROCS(0)/runs)
	}
	if size <= 1 {
		for chunk := 0; chunk < chunks && t.Proceed(); chunk++ {
			t.runChunk(0, chunk)
		}
		return
	}
	t.seat(size, chunks)
	t.workGuarded(0)
	t.gather()
	if cause := t.panicked.Load(); cause != nil {
		t.panicked.Store(nil)
		panic(*cause)
	}
}

// seat shares out the chunks and invites workers. The chunks of a seat that
// nobody takes are stolen by the others.
func (t *Team) seat(size, chunks int) {
	if cap(t.seats) < size {
		t.seats = make([]seat, t.Threads)
		for i := range t.seats {
			t.seats[i].team, t.seats[i].index = t, i
		}
	}
	t.seats = t.seats[:size]
	for i := range t.seats {
		t.seats[i].chunks.Store(uint64(i*chunks/size)<<32 | uint64((i+1)*chunks/size))
	}
	t.helping.Store(int32(size - 1))
	next := 1
	for _, w := range hire(t.Threads - 1) {
		if next < size && w.offer(&t.seats[next]) {
			t.seats[next].holder = w
			next++
		}
	}
	if next < size {
		t.helping.Add(int32(next - size))
	}
}

// gather takes back the seats that no worker has sat down in, and waits for the rest.
func (t *Team) gather() {
	for i := 1; i < len(t.seats); i++ {
		s := &t.seats[i]
		if s.holder != nil && s.holder.mailbox.Load() == s && s.holder.mailbox.CompareAndSwap(s, nil) {
			t.helping.Add(-1)
		}
		s.holder = nil
	}
	for polls := 1; t.helping.Load() != 0; polls++ {
		if polls%(32*spinChecks) == 0 {
			runtime.Gosched()
		}
	}
}

func (t *Team) workGuarded(index int) {
	// Weights may be read from a mapped file that someone has cut short.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			kept := cause
			t.panicked.CompareAndSwap(nil, &kept)
		}
	}()
	for offset := range t.seats {
		s := &t.seats[(index+offset)%len(t.seats)]
		for !t.Cancelled() {
			chunk, ok := s.take(offset == 0)
			if !ok {
				break
			}
			t.runChunk(index, chunk)
		}
	}
}

func (t *Team) runChunk(worker, chunk int) {
	lo, hi := chunk*t.grain, min((chunk+1)*t.grain, t.count)
	for ; hi-lo > t.piece; lo += t.piece {
		t.body.Run(worker, lo, lo+t.piece)
		if t.Cancelled() {
			return
		}
	}
	t.body.Run(worker, lo, hi)
}

// take claims the first chunk for the seat's owner, or the last for a thief.
func (s *seat) take(owner bool) (int, bool) {
	for {
		both := s.chunks.Load()
		first, end := int(both>>32), int(uint32(both))
		switch {
		case first >= end:
			return 0, false
		case owner && s.chunks.CompareAndSwap(both, both+1<<32):
			return first, true
		case !owner && s.chunks.CompareAndSwap(both, both-1):
			return end - 1, true
		}
	}
}
