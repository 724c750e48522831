package opencl

import (
	"errors"
	"fmt"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/opencl/internal/cl"
)

// driver does everything through one queue in order, except for replays that branch.
type driver struct {
	device   *Device
	programs *target
	context  cl.Context
	queue    cl.Queue
	branches cl.Queue // out of order; 0 if the device has no such queue
}

func openDriver(device *Device, programs *target) (_ *driver, err error) {
	d := &driver{device: device, programs: programs}
	d.context, err = device.acquire()
	if err != nil {
		return nil, err
	}
	d.queue, err = d.context.NewQueue(device.id, 0)
	if err == nil && device.outOfOrder {
		d.branches, err = d.context.NewQueue(device.id, cl.OutOfOrder)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *driver) Describe() backend.DeviceInfo {
	return backend.DeviceInfo{Name: d.device.Name, Memory: d.device.Memory, LargestBuffer: d.device.largestBuffer, WidensFloat16: true}
}

func (d *driver) Allocate(size int) (any, error) {
	memory, err := d.context.NewMemory(size)
	if err == nil {
		// Drivers put off finding room until a buffer is used.
		err = d.queue.Write(memory, 0, []byte{0})
		if err != nil {
			memory.Release()
		}
	}
	switch status, _ := errors.AsType[cl.Status](err); status {
	case cl.AllocationFailure, cl.OutOfResources, cl.OutOfHostMemory, cl.InvalidBufferSize:
		return nil, fmt.Errorf("%w: %w", backend.ErrDeviceMemory, err)
	}
	if err != nil {
		return nil, err
	}
	return memory, nil
}

func (d *driver) explain(err error) error { return explain(err, d.queue.Finish) }

// explain marks the error of a command. OpenCL has no status for a lost device, and each driver gives its own,
// so the queue is asked: the first wait may tell of the command again, but one on an empty queue fails only if it is dead.
func explain(err error, finish func() error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, cl.AllocationFailure) { // any command may meet it
		return fmt.Errorf("%w: %w", backend.ErrDeviceMemory, err)
	}
	_ = finish()
	if finish() != nil {
		return fmt.Errorf("%w: %w", backend.ErrDeviceLost, err)
	}
	return err
}

func (d *driver) Free(handle any) { handle.(cl.Memory).Release() }

// memoryOf is null for the zero span, and for a buffer of no bytes.
func memoryOf(span backend.Span) (memory cl.Memory) {
	if span.Buffer != nil {
		memory, _ = span.Buffer.Handle().(cl.Memory)
	}
	return memory
}

func (d *driver) Write(to backend.Span, from []byte) error {
	return d.explain(d.queue.Write(memoryOf(to), to.Offset, from))
}

func (d *driver) Read(to []byte, from backend.Span) error {
	return d.explain(d.queue.Read(to, memoryOf(from), from.Offset))
}

func (d *driver) Copy(to, from backend.Span) error {
	return d.explain(d.queue.Copy(memoryOf(to), to.Offset, memoryOf(from), from.Offset, to.Size))
}

func (d *driver) Launch(work backend.Work) error {
	task, err := taskOf(work)
	if err != nil {
		return err
	}
	return task.kernel.on(d.device, func(_ *build, e entry) error {
		if err := task.setArguments(e, work); err != nil {
			return err
		}
		return d.explain(d.queue.Start(e.kernel, task.grid, nil, nil))
	})
}

func (d *driver) Sync() error { return d.explain(d.queue.Finish()) }

func (d *driver) Close() error {
	d.programs.close()
	d.branches.Release()
	d.queue.Release()
	d.device.release()
	return nil
}
