package cuda

import (
	"fmt"
	"sync"

	"github.com/tenon/tenon/backend/cuda/internal/libcuda"
)

// modules is the programs that a driver has loaded.
type modules struct {
	closing sync.RWMutex // shared while one is loaded
	closed  bool
	byName  sync.Map // of *module
}

// module has a lock of its own, so that compiling it delays only those who need it.
type module struct {
	mutex     sync.Mutex
	handle    libcuda.Module
	functions map[string]*function
}

// function is the [gpu.Task.Function] of this backend.
type function struct{ handle libcuda.Function }

// function returns an entry of the program with this name. The first time, image gives its PTX or cubin.
func (d *driver) function(name, entry string, image func() (string, error)) (*function, error) {
	d.modules.closing.RLock()
	defer d.modules.closing.RUnlock()
	if d.modules.closed {
		return nil, fmt.Errorf("%s is closed", d.device.Name)
	}
	found, ok := d.modules.byName.Load(name)
	if !ok {
		found, _ = d.modules.byName.LoadOrStore(name, &module{functions: map[string]*function{}})
	}
	m := found.(*module)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if f := m.functions[entry]; f != nil {
		return f, nil
	}
	f := new(function)
	err := d.do("loading "+entry+" of "+name, func() (err error) {
		if m.handle == 0 {
			text, err := image()
			if err != nil {
				return err
			}
			handle, err := d.api.LoadModule(text)
			if err != nil {
				return err
			}
			m.handle = handle
		}
		f.handle, err = d.api.Function(m.handle, entry)
		return err
	})
	if err != nil {
		return nil, err
	}
	m.functions[entry] = f
	return f, nil
}

// close waits for programs that are being loaded, and returns all that must be unloaded.
func (m *modules) close() (loaded []libcuda.Module) {
	m.closing.Lock()
	defer m.closing.Unlock()
	m.closed = true
	for _, found := range m.byName.Range {
		if handle := found.(*module).handle; handle != 0 {
			loaded = append(loaded, handle)
		}
	}
	return loaded
}
