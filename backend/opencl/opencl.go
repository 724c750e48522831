// Package opencl runs models on an OpenCL device: a GPU of any maker, or a CPU through PoCL.
//
// It needs no cgo, and loads the system's OpenCL library when it is first used. [Open] gives a
// [Backend], whose extension is passed to [tenon.With]; the CPU runs what the device lacks.
// A [Program] holds kernels of your own, which a step launches as a [Task].
//
// A binary that imports the package is dynamically linked, unless it is built with the tag
// noopencl; every attempt to find a device then fails with [ErrUnavailable].
package opencl

import (
	"fmt"
	"sync"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/internal/gpu"
	"github.com/tenon/tenon/internal/memory"
)

// Name is the backend's name in [tenon.Backends].
const Name = "opencl"

// Options say what [Open] opens. The zero value is ready to use.
type Options struct {
	// Device is from [Find] or [Platforms]. The default is that of Find("").
	Device *Device
	// Cache keeps the backend's compiled programs.
	Cache Cache
}

// Backend is an open device with Tenon's kernels. Any number of models may share it.
type Backend struct{ extension tenon.Extension }

// Open opens a device. Its budget is seven eighths of its memory, but if that is the host's, at most half
// of what is free there. Each program is compiled, or read from the cache, when a model first needs it.
func Open(options Options) (_ *Backend, err error) {
	device := options.Device
	if device == nil {
		device, err = Find("")
	} else {
		err = device.check()
	}
	if err != nil {
		return nil, err
	}
	programs := &target{device: device, cache: options.Cache, built: map[string]*shared{}}
	driver, err := openDriver(device, programs)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", device.Name, err)
	}
	opened := backend.NewDevice(driver)
	opened.SetBudget(device.budget(memory.Free()))
	return &Backend{tenon.Extension{Backend: Name, Kernels: gpu.Kernels(programs), Device: opened}}, nil
}

// Extension returns what [tenon.With] takes. Its Device sets the budget, and holds tensors between runs.
func (b *Backend) Extension() tenon.Extension { return b.extension }

// Close frees all that is on the device. Models that use it fail afterwards.
func (b *Backend) Close() error { return b.extension.Device.Close() }

// target builds the programs of the shared kernels.
type target struct {
	device *Device
	cache  Cache

	mutex sync.Mutex
	built map[string]*shared // nil once it is closed
}

type shared struct {
	program *Program
	once    sync.Once
	err     error
}

func (t *target) Traits() gpu.Traits { return t.device.traits }

func (t *target) Function(p *gpu.Program, entry string) (any, error) {
	if t.device.lack != "" {
		return nil, backend.Decline("the device lacks " + t.device.lack)
	}
	s := t.lookUp(p)
	if s == nil {
		return nil, fmt.Errorf("%s is closed", t.device.Name)
	}
	s.once.Do(func() { s.err = s.program.Build(t.buildOptions()) })
	if s.err != nil {
		return nil, fmt.Errorf("program %s: %w", p.Name, s.err)
	}
	kernel, err := s.program.Kernel(entry)
	if err != nil {
		return nil, err
	}
	if most := kernel.MaxGroup(t.device); most < p.Group {
		return nil, backend.Decline(fmt.Sprintf("%s has groups of %d, and the device allows it %d", entry, p.Group, most))
	}
	return kernel, nil
}

func (t *target) buildOptions() BuildOptions {
	options := BuildOptions{Devices: []*Device{t.device}, Cache: t.cache, Options: "-DLOOSE_DIVISION"} // see exact.h
	if t.device.roundsDivision {
		options.Options = "-cl-fp32-correctly-rounded-divide-sqrt"
	}
	return options
}

func (t *target) lookUp(p *gpu.Program) *shared {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.built != nil && t.built[p.Name] == nil {
		t.built[p.Name] = &shared{program: NewProgram(p.Source(gpu.OpenCL))}
	}
	return t.built[p.Name]
}

func (t *target) close() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, s := range t.built {
		s.once.Do(func() {}) // waits for a build in flight, and stops a later one
		s.program.Release()
	}
	t.built = nil
}
