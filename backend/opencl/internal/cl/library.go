// Package cl calls OpenCL 1.2 without cgo: through the system's ICD loader, or as the loader would.
//
// No call keeps a Go pointer after it returns: copies block, and OpenCL copies everything else.
package cl

import (
	"fmt"
	"unsafe"
)

// function is the address of an entry point.
type function struct {
	name    string
	address uintptr
	slot    int // in struct _cl_icd_dispatch
}

const (
	dispatchSlots = 108 // of OpenCL 1.2
	resolved      = -1  // the slot of a function whose address needs no dispatch
)

var functions []*function

func declare(name string, slot int) *function {
	f := &function{name: name, slot: slot}
	functions = append(functions, f)
	return f
}

// direct says that a driver is in use that the loader does not know. Calls then go where a loader would send them.
var direct bool

// of returns the entry point in the dispatch table, to which every object of a driver points first.
func (f *function) of(object uintptr) *function {
	if !direct {
		return f
	}
	table := **(***[dispatchSlots]uintptr)(unsafe.Pointer(&object))
	return &function{name: f.name, address: table[f.slot], slot: resolved}
}

// call takes the first argument for the object, unless the function is already that of one driver.
func (f *function) call(args []uintptr) uintptr {
	if f.slot != resolved {
		f = f.of(args[0])
	}
	return call(f.address, args)
}

// do calls a function that returns a status. As in a system call, a pointer is converted in the list of arguments.
//
//go:uintptrescapes
func (f *function) do(args ...uintptr) error { return f.check(int32(f.call(args))) }

// create calls a function that returns an object, and a status through one more argument.
//
//go:uintptrescapes
func (f *function) create(args ...uintptr) (uintptr, error) {
	status := new(int32)
	object := f.with(args, uintptr(unsafe.Pointer(status)))
	return object, f.check(*status)
}

//go:uintptrescapes
func (f *function) with(args []uintptr, last uintptr) uintptr {
	return f.call(append(args, last))
}

func (f *function) check(status int32) error {
	if status == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", f.name, Status(status))
}
