package backend

import (
	"errors"
	"math/big"
	"slices"
)

// Order says how the pieces of recorded work may run.
type Order uint8

// The orders. They give the same results.
const (
	// InOrder runs each piece after the one before it.
	InOrder Order = iota
	// ByDependencies lets pieces run side by side, unless one writes what the other touches.
	ByDependencies
)

// Recording is work that can be started again and again, on the same spans.
type Recording struct {
	device   *Device
	work     []Work
	buffers  []*Buffer
	replayer Replayer // nil unless the driver is a Recorder
	last     lastUse
}

// Record prepares work without doing it, and keeps the list.
func (d *Device) Record(work []Work, order Order) (*Recording, error) {
	return d.own().Record(work, order)
}

// Record is [Device.Record]. Any of the device's queues can replay the result.
func (q *Queue) Record(work []Work, order Order) (*Recording, error) {
	d := q.device
	r, seen := &Recording{device: d, work: work}, map[*Buffer]bool{nil: true}
	for _, w := range work {
		for _, s := range slices.Concat(w.Reads, w.Writes) {
			if !seen[s.Buffer] {
				seen[s.Buffer], r.buffers = true, append(r.buffers, s.Buffer)
			}
		}
	}
	err := q.do(func() error { return q.useWork(work...) }, func() (err error) {
		if recorder, ok := d.driver.(Recorder); ok && len(work) > 0 {
			r.replayer, err = recorder.Record(work, dependencies(work, order))
			if err != nil {
				return err
			}
		}
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.recordings[r] = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// dependencies lists the pieces that each must follow, without those that the others imply.
func dependencies(work []Work, order Order) [][]int {
	after, ancestors := make([][]int, len(work)), make([]big.Int, len(work))
	for i := 1; i < len(work); i++ {
		if order == InOrder {
			after[i] = []int{i - 1}
			continue
		}
		for j := i - 1; j >= 0; j-- {
			if known := &ancestors[i]; known.Bit(j) == 0 && conflict(work[j], work[i]) {
				after[i] = append(after[i], j)
				known.SetBit(known.Or(known, &ancestors[j]), j, 1)
			}
		}
	}
	return after
}

func conflict(a, b Work) bool {
	meet := func(some, others []Span) bool {
		return slices.ContainsFunc(some, func(s Span) bool { return slices.ContainsFunc(others, s.overlaps) })
	}
	return meet(a.Writes, b.Reads) || meet(a.Writes, b.Writes) || meet(a.Reads, b.Writes)
}

// Replay starts the work after all that came before, and does not wait for it.
func (r *Recording) Replay() error { return r.device.own().Replay(r) }

// Replay is [Recording.Replay] on this queue.
func (q *Queue) Replay(r *Recording) error {
	return q.do(func() error { return r.useOn(q) }, func() error {
		if r.replayer != nil {
			return q.stream.Replay(r.replayer)
		}
		for _, w := range r.work {
			if err := q.stream.Launch(w); err != nil {
				return err
			}
		}
		return nil
	})
}

// useOn notes that the queue's present call uses the recording and its buffers.
func (r *Recording) useOn(q *Queue) error {
	if !q.device.recordings[r] || slices.ContainsFunc(r.buffers, func(b *Buffer) bool { return b.freed }) {
		return errors.New("the recording or one of its buffers has been freed")
	}
	r.last[q.index] = q.started.Load()
	for _, b := range r.buffers {
		b.last[q.index] = r.last[q.index]
	}
	return nil
}

// Free waits for its replays, and lets go of the recording. It may be nil.
func (r *Recording) Free() {
	if r == nil {
		return
	}
	retire := func() bool {
		live := r.device.recordings[r]
		delete(r.device.recordings, r)
		return live
	}
	r.device.free(&r.last, retire, r.release)
}

func (r *Recording) release() {
	if r.replayer != nil {
		r.replayer.Free()
	}
}
