package cuda

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cuda/internal/libcuda"
	"github.com/tenon/tenon/backend/internal/gpu"
)

// arguments turns work into launches, one at a time, and reuses its memory.
type arguments struct {
	kernel    libcuda.Kernel
	addresses []libcuda.Address
	maps      []byte
	tensorMap libcuda.TensorMap
	pointers  []unsafe.Pointer
}

// prepare returns the launch of some work, which holds until the next call. It needs the context.
func (a *arguments) prepare(api libcuda.API, work backend.Work) (*libcuda.Kernel, error) {
	task, _ := work.Task.(*gpu.Task)
	if task == nil {
		return nil, fmt.Errorf("the task is a %T, want one of this backend's", work.Task)
	}
	f := task.Function.(*function)
	if err := f.allowShared(api, task.Shared); err != nil {
		return nil, err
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
	if err := a.appendMaps(api, task.Maps); err != nil {
		return nil, err
	}
	a.kernel = libcuda.Kernel{
		Function: f.handle, Shared: uint32(task.Shared), Arguments: &a.pointers[0],
		Grid: [3]uint32{uint32(task.Groups), 1, 1}, Block: [3]uint32{uint32(task.Group), 1, 1},
	}
	return &a.kernel, nil
}

func (a *arguments) appendMaps(api libcuda.API, maps []gpu.TensorMap) error {
	const size = libcuda.TensorMapSize
	a.maps = slices.Grow(a.maps[:0], (len(maps)+1)*size)
	padding := -uintptr(unsafe.Pointer(unsafe.SliceData(a.maps))) % size
	aligned := a.maps[padding:cap(a.maps)]
	for i := range maps {
		encoded := aligned[i*size:][:size]
		err := a.describe(&maps[i])
		if err == nil {
			err = api.EncodeTensorMap(encoded, &a.tensorMap)
		}
		if err != nil {
			return fmt.Errorf("tensor map %d, %+v: %w", i, a.tensorMap, err)
		}
		a.pointers = append(a.pointers, unsafe.Pointer(&encoded[0]))
	}
	return nil
}

// describe sets a.tensorMap. The driver checks the values, but cannot see the lengths of the lists.
func (a *arguments) describe(m *gpu.TensorMap) error {
	rank, to := len(m.Dims), &a.tensorMap
	*to = libcuda.TensorMap{ElementSize: m.ElementSize, Rank: rank, Swizzle: m.Swizzle, Steps: [...]uint32{1, 1, 1, 1, 1}}
	fits := rank <= libcuda.MaxRank && len(m.Strides) == rank-1 && (m.Steps == nil || len(m.Steps) == rank)
	if m.Im2col == nil {
		fits = fits && len(m.Box) == rank
	} else {
		fits = fits && len(m.Im2col.Lower) == rank-2 && len(m.Im2col.Upper) == rank-2
	}
	switch {
	case !fits:
		return fmt.Errorf("its lists do not suit %d dims", rank)
	case m.ElementSize != 2 && m.ElementSize != 4, !slices.Contains([]int{0, 32, 64, 128}, m.Swizzle):
		return fmt.Errorf("elements of %d bytes with a swizzle of %d, want 2 or 4 with 0, 32, 64 or 128", m.ElementSize, m.Swizzle)
	}
	to.Address = a.addresses[m.Span] + libcuda.Address(m.Offset)
	convert(to.Dims[:], m.Dims)
	convert(to.Strides[:], m.Strides)
	convert(to.Steps[:], m.Steps)
	if m.Im2col == nil {
		convert(to.Box[:], m.Box)
		return nil
	}
	to.Im2col = true
	to.Channels, to.Pixels = uint32(m.Im2col.Channels), uint32(m.Im2col.Pixels)
	convert(to.Lower[:], m.Im2col.Lower)
	convert(to.Upper[:], m.Im2col.Upper)
	return nil
}

func convert[T int32 | uint32 | uint64](to []T, from []int) {
	for i, n := range from {
		to[i] = T(n)
	}
}

// address is 0 for the zero span, and for a buffer of no bytes.
func address(span backend.Span) libcuda.Address {
	if span.Buffer == nil {
		return 0
	}
	base, _ := span.Buffer.Handle().(libcuda.Address)
	return base + libcuda.Address(span.Offset)
}
