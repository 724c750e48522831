package backend

import (
	"errors"
	"fmt"
	"sync"
)

var errDeviceClosed = errors.New("the device is closed")

// Device is memory and an ordered queue of work, apart from the host's. It
// serves any number of goroutines and models at once, and lends each run a [Queue].
type Device struct {
	driver   Driver
	streamer Streamer // nil unless the driver is one
	info     DeviceInfo
	// queues starts with the driver's own. Without a streamer there is no other, and its lock orders all calls of the driver.
	queues  []*Queue
	freeing sync.WaitGroup

	mutex        sync.Mutex // taken after a queue's, and never held while waiting for work
	budget, used int64
	buffers      map[*Buffer]bool // those that are allocated
	recordings   map[*Recording]bool
	closed       bool
	lost         error
}

// NewDevice returns a device whose budget is all of its memory.
func NewDevice(driver Driver) *Device {
	info := driver.Describe()
	if info.LargestBuffer == 0 {
		info.LargestBuffer = info.Memory
	}
	d := &Device{driver: driver, info: info, budget: info.Memory, buffers: map[*Buffer]bool{}, recordings: map[*Recording]bool{}}
	d.queues = []*Queue{{device: d, stream: ownStream{driver}}}
	d.streamer, _ = driver.(Streamer)
	for d.streamer != nil && len(d.queues) <= maxStreams {
		d.queues = append(d.queues, &Queue{device: d, index: len(d.queues)})
	}
	return d
}

func (d *Device) own() *Queue { return d.queues[0] }

// Info describes the device.
func (d *Device) Info() DeviceInfo { return d.info }

// Driver returns the device's driver, for a test to wrap. While that calls it, nothing may use the device.
func (d *Device) Driver() Driver { return d.driver }

// SetBudget limits the bytes that all buffers take together. Models that are opened afterwards are placed to fit it.
func (d *Device) SetBudget(bytes int64) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.budget = min(bytes, d.info.Memory)
}

// Usage returns the bytes that are allocated, and the budget.
func (d *Device) Usage() (used, budget int64) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.used, d.budget
}

// Err returns the first error that wrapped [ErrDeviceLost], or nil. It does not call the driver.
func (d *Device) Err() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.lost
}

// note returns a driver's error, and remembers it if the device is lost.
func (d *Device) note(err error) error {
	if errors.Is(err, ErrDeviceLost) {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		if d.lost == nil {
			d.lost = err
		}
	}
	return err
}

// Write copies bytes to a span of their size. The caller may change them once it returns.
func (d *Device) Write(to Span, from []byte) error {
	q := d.Borrow()
	defer q.Return()
	if err := q.Write(to, from); err != nil || q == d.own() {
		return err
	}
	return q.Sync()
}

// Read waits for the work before it, and copies a span to bytes of its size.
func (d *Device) Read(to []byte, from Span) error {
	q := d.Borrow()
	defer q.Return()
	return q.Read(to, from)
}

// Copy copies between spans of one size, which must not overlap.
func (d *Device) Copy(to, from Span) error { return d.own().Copy(to, from) }

// Launch starts work after all that came before, and does not wait for it.
func (d *Device) Launch(work Work) error { return d.own().Launch(work) }

// Sync waits for all that has been started, on any queue.
func (d *Device) Sync() error {
	for _, q := range d.queues {
		if err := q.Sync(); err != nil {
			return err
		}
	}
	return nil
}

// Close frees every buffer and recording, and lets go of the device. Whatever uses it afterwards gets an error.
func (d *Device) Close() (err error) {
	d.mutex.Lock()
	wasClosed := d.closed
	d.closed = true
	d.mutex.Unlock()
	if wasClosed {
		return nil
	}
	d.freeing.Wait()
	for _, q := range d.queues {
		err = errors.Join(err, q.close())
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for r := range d.recordings {
		r.release()
	}
	for b := range d.buffers {
		d.driver.Free(b.handle)
		d.forget(b)
	}
	clear(d.recordings)
	return errors.Join(err, d.driver.Close())
}

// lastUse has, for each queue, the number of the last call that used a buffer or a recording.
type lastUse [1 + maxStreams]uint64

// free calls release once no work in flight has this last use. It does nothing unless
// retire, which it calls under the device's lock, reports that there is something to release.
func (d *Device) free(last *lastUse, retire func() bool, release func()) {
	d.mutex.Lock()
	wanted := !d.closed && retire()
	if wanted {
		d.freeing.Add(1)
		defer d.freeing.Done()
	}
	d.mutex.Unlock()
	if !wanted {
		return
	}
	// Failed work has stopped too, and its run reports it.
	if d.streamer == nil {
		q := d.own()
		q.mutex.Lock()
		defer q.mutex.Unlock()
		_ = q.wait()
	} else {
		for i, q := range d.queues {
			if last[i] > q.finished.Load() {
				_ = q.lockAndWait()
			}
		}
	}
	release()
}

// Buffer is memory on a device. It is allocated when it is first used, and holds anything until it is written.
type Buffer struct {
	device           *Device
	size             int
	handle           any
	allocated, freed bool
	last             lastUse
}

// NewBuffer returns a buffer that takes no memory yet.
func (d *Device) NewBuffer(size int) *Buffer { return &Buffer{device: d, size: size} }

// Span returns all of the buffer.
func (b *Buffer) Span() Span { return Span{b, 0, b.size} }

// Handle returns what [Driver.Allocate] gave. It is for the driver, during a call that has a span of the buffer.
func (b *Buffer) Handle() any { return b.handle }

// Free waits for the work that uses the buffer, and gives the memory back. The buffer cannot be used again. It may be nil.
func (b *Buffer) Free() {
	if b == nil {
		return
	}
	d := b.device
	retire := func() bool {
		live := b.allocated && !b.freed
		b.freed = true
		return live
	}
	d.free(&b.last, retire, func() {
		d.driver.Free(b.handle)
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.forget(b)
	})
}

func (d *Device) forget(b *Buffer) {
	d.used -= int64(b.size)
	delete(d.buffers, b)
	b.handle = nil
}

func (d *Device) allocate(b *Buffer) (err error) {
	size := int64(b.size)
	switch {
	case size > d.budget-d.used:
		return fmt.Errorf("%w: %d bytes are wanted on %s, where %d of a budget of %d are in use", ErrDeviceMemory, size, d.info.Name, d.used, d.budget)
	case size > d.info.LargestBuffer:
		return fmt.Errorf("%w: %d bytes are wanted on %s, whose largest buffer is %d", ErrDeviceMemory, size, d.info.Name, d.info.LargestBuffer)
	}
	b.handle, err = d.driver.Allocate(b.size)
	if err != nil {
		return fmt.Errorf("allocating %d bytes on %s: %w", size, d.info.Name, err)
	}
	d.used += size
	d.buffers[b], b.allocated = true, true
	return nil
}
