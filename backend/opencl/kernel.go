package opencl

import (
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/internal/gpu"
	"github.com/tenon/tenon/backend/opencl/internal/cl"
)

// Kernel is a __kernel function of a [Program], on each device for which that is built.
// After the program is built again or released, launching it is an error.
type Kernel struct {
	program *Program
	name    string
}

// Name returns the function's name.
func (k *Kernel) Name() string { return k.name }

// MaxGroup returns the most work-items that a group may have on a device, or 0 if the kernel cannot run there.
func (k *Kernel) MaxGroup(device *Device) (most int) {
	_ = k.on(device, func(_ *build, e entry) error {
		most = e.maxGroup
		return nil
	})
	return most
}

// on locks the kernel of one device, whose arguments nobody else then sets.
func (k *Kernel) on(device *Device, use func(*build, entry) error) error {
	p := k.program
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.kernels[k.name] != k {
		return fmt.Errorf("kernel %s has been released: its program was built again or released", k.name)
	}
	b := p.builds[device]
	if b == nil || b.entries[k.name].kernel == 0 {
		return fmt.Errorf("kernel %s is not built for the device that it is launched on", k.name)
	}
	if err := use(b, b.entries[k.name]); err != nil {
		return fmt.Errorf("kernel %s: %w", k.name, err)
	}
	return nil
}

// Grid is the work-items of a launch, in one to three dimensions.
type Grid struct {
	Global []int // all of them
	Local  []int // those of a group, which divide Global; if nil, the driver chooses
}

// LocalMemory is the argument of a __local pointer: the bytes that each group gets.
type LocalMemory int

// Task is a kernel with its grid and values, for [backend.Work.Task]. It is never changed.
//
// The kernel's arguments are the work's Reads, then its Writes, then the values. A span is two
// arguments: a __global pointer to its buffer, null for the zero span, and its offset in bytes as a ulong.
type Task struct {
	kernel *Kernel
	grid   cl.Range
	values []value
}

type value struct {
	size int
	data []byte // nil for local memory
}

// Task prepares a launch. A value is [LocalMemory], or a number of a fixed size such as int32,
// or an array or struct of those; a struct declares its padding as fields named _.
func (k *Kernel) Task(grid Grid, values ...any) (*Task, error) {
	fits := len(grid.Global) >= 1 && len(grid.Global) <= 3 && (len(grid.Local) == 0 || len(grid.Local) == len(grid.Global))
	for i, items := range grid.Global {
		fits = fits && items > 0 && (len(grid.Local) == 0 || grid.Local[i] > 0 && items%grid.Local[i] == 0)
	}
	if !fits {
		return nil, fmt.Errorf("kernel %s: the grid is %v in groups of %v, want 1 to 3 positive sizes that the group's divide", k.name, grid.Global, grid.Local)
	}
	t := &Task{kernel: k, grid: cl.Range{Global: slices.Clone(grid.Global), Local: slices.Clone(grid.Local)}}
	for i, v := range values {
		if size, ok := v.(LocalMemory); ok && size > 0 {
			t.values = append(t.values, value{size: int(size)})
			continue
		}
		if v == nil || binary.Size(v) <= 0 {
			return nil, fmt.Errorf("kernel %s: value %d is %T(%v), want local memory or data of a fixed size, such as int32", k.name, i, v, v)
		}
		data, err := binary.Append(nil, binary.NativeEndian, v)
		if err != nil {
			return nil, err
		}
		t.values = append(t.values, value{len(data), data})
	}
	return t, nil
}

func taskOf(work backend.Work) (*Task, error) {
	switch t := work.Task.(type) {
	case *Task:
		if t != nil && t.kernel != nil {
			return t, nil
		}
	case *gpu.Task:
		if kernel, ok := t.Function.(*Kernel); ok {
			sizes := []int{t.Groups * t.Group, t.Group}
			return &Task{kernel, cl.Range{Global: sizes[:1], Local: sizes[1:]}, []value{{len(t.Params), t.Params}}}, nil
		}
	}
	return nil, fmt.Errorf("the task is a %T, want one from an OpenCL kernel's Task method", work.Task)
}

// setArguments insists on all of them, since a kernel remembers those of its last launch.
func (t *Task) setArguments(e entry, work backend.Work) error {
	spans := len(work.Reads) + len(work.Writes)
	if given := 2*spans + len(t.values); given != e.parameters {
		return fmt.Errorf("got %d arguments (two for each of %d spans, and %d values), want %d", given, spans, len(t.values), e.parameters)
	}
	var err error
	index := 0
	set := func(size int, data unsafe.Pointer) {
		if err == nil {
			err = e.kernel.Set(index, size, data)
			index++
		}
	}
	var place struct {
		memory cl.Memory
		offset uint64
	}
	for _, list := range [][]backend.Span{work.Reads, work.Writes} {
		for _, span := range list {
			place.memory, place.offset = memoryOf(span), uint64(span.Offset)
			set(int(unsafe.Sizeof(place.memory)), unsafe.Pointer(&place.memory))
			set(int(unsafe.Sizeof(place.offset)), unsafe.Pointer(&place.offset))
		}
	}
	for _, v := range t.values {
		set(v.size, unsafe.Pointer(unsafe.SliceData(v.data)))
	}
	if err != nil {
		return fmt.Errorf("argument %d: %w", index-1, err)
	}
	return nil
}
