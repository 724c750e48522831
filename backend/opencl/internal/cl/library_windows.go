//go:build (amd64 || arm64) && !noopencl

package cl

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/windows"
)

func openLibrary() (find func(name string) (uintptr, error), err error) {
	library, err := windows.LoadLibraryEx("OpenCL.dll", 0, windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	if err != nil {
		return nil, fmt.Errorf("the loader OpenCL.dll, which comes with a graphics driver, is not installed: %w", err)
	}
	return func(name string) (uintptr, error) { return windows.GetProcAddress(library, name) }, nil
}

func openDriver(string) (func(string) (uintptr, error), error) { return nil, errors.ErrUnsupported }

func call(address uintptr, args []uintptr) uintptr {
	result, _, _ := syscall.SyscallN(address, args...)
	return result
}

func keepSignals() (restore func()) { return func() {} }
