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
}

// Record prepares work without doing it, and keeps the list.
func (d *Device) Record(work []Work, order Order) (r *Recording, err error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.closed {
		return nil, errDeviceClosed
	}
	r = &Recording{device: d, work: work}
	for _, w := range work {
		if err := d.useWork(w); err != nil {
			return nil, err
		}
		for _, s := range slices.Concat(w.Reads, w.Writes) {
			if s.Buffer != nil && !slices.Contains(r.buffers, s.Buffer) {
				r.buffers = append(r.buffers, s.Buffer)
			}
		}
	}
	if recorder, ok := d.driver.(Recorder); ok && len(work) > 0 {
		if r.replayer, err = recorder.Record(work, dependencies(work, order)); err != nil {
			return nil, err
		}
	}
	d.recordings[r] = true
	return r, nil
}

// dependencies lists the pieces that each must follow, without those that the others imply.
func dependencies(work []Work, order Order) [][]int {
	after, ancestors := make([][]int, len(work)), make([]big.Int, len(work))
	for i := range work {
		for j := i - 1; j >= 0; j-- {
			if known := &ancestors[i]; known.Bit(j) == 0 && (order == InOrder || conflict(work[j], work[i])) {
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
func (r *Recording) Replay() error {
	d := r.device
	d.mutex.Lock()
	defer d.mutex.Unlock()
	switch {
	case d.closed:
		return errDeviceClosed
	case !d.recordings[r] || slices.ContainsFunc(r.buffers, func(b *Buffer) bool { return b.freed }):
		return errors.New("the recording or one of its buffers has been freed")
	case r.replayer != nil:
		return r.replayer.Replay()
	}
	for _, w := range r.work {
		if err := d.driver.Launch(w); err != nil {
			return err
		}
	}
	return nil
}

// Free waits for the device, and lets go of the recording. It may be nil.
func (r *Recording) Free() {
	if r == nil {
		return
	}
	r.device.mutex.Lock()
	defer r.device.mutex.Unlock()
	if r.device.recordings[r] {
		_ = r.device.driver.Sync() // as for a buffer
		r.release()
	}
}

func (r *Recording) release() {
	if r.replayer != nil {
		r.replayer.Free()
	}
	delete(r.device.recordings, r)
}
