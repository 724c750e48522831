//go:build (amd64 || arm64) && (!noopencl || cuda)

package libcuda

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/windows"
)

func openLibrary() (find func(name string) (uintptr, error), err error) {
	library, err := windows.LoadLibraryEx("nvcuda.dll", 0, windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	if err != nil {
		return nil, fmt.Errorf("NVIDIA's driver is not installed: nvcuda.dll: %w", err)
	}
	return func(name string) (uintptr, error) { return windows.GetProcAddress(library, name) }, nil
}

func invoke(address uintptr, args []uintptr) uintptr {
	result, _, _ := syscall.SyscallN(address, args...)
	return result
}
