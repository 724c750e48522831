package cl

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"unsafe"
)

// nvidiaLibrary is given to a container without the file nvidia.icd, which would name it to the loader, and often with no loader.
const nvidiaLibrary = "libnvidia-opencl.so.1"

var getPlatformIDs = declare("clGetPlatformIDs", resolved)

// Platforms loads the libraries, and lists the drivers that they hold.
var Platforms = sync.OnceValues(func() ([]Platform, error) {
	defer keepSignals()()
	platforms, err := registered()
	if err == nil && os.Getenv("OCL_ICD_VENDORS") != "" {
		return platforms, nil // the user has chosen the drivers
	}
	find, absent := openDriver(nvidiaLibrary)
	if absent != nil {
		return platforms, err
	}
	more, nvidiaErr := platformsOfDriver(find)
	for _, p := range more {
		if !slices.Contains(platforms, p) {
			platforms, direct = append(platforms, p), true
		}
	}
	if len(platforms) > 0 {
		return platforms, nil
	}
	if nvidiaErr != nil {
		return nil, fmt.Errorf("NVIDIA's driver %s fails: %w", nvidiaLibrary, nvidiaErr)
	}
	return nil, fmt.Errorf("NVIDIA's driver %s finds no GPU; see whether nvidia-smi does", nvidiaLibrary)
})

// registered lists the drivers that the loader knows.
func registered() ([]Platform, error) {
	find, err := openLibrary()
	if err != nil {
		return nil, err
	}
	for _, f := range functions {
		f.address, err = find(f.name)
		if err != nil {
			return nil, fmt.Errorf("the OpenCL library lacks %s, want OpenCL 1.2 or later: %w", f.name, err)
		}
	}
	return platformsFrom(getPlatformIDs)
}

// platformsOfDriver starts a driver as the extension cl_khr_icd says that a loader does.
func platformsOfDriver(find func(name string) (uintptr, error)) ([]Platform, error) {
	address, err := find("clGetExtensionFunctionAddress")
	if err != nil {
		return nil, err
	}
	lookUp, get := &function{address: address, slot: resolved}, &function{name: "clIcdGetPlatformIDsKHR", slot: resolved}
	get.address = lookUp.with(nil, uintptr(unsafe.Pointer(cString(get.name))))
	if get.address == 0 {
		return nil, fmt.Errorf("it lacks %s", get.name)
	}
	return platformsFrom(get)
}

func platformsFrom(get *function) ([]Platform, error) {
	return list[Platform](platformNotFound, func(room int, into, count unsafe.Pointer) error {
		return get.do(uintptr(room), uintptr(into), uintptr(count))
	})
}
