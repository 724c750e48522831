//go:build cuda

package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"gorgonia.org/cu"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cuda/internal/ptx"
	"github.com/tenon/tenon/backend/internal/gpu"
)

var discover = sync.OnceValues(func() ([]*Device, error) {
	count, err := cu.NumDevices()
	devices := make([]*Device, count)
	for i := 0; i < count && err == nil; i++ {
		devices[i], err = describe(i)
	}
	if err != nil {
		return nil, fmt.Errorf("listing CUDA devices: %w", err)
	}
	return devices, nil
})

func describe(index int) (*Device, error) {
	handle, err := cu.GetDevice(index)
	attribute := func(which cu.DeviceAttribute) (value int) {
		if err == nil {
			value, err = handle.Attribute(which)
		}
		return value
	}
	d := &Device{Index: index, Major: attribute(cu.ComputeCapabilityMajor), Minor: attribute(cu.ComputeCapabilityMinor), Units: attribute(cu.MultiprocessorCount)}
	if err == nil {
		d.Name, err = handle.Name()
	}
	if err == nil {
		d.Memory, err = handle.TotalMem()
	}
	return d, err
}

// driver has one stream in the device's primary context, which it shares with other libraries in the process.
type driver struct {
	device  *Device
	handle  cu.Device
	context cu.CUContext
	stream  cu.Stream

	mutex   sync.Mutex           // the device orders all calls but Function
	modules map[string]cu.Module // nil once it is closed
}

func open(device *Device) (_ *backend.Device, _ gpu.Target, err error) {
	d := &driver{device: device, modules: map[string]cu.Module{}}
	if d.handle, err = cu.GetDevice(device.Index); err != nil {
		return nil, nil, err
	}
	if d.context, err = d.handle.RetainPrimaryCtx(); err != nil {
		return nil, nil, explain("retaining the context", err)
	}
	var free int64
	err = d.do("making a stream", func() (err error) {
		if free, _, err = cu.MemInfo(); err == nil {
			d.stream, err = cu.MakeStream(cu.NonBlocking)
		}
		return err
	})
	if err != nil {
		return nil, nil, errors.Join(err, d.handle.ReleasePrimaryCtx())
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
	if err := cu.PushCurrentCtx(d.context); err != nil {
		return explain(what, err)
	}
	defer func() {
		_, popErr := cu.PopCurrentCtx()
		err = explain(what, cmp.Or(err, popErr))
	}()
	return calls()
}

func explain(what string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, cu.OutOfMemory):
		return fmt.Errorf("CUDA, %s: %w", what, backend.ErrDeviceMemory)
	}
	return fmt.Errorf("CUDA, %s: %w", what, err)
}

func (d *driver) Describe() backend.DeviceInfo {
	return backend.DeviceInfo{Name: d.device.Name, Memory: d.device.Memory}
}

func (d *driver) Allocate(size int) (handle any, err error) {
	err = d.do("allocating", func() (err error) {
		handle, err = cu.MemAlloc(int64(size))
		return err
	})
	return handle, err
}

func (d *driver) Free(handle any) {
	_ = d.do("freeing", func() error { return cu.MemFree(handle.(cu.DevicePtr)) }) // a broken context fails every later call too
}

// address is 0 for the zero span, and for a buffer of no bytes.
func address(span backend.Span) cu.DevicePtr {
	if span.Buffer == nil {
		return 0
	}
	base, _ := span.Buffer.Handle().(cu.DevicePtr)
	return base + cu.DevicePtr(span.Offset)
}

func (d *driver) Copy(to, from backend.Span) error {
	return d.do("copying", func() error { return cu.MemcpyDtoDAsync(address(to), address(from), int64(to.Size), d.stream) })
}

func (d *driver) Sync() error { return d.do("waiting", d.stream.Synchronize) }

func (d *driver) Close() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	err := d.do("closing", func() error {
		err := d.stream.Destroy()
		for _, module := range d.modules {
			err = errors.Join(err, module.Unload())
		}
		return err
	})
	d.modules = nil
	return errors.Join(err, explain("releasing the context", d.handle.ReleasePrimaryCtx()))
}

func (d *driver) Traits() gpu.Traits {
	traits := ptx.Traits
	traits.Units = d.device.Units
	return traits
}

func (d *driver) Function(p *gpu.Program, entry string) (function any, err error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.modules == nil {
		return nil, fmt.Errorf("%s is closed", d.device.Name)
	}
	err = d.do("loading "+p.Name, func() (err error) {
		module, loaded := d.modules[p.Name]
		if !loaded {
			text, err := ptx.Load(p)
			if err != nil {
				return err
			}
			if module, err = cu.LoadData(text); err != nil {
				return err
			}
			d.modules[p.Name] = module
		}
		function, err = module.Function(entry)
		return err
	})
	return function, err
}
