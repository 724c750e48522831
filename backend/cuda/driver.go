package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cuda/internal/libcuda"
	"github.com/tenon/tenon/backend/internal/gpu"
)

var discover = sync.OnceValues(func() ([]*Device, error) {
	api, err := libcuda.Load()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	count, err := api.DeviceCount()
	devices := make([]*Device, count)
	for i := 0; i < count && err == nil; i++ {
		devices[i], err = describe(api, i)
	}
	if err != nil {
		return nil, fmt.Errorf("listing CUDA devices: %w", err)
	}
	return devices, nil
})

func describe(api libcuda.API, index int) (_ *Device, err error) {
	attribute := func(which libcuda.Attribute) (value int) {
		if err == nil {
			value, err = api.DeviceAttribute(index, which)
		}
		return value
	}
	d := &Device{
		Index: index, Major: attribute(libcuda.CapabilityMajor), Minor: attribute(libcuda.CapabilityMinor),
		Units: attribute(libcuda.Multiprocessors),
	}
	if err == nil {
		d.Name, err = api.DeviceName(index)
	}
	if err == nil {
		d.Memory, err = api.DeviceMemory(index)
	}
	return d, err
}

// driver works in the device's primary context, which it shares with other libraries in the process.
type driver struct {
	*queue  // its own
	api     libcuda.API
	device  *Device
	context libcuda.Context
	modules modules
	waiting atomic.Int32 // the queues that are being waited for
}

func open(device *Device) (_ *backend.Device, _ gpu.Target, err error) {
	d := &driver{device: device}
	d.api, err = libcuda.Load()
	if err != nil {
		return nil, nil, err
	}
	d.context, err = d.api.RetainContext(device.Index)
	if err != nil {
		return nil, nil, explain("retaining the context", err)
	}
	var free int64
	err = d.do("measuring the memory", func() (err error) {
		free, err = d.api.AvailableMemory()
		return err
	})
	if err == nil {
		d.queue, err = d.newQueue()
	}
	if err != nil {
		return nil, nil, errors.Join(err, d.api.ReleaseContext(device.Index))
	}
	opened := backend.NewDevice(d)
	opened.SetBudget(gpu.Budget(free))
	return opened, d, nil
}

// do makes calls in the context. That belongs to a thread, which the goroutine
// must not leave meanwhile, and which other code expects to find as it was.
func (d *driver) do(what string, calls func() error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := d.api.PushContext(d.context); err != nil {
		return explain(what, err)
	}
	defer func() { err = explain(what, cmp.Or(err, d.api.PopContext())) }()
	return calls()
}

func explain(what string, err error) error {
	if err == nil {
		return nil
	}
	switch result, _ := errors.AsType[libcuda.Result](err); {
	case result.Fatal():
		return fmt.Errorf("CUDA, %s: %w: %w", what, backend.ErrDeviceLost, err)
	case result == libcuda.OutOfMemory:
		return fmt.Errorf("CUDA, %s: %w", what, backend.ErrDeviceMemory)
	}
	return fmt.Errorf("CUDA, %s: %w", what, err)
}

func (d *driver) Describe() backend.DeviceInfo {
	return backend.DeviceInfo{Name: d.device.Name, Memory: d.device.Memory}
}

func (d *driver) Allocate(size int) (handle any, err error) {
	err = d.do("allocating", func() (err error) {
		handle, err = d.api.Allocate(size)
		return err
	})
	return handle, err
}

func (d *driver) Free(handle any) {
	_ = d.do("freeing", func() error { return d.api.Free(handle.(libcuda.Address)) }) // a broken context fails every later call too
}

// Read is for the driver's own queue, whose other methods it embeds.
func (d *driver) Read(to []byte, from backend.Span) error {
	if err := d.StartRead(to, from); err != nil {
		return err
	}
	return d.Sync()
}

func (d *driver) Close() error {
	loaded := d.modules.close()
	err := d.do("closing", func() (err error) {
		for _, module := range loaded {
			err = errors.Join(err, d.api.UnloadModule(module))
		}
		return err
	})
	return errors.Join(err, d.queue.Close(), explain("releasing the context", d.api.ReleaseContext(d.device.Index)))
}
