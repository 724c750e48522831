package libcuda

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"
)

// entry is a function of the driver. Its name has the suffix that cuda.h gives it: the bare name is often an older function.
type entry struct {
	name    string
	address uintptr
}

var entries []*entry

func declare(name string) *entry {
	e := &entry{name: name}
	entries = append(entries, e)
	return e
}

var (
	initialize     = declare("cuInit")
	getErrorName   = declare("cuGetErrorName")
	getErrorString = declare("cuGetErrorString")
)

// Load returns the driver, or says why the machine has none that works.
var Load = sync.OnceValues(func() (API, error) {
	find, err := openLibrary()
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		e.address, err = find(e.name)
		if err != nil {
			return nil, fmt.Errorf("NVIDIA's driver lacks %s, want one for CUDA 12.0 or later (version 525)", e.name)
		}
	}
	switch err := initialize.call(0); {
	case errors.Is(err, NoDevice):
		return nil, errors.New("NVIDIA's driver finds no device")
	case errors.Is(err, StubLibrary):
		return nil, errors.New("the library that was found is the CUDA toolkit's stub, not NVIDIA's driver")
	case err != nil:
		return nil, fmt.Errorf("NVIDIA's driver does not start: %w", err)
	}
	return binding{}, nil
})

// call calls the function. As in a system call, a pointer is converted in the list of arguments.
//
//go:uintptrescapes
func (e *entry) call(args ...uintptr) error { return e.callDirect(args...) }

var argumentLists = sync.Pool{New: func() any { return new([16]uintptr) }}

// callDirect is call without an allocation. What its arguments point to is not on a Go stack, and the caller keeps it alive.
func (e *entry) callDirect(args ...uintptr) error {
	list := argumentLists.Get().(*[16]uintptr)
	result := Result(invoke(e.address, list[:copy(list[:], args)]))
	argumentLists.Put(list)
	if result != 0 {
		return result
	}
	return nil
}

// query calls a function that gives a T through its first argument. The others are not Go pointers.
func query[T any](e *entry, args ...uintptr) (T, error) {
	value := new(T)
	err := e.callWith(uintptr(unsafe.Pointer(value)), args)
	return *value, err
}

//go:uintptrescapes
func (e *entry) callWith(first uintptr, rest []uintptr) error {
	return e.callDirect(append([]uintptr{first}, rest...)...)
}
