package cuda

import (
	"fmt"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cuda/internal/libcuda"
	"github.com/tenon/tenon/backend/internal/gpu"
)

// arguments turns work into launches, one at a time, and reuses its memory.
type arguments struct {
	kernel    libcuda.Kernel
	addresses []libcuda.Address
	pointers  []unsafe.Pointer
}

// prepare returns the launch of some work, which holds until the next call.
func (a *arguments) prepare(work backend.Work) (*libcuda.Kernel, error) {
	task, _ := work.Task.(*gpu.Task)
	if task == nil {
		return nil, fmt.Errorf("the task is a %T, want one of this backend's", work.Task)
	}
	a.addresses, a.pointers = a.addresses[:0], a.pointers[:0]
	for _, span := range work.Reads {
		a.addresses = append(a.addresses, address(span))
	}
	for _, span := range work.Writes {
		a.addresses = append(a.addresses, address(span))
	}
	for i := range a.addresses {
		a.pointers = append(a.pointers, unsafe.Pointer(&a.addresses[i]))
	}
	a.pointers = append(a.pointers, unsafe.Pointer(&task.Params[0]))
	a.kernel = libcuda.Kernel{
		Function: task.Function.(*function).handle, Arguments: &a.pointers[0],
		Grid: [3]uint32{uint32(task.Groups), 1, 1}, Block: [3]uint32{uint32(task.Group), 1, 1},
	}
	return &a.kernel, nil
}

// address is 0 for the zero span, and for a buffer of no bytes.
func address(span backend.Span) libcuda.Address {
	if span.Buffer == nil {
		return 0
	}
	base, _ := span.Buffer.Handle().(libcuda.Address)
	return base + libcuda.Address(span.Offset)
}
