// Package simulator interprets the embedded PTX, so that tests can run it without a GPU.
//
// It knows the instructions that the kernels use, as NVIDIA's PTX manual defines them, and refuses
// any other. It fails a launch whose arguments do not fit, that leaves its spans, that misaligns an
// access, that races in shared memory, or whose threads meet at different barriers. It says
// nothing of speed or of races between groups, and it computes approximate instructions exactly.
package simulator

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cuda/internal/ptx"
	"github.com/tenon/tenon/backend/internal/gpu"
)

// Device is a [backend.Driver] and a [gpu.Target]. The zero value is ready to use.
type Device struct {
	buffers uint64

	mutex    sync.Mutex
	kernels  map[string]*kernel
	launches map[string]int
}

type buffer struct {
	address uint64
	data    []byte
}

// unwritten fills new memory. It is a NaN of any width.
const unwritten = 0xff

func bytesOf(s backend.Span) []byte {
	return s.Buffer.Handle().(*buffer).data[s.Offset:][:s.Size]
}

func (*Device) Describe() backend.DeviceInfo {
	return backend.DeviceInfo{Name: "PTX simulator", Memory: 1 << 31}
}

func (d *Device) Allocate(size int) (any, error) {
	d.buffers++
	return &buffer{d.buffers << 36, bytes.Repeat([]byte{unwritten}, size)}, nil
}

func (*Device) Write(to backend.Span, from []byte) error {
	copy(bytesOf(to), from)
	return nil
}

func (*Device) Read(to []byte, from backend.Span) error {
	copy(to, bytesOf(from))
	return nil
}

func (d *Device) Copy(to, from backend.Span) error { return d.Write(to, bytesOf(from)) }
func (*Device) Free(any)                           {}
func (*Device) Sync() error                        { return nil }
func (*Device) Close() error                       { return nil }

// Traits has so few units that small products get large tiles too.
func (*Device) Traits() gpu.Traits {
	traits := ptx.Traits
	traits.Units = 2
	return traits
}

func (d *Device) Function(p *gpu.Program, entry string) (any, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.kernels == nil {
		d.kernels, d.launches = map[string]*kernel{}, map[string]int{}
	}
	name := p.Name + "/" + entry
	if d.kernels[name] == nil {
		text, err := ptx.Load(p)
		if err != nil {
			return nil, err
		}
		d.kernels[name], err = parse(name, text, entry)
		if err != nil {
			return nil, err
		}
	}
	return d.kernels[name], nil
}

// Launches returns how often an entry of a program has been launched.
func (d *Device) Launches(program, entry string) int {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.launches[program+"/"+entry]
}

func (d *Device) Launch(work backend.Work) error {
	task, _ := work.Task.(*gpu.Task)
	if task == nil {
		return fmt.Errorf("the task is a %T, want one of the GPU kernels'", work.Task)
	}
	var arguments [][]byte
	var regions []region
	for i, span := range slices.Concat(work.Reads, work.Writes) {
		var r region
		if span.Size > 0 {
			r = region{span.Buffer.Handle().(*buffer).address + uint64(span.Offset), bytesOf(span), i >= len(work.Reads)}
		}
		arguments, regions = append(arguments, binary.LittleEndian.AppendUint64(nil, r.address)), append(regions, r)
	}
	k := task.Function.(*kernel)
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.launches[k.name]++
	return k.launch(task.Groups, task.Group, append(arguments, task.Params), regions)
}
