package cuda

import (
	"fmt"
	"sync"
	"sync/atomic"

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
type function struct {
	handle libcuda.Function
	mutex  sync.Mutex   // held to raise shared
	shared atomic.Int64 // the dynamic shared memory that it has been allowed
}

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
			if m.handle, err = d.loadModule(image); err != nil {
				return err
			}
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

func (d *driver) loadModule(image func() (string, error)) (libcuda.Module, error) {
	text, err := image()
	if err != nil {
		return 0, err
	}
	handle, err := d.api.LoadModule(text)
	if err != nil {
		return 0, err
	}
	return handle, nil
}

// allowShared lets launches of f ask for so much dynamic shared memory. The limit only rises, since earlier tasks rely on it.
func (f *function) allowShared(api libcuda.API, bytes int) error {
	if int64(bytes) <= f.shared.Load() {
		return nil
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	most := max(int64(bytes), f.shared.Load())
	if err := api.AllowShared(f.handle, int(most)); err != nil {
		return fmt.Errorf("asking for %d bytes of shared memory: %w", bytes, err)
	}
	f.shared.Store(most)
	return nil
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
