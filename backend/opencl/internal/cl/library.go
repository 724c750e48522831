// Package cl calls OpenCL 1.2 through the system's ICD loader, without cgo.
//
// No call keeps a Go pointer after it returns: copies block, and OpenCL copies everything else.
package cl

import (
	"fmt"
	"sync"
	"unsafe"
)

// function is the address of an entry point.
type function struct {
	name    string
	address uintptr
}

var functions []*function

func declare(name string) *function {
	f := &function{name: name}
	functions = append(functions, f)
	return f
}

var load = sync.OnceValue(func() error {
	find, err := openLibrary()
	if err != nil {
		return err
	}
	for _, f := range functions {
		if f.address, err = find(f.name); err != nil {
			return fmt.Errorf("the OpenCL library lacks %s, want OpenCL 1.2 or later: %w", f.name, err)
		}
	}
	return nil
})

// do calls a function that returns a status. As in a system call, a pointer is converted in the list of arguments.
//
//go:uintptrescapes
func (f *function) do(args ...uintptr) error { return f.check(int32(call(f.address, args))) }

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
	return call(f.address, append(args, last))
}

func (f *function) check(status int32) error {
	if status == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", f.name, Status(status))
}
