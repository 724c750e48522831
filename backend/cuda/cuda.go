// Package cuda runs models on an NVIDIA GPU of compute capability 7.5 or more.
//
// It needs neither cgo nor the CUDA toolkit: it loads NVIDIA's driver, for CUDA 12.0 or later, when a device is
// first asked for, on Linux and Windows. Without a driver or a GPU, the error wraps [ErrUnavailable].
//
// The tag noopencl leaves the driver out, for a static binary. The tag cuda binds it through cgo
// and gorgonia.org/cu instead; such a binary ends as it starts if there is no GPU.
package cuda

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/internal/gpu"
)

// Name is the backend's name in [tenon.Backends].
const Name = "cuda"

// ErrUnavailable is wrapped by the error of a build or a machine that has no CUDA device.
var ErrUnavailable = errors.New("CUDA is not available")

// Device is a GPU. It must not be changed.
type Device struct {
	Index        int // CUDA's ordinal, among those that CUDA_VISIBLE_DEVICES leaves
	Name         string
	Major, Minor int   // its compute capability
	Memory       int64 // in bytes
	Units        int   // multiprocessors
}

// Devices lists the GPUs.
func Devices() ([]*Device, error) {
	devices, err := discover()
	return slices.Clone(devices), err
}

// Find returns the first device that choice names: by its [Device.Index], or by
// a part of its name, in any case. The empty choice and "gpu" admit all.
func Find(choice string) (*Device, error) {
	devices, err := discover()
	if err != nil {
		return nil, err
	}
	return choose(devices, choice)
}

func choose(devices []*Device, choice string) (*Device, error) {
	index, err := strconv.Atoi(choice)
	byIndex := err == nil && len(choice) <= 2 // a longer number is part of a name, such as 4090
	var names []string
	for _, d := range devices {
		byName := strings.Contains(strings.ToLower(d.Name), strings.ToLower(choice)) || strings.EqualFold(choice, "gpu")
		if byIndex && d.Index == index || !byIndex && byName {
			return d, nil
		}
		names = append(names, fmt.Sprintf("%d %q", d.Index, d.Name))
	}
	if names == nil {
		return nil, fmt.Errorf("%w: the driver has no device", ErrUnavailable)
	}
	return nil, fmt.Errorf("no CUDA device matches %q; there are: %s", choice, strings.Join(names, ", "))
}

// Options say what [Open] opens. The zero value is ready to use.
type Options struct {
	// Device is from [Find] or [Devices]. The default is the first.
	Device *Device
}

// Backend is an open device with Tenon's kernels. Any number of models may share it.
type Backend struct{ extension tenon.Extension }

// Open opens a device, whose budget is seven eighths of the memory that is free. The driver
// compiles each program for the GPU when a model first needs it, and has a cache of its own.
func Open(options Options) (_ *Backend, err error) {
	d := options.Device
	if d == nil {
		d, err = Find("")
		if err != nil {
			return nil, err
		}
	}
	switch devices, err := discover(); {
	case err != nil:
		return nil, err
	case !slices.Contains(devices, d):
		return nil, errors.New("the CUDA device is not one from Find or Devices")
	case 10*d.Major+d.Minor < 75:
		return nil, fmt.Errorf("%s has compute capability %d.%d, want 7.5 or more; OpenCL may serve it", d.Name, d.Major, d.Minor)
	}
	device, target, err := open(d)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", d.Name, err)
	}
	return &Backend{extension(device, target)}, nil
}

func extension(device *backend.Device, target gpu.Target) tenon.Extension {
	return tenon.Extension{Backend: Name, Kernels: gpu.Kernels(target), Device: device}
}

// Extension returns what [tenon.With] takes. Its Device sets the budget, and holds tensors between runs.
func (b *Backend) Extension() tenon.Extension { return b.extension }

// Close frees all that is on the device. Models that use it fail afterwards.
func (b *Backend) Close() error { return b.extension.Device.Close() }
