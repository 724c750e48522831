package pool

import (
	"runtime/debug"
	"sync/atomic"

	"github.com/tenon/tenon/internal/pool/clock"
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
	// Ahead is what later loops will read. Threads fetch their shares of it while they wait, which keeps memory busy between loops.
	Ahead Ahead

	body         Body
	count, grain int
	piece        int // the most items between two looks at Done
	timeSlice    timeSlice
	ahead        fetcher // the caller's own
	seats        []seat
	loops        uint            // that could be shared
	firstWorker  int             // of the last loop, which is likely to be awake and to have the team's data in its cache
	_            [cacheLine]byte // workers write what follows, while others read the rest
	helping      atomic.Int32
	panicked     atomic.Pointer[any]
}

// seat is one goroutine's share of a loop. Each starts on its own run of
// chunks, so that from step to step it meets the rows that its cache holds.
type seat struct {
	chunks  atomic.Uint64 // the first in the high half, the end in the low half
	team    *Team
	index   int
	holder  *worker
	scratch []byte // the holder's, once it has sat down
	_       [2*cacheLine - 56]byte
}

// maxChunks keeps the cost of handing out chunks small beside their work.
const maxChunks = 1 << 12

// maxGrains bounds the work between two looks for cancellation, however long a loop is.
const maxGrains = 8

// refreshEvery so many of its loops, a team looks whether GOMAXPROCS has changed, as it does with a container's quota.
const refreshEvery = 64

// Watch is told how many chunks each loop has that is worth sharing. Tests set it, while no loop runs.
var Watch func(chunks int)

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
	if Watch != nil {
		Watch(chunks)
	}
	size := min(t.share(), chunks)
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

// share returns the team's part of the threads that can run at once.
func (t *Team) share() int {
	if t.Threads <= 1 {
		return 1
	}
	if t.loops%refreshEvery == 0 {
		refreshUsable()
	}
	t.loops++
	return min(t.Threads, int(usable.Load()/max(running.Load(), 1)))
}

// Scratch returns the [ScratchSize] bytes that a worker above 0 brings to a loop, aligned to a page. What they
// hold lasts until that loop ends. They are the worker's and not the team's, so that more teams take no more memory.
func (t *Team) Scratch(worker int) []byte {
	if worker >= len(t.seats) || t.seats[worker].scratch == nil {
		panic("a worker's scratch is used outside its loop")
	}
	return t.seats[worker].scratch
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
	// Runs of few threads each may together have use for every CPU.
	all := hire(max(min(int(running.Load())*(t.Threads-1), int(usable.Load())-1), size-1))
	next, at := 1, t.firstWorker
	for tried := 0; tried < len(all) && next < size; tried++ {
		if w := all[at]; w.offer(&t.seats[next]) {
			if next == 1 {
				t.firstWorker = at
			}
			t.seats[next].holder = w
			next++
		}
		at = (at + 1) % len(all)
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
	// A worker that is long in coming may have lost its CPU.
	const patience = 32 * spinChecks
	t.ahead.aim(&t.Ahead, 0, len(t.seats))
	for polls := 1; t.helping.Load() != 0; polls++ {
		if !t.ahead.step() {
			pause()
		}
		if polls >= patience && polls%spinChecks == 0 {
			makeWay(clock.Since(epoch))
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
	for offset := 0; offset < len(t.seats); offset = nextVictim(index, offset) {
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

// nextVictim returns how many seats away to steal next. The caller tries all, so that no chunk is left.
// Were every worker to do so, the looks would grow with the square of their number.
func nextVictim(index, offset int) int {
	const neighbours = 8
	if index == 0 || offset < neighbours {
		return offset + 1
	}
	return 2 * offset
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
