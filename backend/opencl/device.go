package opencl

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tenon/tenon/backend/internal/gpu"
	"github.com/tenon/tenon/backend/opencl/internal/cl"
)

// ErrUnavailable is wrapped by the error of a machine or a build that has no OpenCL device.
var ErrUnavailable = errors.New("OpenCL is not available")

// Platform is an installed driver. It must not be changed.
type Platform struct {
	Name, Vendor, Version string
	Devices               []*Device
	// Err says why devices are missing from the list, if the driver fails.
	Err error
}

// Kind is a sort of device.
type Kind string

// The kinds.
const (
	GPU         Kind = "gpu"
	CPU         Kind = "cpu"
	Accelerator Kind = "accelerator"
)

// Device is something that a driver computes on. It must not be changed. A process has one for each, so pointers can be compared.
type Device struct {
	Index                 int // among the devices of all platforms
	Name, Vendor, Version string
	Driver                string // its version
	Platform              *Platform
	Kind                  Kind
	Memory                int64 // in bytes
	Units                 int   // cores or multiprocessors

	platform       cl.Platform
	id             cl.Device
	traits         gpu.Traits
	largestBuffer  int64
	discrete       bool // it does not share the host's memory
	outOfOrder     bool
	roundsDivision bool   // if a build asks it to
	lack           string // what the shared kernels need and it does not have, or ""

	// Programs and backends share one context, so that any kernel can use any buffer.
	mutex   sync.Mutex
	context cl.Context
	users   int
}

// Platforms lists the drivers and their devices, as they were when the process first asked.
func Platforms() ([]*Platform, error) {
	found, err := discover()
	return slices.Clone(found), err
}

var discover = sync.OnceValues(func() ([]*Platform, error) {
	ids, err := cl.Platforms()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if len(ids) == 0 {
		return nil, fmt.Errorf("%w: no driver is installed; get the one of the GPU's maker, or PoCL for the CPU (pocl-opencl-icd on Debian)", ErrUnavailable)
	}
	platforms, count := make([]*Platform, len(ids)), 0
	for i, id := range ids {
		platforms[i] = describePlatform(id)
		for _, d := range platforms[i].Devices {
			d.Index = count
			count++
		}
	}
	return platforms, nil
})

// inquiry asks an object for properties, and keeps the first failure.
type inquiry struct {
	ask func(cl.Property) (cl.Answer, error)
	err error
}

func (q *inquiry) of(what cl.Property) (answer cl.Answer) {
	if q.err == nil {
		answer, q.err = q.ask(what)
	}
	return answer
}

// describePlatform does not fail, so that one broken driver does not hide the others.
func describePlatform(id cl.Platform) *Platform {
	q := inquiry{ask: id.Ask}
	p := &Platform{Name: q.of(cl.PlatformName).Text(), Vendor: q.of(cl.PlatformVendor).Text(), Version: q.of(cl.PlatformVersion).Text()}
	devices, err := id.Devices()
	p.Err = errors.Join(q.err, err)
	if p.Err != nil {
		return p
	}
	for _, device := range devices {
		d, err := describeDevice(device, device.Ask)
		p.Err = errors.Join(p.Err, err)
		if err == nil {
			d.Platform, d.platform = p, id
			p.Devices = append(p.Devices, d)
		}
	}
	return p
}

func describeDevice(id cl.Device, ask func(cl.Property) (cl.Answer, error)) (*Device, error) {
	q := inquiry{ask: ask}
	d := &Device{
		Name: q.of(cl.DeviceName).Text(), Vendor: q.of(cl.DeviceVendor).Text(),
		Version: q.of(cl.DeviceVersion).Text(), Driver: q.of(cl.DeviceDriver).Text(),
		Kind: Accelerator, Memory: q.of(cl.DeviceMemory).Number(), Units: int(q.of(cl.DeviceUnits).Number()),

		id:             id,
		largestBuffer:  q.of(cl.DeviceLargestBuffer).Number(),
		discrete:       q.of(cl.DeviceUnifiedMemory).Number() == 0,
		outOfOrder:     q.of(cl.DeviceQueueModes).Number()&cl.OutOfOrder != 0,
		roundsDivision: q.of(cl.DeviceFloatModes).Number()&cl.RoundedDivision != 0,
	}
	// The loader would call through a null pointer for what such a driver lacks.
	if strings.HasPrefix(d.Version, "OpenCL 1.0") || strings.HasPrefix(d.Version, "OpenCL 1.1") {
		return nil, fmt.Errorf("%s has %s, want 1.2 or later", d.Name, d.Version)
	}
	switch types := q.of(cl.DeviceType).Number(); {
	case types&cl.TypeGPU != 0:
		d.Kind = GPU
	case types&cl.TypeCPU != 0:
		d.Kind = CPU
	}
	d.traits = gpu.Traits{
		CPULike: d.Kind == CPU, Units: d.Units,
		// The shared kernels' groups lie along the first dimension, which has a limit of its own.
		MaxGroup:    int(min(q.of(cl.DeviceMaxGroup).Number(), q.of(cl.DeviceMaxSides).FirstSize())),
		LocalMemory: int(q.of(cl.DeviceLocalMemory).Number()), VectorWidth: int(q.of(cl.DeviceFloatWidth).Number()),
	}
	d.lack = q.lack()
	return d, q.err
}

// lack looks for what OpenCL leaves optional, mostly in its embedded profile.
func (q *inquiry) lack() string {
	switch modes := q.of(cl.DeviceFloatModes).Number(); {
	case modes&cl.InfinityAndNaN == 0:
		return "infinities and NaN"
	case modes&cl.RoundToNearest == 0:
		return "rounding to nearest"
	case q.of(cl.DeviceLittleEndian).Number() == 0:
		return "little-endian memory"
	case q.of(cl.DeviceProfile).Text() == "EMBEDDED_PROFILE" && !strings.Contains(q.of(cl.DeviceExtensions).Text(), "cles_khr_int64"):
		return "64-bit integers"
	}
	return ""
}

// Find returns the device that choice names: by its [Device.Index], its [Kind], or a
// part of its name or its platform's, in any case. The empty choice admits all.
// Of several, it takes the first GPU with memory of its own, else the first GPU, else the first.
func Find(choice string) (*Device, error) {
	platforms, err := discover()
	if err != nil {
		return nil, err
	}
	return choose(platforms, choice)
}

func choose(platforms []*Platform, choice string) (best *Device, err error) {
	var names, idle []string
	for _, p := range platforms {
		idle = append(idle, strconv.Quote(p.Name))
		if p.Err != nil {
			idle[len(idle)-1] += fmt.Sprintf(" (%v)", p.Err)
		}
		for _, d := range p.Devices {
			names = append(names, fmt.Sprintf("%d %q", d.Index, d.Name))
			if d.matches(strings.ToLower(choice)) && (best == nil || d.rank() > best.rank()) {
				best = d
			}
		}
	}
	switch {
	case names == nil:
		return nil, fmt.Errorf("%w: there is no device on %s", ErrUnavailable, strings.Join(idle, ", "))
	case best == nil:
		return nil, fmt.Errorf("no OpenCL device matches %q; there are: %s", choice, strings.Join(names, ", "))
	}
	return best, nil
}

func (d *Device) matches(choice string) bool {
	// A longer number is part of a name, such as 4090.
	if index, err := strconv.Atoi(choice); err == nil && len(choice) <= 2 {
		return d.Index == index
	}
	if kind := Kind(choice); kind == GPU || kind == CPU || kind == Accelerator {
		return d.Kind == kind
	}
	return strings.Contains(strings.ToLower(d.Name), choice) || strings.Contains(strings.ToLower(d.Platform.Name), choice)
}

func (d *Device) rank() int {
	switch {
	case d.Kind != GPU:
		return 0
	case !d.discrete:
		return 1
	}
	return 2
}

// budget leaves room on a host whose memory the device shares: loading holds a weight there as well.
func (d *Device) budget(freeOnHost int64) int64 {
	if d.discrete && d.Kind != CPU {
		return gpu.Budget(d.Memory)
	}
	return min(gpu.Budget(d.Memory), freeOnHost/2)
}

// acquire returns the device's context, which lasts until each user has called release.
func (d *Device) acquire() (_ cl.Context, err error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.users == 0 {
		d.context, err = cl.NewContext(d.platform, d.id)
		if err != nil {
			return 0, err
		}
	}
	d.users++
	return d.context, nil
}

func (d *Device) release() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.users--
	if d.users == 0 {
		d.context.Release()
	}
}

// check refuses a device that a caller has made up.
func (d *Device) check() error {
	if d == nil || d.id == 0 {
		return errors.New("the OpenCL device is not one from Find or Platforms")
	}
	return nil
}
