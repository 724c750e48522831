package backend

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// maxStreams bounds the queues that a [Streamer] is asked for. More borrowers share them.
const maxStreams = 16

// Queue is an ordered queue of work on a device, for one run. Its work follows all that the
// device's own methods have started, and may overlap that of other queues in any order.
type Queue struct {
	device    *Device
	index     int
	borrowers int // under the device's lock

	mutex  sync.Mutex
	stream Stream // made when it is first used
	// The calls that have been made, and those that are known to be done.
	started, finished atomic.Uint64
}

// Borrow returns the queue that has the fewest borrowers. Unless the driver is a [Streamer], that is the device's own.
func (d *Device) Borrow() *Queue {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	best := d.own()
	for _, q := range d.queues[1:] {
		if best == d.own() || q.borrowers < best.borrowers {
			best = q
		}
	}
	best.borrowers++
	return best
}

// Return ends a loan. It does not wait for the work.
func (q *Queue) Return() {
	q.device.mutex.Lock()
	defer q.device.mutex.Unlock()
	q.borrowers--
}

func (q *Queue) busy() bool { return q.started.Load() > q.finished.Load() }

// do calls check under the device's lock, and then call with only the queue's.
func (q *Queue) do(check, call func() error) error {
	if own := q.device.own(); q != own && own.busy() {
		if err := own.Sync(); err != nil {
			return err
		}
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	err := q.begin(check)
	if err == nil && q.stream == nil {
		err = q.open()
	}
	if err == nil {
		err = call()
	}
	return q.device.note(err)
}

func (q *Queue) begin(check func() error) error {
	d := q.device
	d.mutex.Lock()
	defer d.mutex.Unlock()
	switch {
	case d.closed:
		return errDeviceClosed
	case d.lost != nil:
		return d.lost
	case check == nil:
		return nil
	}
	q.started.Add(1)
	return check()
}

func (q *Queue) open() error {
	stream, err := q.device.streamer.NewStream()
	if err == nil {
		q.stream = stream
	}
	return err
}

// use checks spans, allocates their buffers, and notes that the queue's present call uses them.
func (q *Queue) use(spans ...Span) error {
	d, call := q.device, q.started.Load()
	for _, s := range spans {
		b := s.Buffer
		switch {
		case s == Span{}:
			continue
		case b == nil || b.device != d:
			return fmt.Errorf("a span is not in a buffer of %s", d.info.Name)
		case b.freed:
			return errors.New("a buffer has been freed")
		case s.Offset < 0 || s.Size < 0 || s.Size > b.size-s.Offset:
			return fmt.Errorf("%d bytes at offset %d are outside a buffer of %d", s.Size, s.Offset, b.size)
		case !b.allocated && b.size > 0:
			if err := d.allocate(b); err != nil {
				return err
			}
		}
		b.last[q.index] = call
	}
	return nil
}

func (q *Queue) useWork(work ...Work) error {
	for i := range work {
		if err := q.use(work[i].Reads...); err != nil {
			return err
		}
		if err := q.use(work[i].Writes...); err != nil {
			return err
		}
	}
	return nil
}

// transfer makes a copy between sides of these sizes, unless they are empty.
func (q *Queue) transfer(to, from int, copier func() error, spans ...Span) error {
	if to != from {
		return fmt.Errorf("%d bytes are to be copied to %d", from, to)
	}
	if to == 0 {
		copier = func() error { return nil }
	}
	return q.do(func() error { return q.use(spans...) }, copier)
}

// Write copies bytes to a span of their size. The caller may change them once it returns.
func (q *Queue) Write(to Span, from []byte) error {
	return q.transfer(to.Size, len(from), func() error { return q.stream.Write(to, from) }, to)
}

// StartRead copies a span to bytes of its size, which the caller leaves alone until [Queue.Sync] returns.
func (q *Queue) StartRead(to []byte, from Span) error {
	return q.transfer(len(to), from.Size, func() error { return q.stream.StartRead(to, from) }, from)
}

// Read is [Queue.StartRead] that waits.
func (q *Queue) Read(to []byte, from Span) error {
	if err := q.StartRead(to, from); err != nil || q == q.device.own() {
		return err
	}
	return q.Sync()
}

// Copy copies between spans of one size, which must not overlap.
func (q *Queue) Copy(to, from Span) error {
	if to.overlaps(from) {
		return fmt.Errorf("a copy of %d bytes from offset %d to %d overlaps itself", from.Size, from.Offset, to.Offset)
	}
	return q.transfer(to.Size, from.Size, func() error { return q.stream.Copy(to, from) }, to, from)
}

// Launch starts work after all that came before, and does not wait for it.
func (q *Queue) Launch(work Work) error {
	return q.do(func() error { return q.useWork(work) }, func() error { return q.stream.Launch(work) })
}

// Sync waits for all that has been started on the queue.
func (q *Queue) Sync() error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	refusal := q.begin(nil)
	// Even a device that is lost or closing is waited for, so that no read ends after this returns.
	if err := q.wait(); refusal == nil {
		return err
	}
	return refusal
}

// wait needs the queue's lock. The driver's own queue is always waited for, since a wrapper of the driver may have used it.
func (q *Queue) wait() error {
	defer q.finished.Store(q.started.Load())
	if q.stream == nil || !q.busy() && q != q.device.own() {
		return nil
	}
	return q.device.note(q.stream.Sync())
}

func (q *Queue) lockAndWait() error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.wait()
}

func (q *Queue) close() error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.stream == nil {
		return nil
	}
	err := errors.Join(q.wait(), q.stream.Close())
	q.stream = nil
	return err
}

// ownStream is a driver's own queue.
type ownStream struct{ Driver }

func (s ownStream) StartRead(to []byte, from Span) error { return s.Read(to, from) }

func (ownStream) Replay(r Replayer) error { return r.Replay() }

func (ownStream) Close() error { return nil }
