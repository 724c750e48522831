package backend

import (
	"errors"
	"fmt"
	"sync"
)

var errDeviceClosed = errors.New("the device is closed")

// Device is memory and an ordered queue of work, apart from the host's. It
// serves any number of goroutines and models at once.
type Device struct {
	driver Driver
	info   DeviceInfo

	mutex        sync.Mutex
	budget, used int64
	buffers      map[*Buffer]bool // those that are allocated
	recordings   map[*Recording]bool
	closed       bool
}

// NewDevice returns a device whose budget is all of its memory.
func NewDevice(driver Driver) *Device {
	info := driver.Describe()
	if info.LargestBuffer == 0 {
		info.LargestBuffer = info.Memory
	}
	return &Device{driver: driver, info: info, budget: info.Memory, buffers: map[*Buffer]bool{}, recordings: map[*Recording]bool{}}
}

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

// Buffer is memory on a device. It is allocated when it is first used, and holds anything until it is written.
type Buffer struct {
	device *Device
	size   int
	handle any
	freed  bool
}

// NewBuffer returns a buffer that takes no memory yet.
func (d *Device) NewBuffer(size int) *Buffer { return &Buffer{device: d, size: size} }

// Span returns all of the buffer.
func (b *Buffer) Span() Span { return Span{b, 0, b.size} }

// Handle returns what [Driver.Allocate] gave. It is for the driver, during a call that has a span of the buffer.
func (b *Buffer) Handle() any { return b.handle }

// Free waits for the device, and gives the memory back. The buffer cannot be used again. It may be nil.
func (b *Buffer) Free() {
	if b == nil {
		return
	}
	b.device.mutex.Lock()
	defer b.device.mutex.Unlock()
	if b.device.buffers[b] {
		_ = b.device.driver.Sync() // failed work has stopped too, and its run reports it
	}
	b.release()
}

func (b *Buffer) release() {
	if d := b.device; d.buffers[b] {
		d.driver.Free(b.handle)
		d.used -= int64(b.size)
		delete(d.buffers, b)
	}
	b.handle, b.freed = nil, true
}

// use checks spans, and allocates their buffers.
func (d *Device) use(spans ...Span) error {
	if d.closed {
		return errDeviceClosed
	}
	for _, s := range spans {
		switch b := s.Buffer; {
		case s == Span{}:
		case b == nil || b.device != d:
			return fmt.Errorf("a span is not in a buffer of %s", d.info.Name)
		case b.freed:
			return errors.New("a buffer has been freed")
		case s.Offset < 0 || s.Size < 0 || s.Size > b.size-s.Offset:
			return fmt.Errorf("%d bytes at offset %d are outside a buffer of %d", s.Size, s.Offset, b.size)
		case !d.buffers[b] && b.size > 0:
			if err := d.allocate(b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Device) allocate(b *Buffer) (err error) {
	size := int64(b.size)
	switch {
	case size > d.budget-d.used:
		return fmt.Errorf("%w: %d bytes are wanted on %s, where %d of a budget of %d are in use", ErrDeviceMemory, size, d.info.Name, d.used, d.budget)
	case size > d.info.LargestBuffer:
		return fmt.Errorf("%w: %d bytes are wanted on %s, whose largest buffer is %d", ErrDeviceMemory, size, d.info.Name, d.info.LargestBuffer)
	}
	if b.handle, err = d.driver.Allocate(b.size); err != nil {
		return fmt.Errorf("allocating %d bytes on %s: %w", size, d.info.Name, err)
	}
	d.used += size
	d.buffers[b] = true
	return nil
}

// transfer makes a copy between sides of these sizes, unless they are empty.
func (d *Device) transfer(to, from int, copier func() error, spans ...Span) error {
	if to != from {
		return fmt.Errorf("%d bytes are to be copied to %d", from, to)
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if err := d.use(spans...); err != nil || to == 0 {
		return err
	}
	return copier()
}

// Write copies bytes to a span of their size. The caller may change them once it returns.
func (d *Device) Write(to Span, from []byte) error {
	return d.transfer(to.Size, len(from), func() error { return d.driver.Write(to, from) }, to)
}

// Read waits for the work before it, and copies a span to bytes of its size.
func (d *Device) Read(to []byte, from Span) error {
	return d.transfer(len(to), from.Size, func() error { return d.driver.Read(to, from) }, from)
}

// Copy copies between spans of one size, which must not overlap.
func (d *Device) Copy(to, from Span) error {
	if to.overlaps(from) {
		return fmt.Errorf("a copy of %d bytes from offset %d to %d overlaps itself", from.Size, from.Offset, to.Offset)
	}
	return d.transfer(to.Size, from.Size, func() error { return d.driver.Copy(to, from) }, to, from)
}

// Launch starts work after all that came before, and does not wait for it.
func (d *Device) Launch(work Work) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if err := d.useWork(work); err != nil {
		return err
	}
	return d.driver.Launch(work)
}

func (d *Device) useWork(work Work) error {
	if err := d.use(work.Reads...); err != nil {
		return err
	}
	return d.use(work.Writes...)
}

// Sync waits for all that has been started.
func (d *Device) Sync() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.closed {
		return errDeviceClosed
	}
	return d.driver.Sync()
}

// Close frees every buffer and recording, and lets go of the device. Whatever uses it afterwards gets an error.
func (d *Device) Close() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.closed {
		return nil
	}
	err := d.driver.Sync()
	for r := range d.recordings {
		r.release()
	}
	for b := range d.buffers {
		b.release()
	}
	d.closed = true
	return errors.Join(err, d.driver.Close())
}
