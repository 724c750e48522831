package opencl

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Program is OpenCL C, or its binaries, and the kernels that its last build gave.
// Its methods may be called from many goroutines at once.
type Program struct {
	source   string
	binaries map[*Device][]byte // nil if it is made from source

	mutex   sync.Mutex
	builds  map[*Device]*build
	kernels map[string]*Kernel
}

// NewProgram returns a program that is not built yet.
func NewProgram(source string) *Program { return &Program{source: source} }

// NewProgramFromBinaries returns a program that is not built yet, from what [Program.Binaries] gave.
// Drivers trust a binary: a damaged one may end the process.
func NewProgramFromBinaries(binaries map[*Device][]byte) *Program {
	p := &Program{binaries: map[*Device][]byte{}}
	for device, binary := range binaries {
		p.binaries[device] = slices.Clone(binary)
	}
	return p
}

// BuildOptions say how a program is built. The zero value is ready to use.
type BuildOptions struct {
	// Devices may be of several platforms. The default is those that have a binary, or that of Find("").
	Devices []*Device
	// Options go to the compiler, as in "-cl-mad-enable -Werror". For binaries,
	// leave them empty: OpenCL defines the effect of none but those that they were made with.
	Options string
	// Defines are macros, by name. A value is any one line, and needs no quoting. Binaries take none.
	Defines map[string]string
	// Cache keeps what is compiled from source, unless it includes other files.
	Cache Cache
}

// Status says how a program's last build went on a device.
type Status uint8

// The statuses.
const (
	NotBuilt Status = iota
	Built
	Failed
)

// String returns "not built", "built" or "failed".
func (s Status) String() string {
	if names := []string{"not built", "built", "failed"}; int(s) < len(names) {
		return names[s]
	}
	return fmt.Sprintf("Status(%d)", uint8(s))
}

// BuildError is the failure of a build on one device.
type BuildError struct {
	Device *Device
	Log    string
	Err    error
}

// Error gives the device, the cause and the log.
func (e *BuildError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("building for %s: %v\n%s", e.Device.Name, e.Err, e.Log))
}

// Unwrap returns the cause.
func (e *BuildError) Unwrap() error { return e.Err }

// Build releases what an earlier build gave, and builds the program for each device. The error
// holds a [*BuildError] for each one that failed; the kernels can still be used on the others.
func (p *Program) Build(options BuildOptions) error {
	devices, err := p.devicesFor(options.Devices)
	if err != nil {
		return err
	}
	macros, err := defineAll(options.Defines)
	if err != nil {
		return err
	}
	switch {
	case p.binaries != nil && macros != "":
		return errors.New("a program from binaries takes no defines")
	case strings.Contains(macros+p.source+options.Options, "\x00"):
		return errors.New("the source, a define or the options have a zero byte, want text")
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.release()
	p.builds, p.kernels = map[*Device]*build{}, map[string]*Kernel{}
	var failures []error
	for _, device := range devices {
		if p.builds[device] != nil {
			continue
		}
		b := &build{device: device, options: options.Options}
		p.builds[device] = b
		if p.binaries != nil {
			err = b.fromBinary(p.binaries[device])
		} else {
			err = b.fromSource(macros+p.source, options.Cache)
		}
		if err != nil {
			failures = append(failures, &BuildError{device, b.log, err})
		}
		for name := range b.entries {
			p.kernels[name] = &Kernel{p, name}
		}
	}
	return errors.Join(failures...)
}

func (p *Program) devicesFor(chosen []*Device) ([]*Device, error) {
	switch {
	case len(chosen) > 0:
	case p.binaries == nil:
		device, err := Find("")
		return []*Device{device}, err
	case len(p.binaries) == 0:
		return nil, errors.New("the program has no binary, want one for each device")
	default:
		chosen = slices.Collect(maps.Keys(p.binaries))
	}
	for _, device := range chosen {
		if err := device.check(); err != nil {
			return nil, err
		}
	}
	return chosen, nil
}

var macroName = regexp.MustCompile(`^[A-Za-z_]\w*(\([\w ,.]*\))?$`)

// defineAll writes macros as source, since drivers disagree on how options are quoted.
func defineAll(defines map[string]string) (string, error) {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(defines)) {
		value := defines[name]
		if !macroName.MatchString(name) || strings.ContainsAny(value, "\r\n") || strings.HasSuffix(value, `\`) {
			return "", fmt.Errorf("%q is defined as %q, want a macro's name and one line", name, value)
		}
		fmt.Fprintf(&text, "#define %s %s\n", name, value)
	}
	if len(defines) > 0 {
		text.WriteString("#line 1\n")
	}
	return text.String(), nil
}

// Status says how the last build went on a device.
func (p *Program) Status(device *Device) Status {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	switch b := p.builds[device]; {
	case b == nil:
		return NotBuilt
	case b.program == 0:
		return Failed
	}
	return Built
}

// Log returns what the compiler said in the last build for a device. It is kept in the cache too.
func (p *Program) Log(device *Device) string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if b := p.builds[device]; b != nil {
		return b.log
	}
	return ""
}

// Kernel returns one kernel of the last build.
func (p *Program) Kernel(name string) (*Kernel, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	switch {
	case p.kernels[name] != nil:
		return p.kernels[name], nil
	case len(p.kernels) == 0:
		return nil, fmt.Errorf("the kernel %q is wanted of a program that is not built, or has none", name)
	}
	return nil, fmt.Errorf("the program has no kernel %q; there are: %s", name, strings.Join(slices.Sorted(maps.Keys(p.kernels)), ", "))
}

// Kernels returns all kernels of the last build, in the order of their names.
func (p *Program) Kernels() []*Kernel {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.SortedFunc(maps.Values(p.kernels), func(a, b *Kernel) int { return strings.Compare(a.name, b.name) })
}

// Binaries returns the compiled program for each device on which it is built. One suits the same device and driver only.
func (p *Program) Binaries() (_ map[*Device][]byte, err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	binaries := map[*Device][]byte{}
	for device, b := range p.builds {
		if b.program == 0 {
			continue
		}
		binaries[device], err = b.program.Binary()
		if err != nil {
			return nil, fmt.Errorf("reading the binary for %s: %w", device.Name, err)
		}
	}
	if len(binaries) == 0 {
		return nil, errors.New("the program is not built, so it has no binary")
	}
	return binaries, nil
}

// Release lets go of the last build and its kernels. Work that is started or recorded is not affected.
func (p *Program) Release() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.release()
}

func (p *Program) release() {
	for _, b := range p.builds {
		b.release()
	}
	p.builds, p.kernels = nil, nil
}
