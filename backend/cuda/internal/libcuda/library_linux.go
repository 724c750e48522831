//go:build !android && (amd64 || arm64) && (!noopencl || cuda)

package libcuda

import (
	"fmt"

	"github.com/ebitengine/purego"
)

func openLibrary() (find func(name string) (uintptr, error), err error) {
	library, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("NVIDIA's driver is not installed: %w", err)
	}
	return func(name string) (uintptr, error) { return purego.Dlsym(library, name) }, nil
}

func invoke(address uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(address, args...)
	return result
}
