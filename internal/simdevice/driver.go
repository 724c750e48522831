// Package simdevice is a device in the host's memory, for tests of placement. It
// is as unhelpful as the contract allows: new memory is not zero, work waits
// until something needs it, and recorded work runs in the last order that its dependencies permit.
package simdevice

import (
	"bytes"
	"slices"
	"sync"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/lists"
)

// Counts is what a driver has been asked to do.
type Counts struct{ Buffers, Writes, Reads, Copies, Launches, Recordings, Replays int }

// Driver implements [backend.Driver] and [backend.Recorder].
type Driver struct {
	Counts
	Size    int64 // of its memory
	Moved   int   // bytes to and from the host
	Copied  int   // bytes within the device
	pending []backend.Work

	mutex sync.Mutex // for the counts that a [Streamer] changes from several goroutines
}

func (d *Driver) count(counter *int, amount int) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	*counter += amount
}

type task func(reads, writes [][]byte)

// Task returns a [backend.Work.Task] that is given the bytes of the work's spans.
func Task(compute func(reads, writes [][]byte)) any { return (*task)(&compute) }

func perform(work ...backend.Work) {
	for _, w := range work {
		(*w.Task.(*task))(lists.Map(w.Reads, memory), lists.Map(w.Writes, memory))
	}
}

func memory(s backend.Span) []byte {
	if s.Size == 0 {
		return nil
	}
	return s.Buffer.Handle().([]byte)[s.Offset:][:s.Size]
}

// Describe implements [backend.Driver].
func (d *Driver) Describe() backend.DeviceInfo {
	return backend.DeviceInfo{Name: "simulated", Memory: d.Size}
}

// Allocate implements [backend.Driver].
func (d *Driver) Allocate(size int) (any, error) {
	d.count(&d.Buffers, 1)
	return bytes.Repeat([]byte{0xff}, size), nil
}

// Free implements [backend.Driver].
func (d *Driver) Free(any) { d.count(&d.Buffers, -1) }

// Write implements [backend.Driver].
func (d *Driver) Write(to backend.Span, from []byte) error {
	d.Writes++
	d.Moved += to.Size
	d.drain()
	copy(memory(to), from)
	return nil
}

// Read implements [backend.Driver].
func (d *Driver) Read(to []byte, from backend.Span) error {
	d.Reads++
	d.Moved += from.Size
	d.drain()
	copy(to, memory(from))
	return nil
}

// Copy implements [backend.Driver].
func (d *Driver) Copy(to, from backend.Span) error {
	d.Copies++
	d.Copied += to.Size
	d.pending = append(d.pending, backend.Work{Task: Task(func(_, _ [][]byte) { copy(memory(to), memory(from)) })})
	return nil
}

// Launch implements [backend.Driver].
func (d *Driver) Launch(work backend.Work) error {
	d.Launches++
	d.pending = append(d.pending, work)
	return nil
}

// Sync implements [backend.Driver].
func (d *Driver) Sync() error {
	d.drain()
	return nil
}

// Close implements [backend.Driver].
func (d *Driver) Close() error { return nil }

func (d *Driver) drain() {
	perform(d.pending...)
	d.pending = nil
}

// Record implements [backend.Recorder].
func (d *Driver) Record(work []backend.Work, after [][]int) (backend.Replayer, error) {
	d.count(&d.Recordings, 1)
	r, done := &replayer{driver: d}, make([]bool, len(work))
	for len(r.work) < len(work) {
		for i := range slices.Backward(work) {
			if !done[i] && !slices.ContainsFunc(after[i], func(j int) bool { return !done[j] }) {
				done[i], r.work = true, append(r.work, work[i])
				break
			}
		}
	}
	return r, nil
}

type replayer struct {
	driver *Driver
	work   []backend.Work
}

func (r *replayer) Replay() error {
	r.driver.Replays++
	r.driver.pending = append(r.driver.pending, r.work...)
	return nil
}

func (r *replayer) Free() { r.driver.count(&r.driver.Recordings, -1) }
