//go:build (linux || darwin) && !android && !ios && (amd64 || arm64) && !noopencl

package cl

import (
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"
)

func openLibrary() (find func(name string) (uintptr, error), err error) {
	name := "libOpenCL.so.1"
	if runtime.GOOS == "darwin" {
		name = "/System/Library/Frameworks/OpenCL.framework/OpenCL"
	}
	find, err = openDriver(name)
	if err != nil {
		return nil, fmt.Errorf("the loader is not installed (ocl-icd-libopencl1 on Debian): %w", err)
	}
	return find, nil
}

func openDriver(name string) (find func(name string) (uintptr, error), err error) {
	library, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	return func(name string) (uintptr, error) { return purego.Dlsym(library, name) }, nil
}

func call(address uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(address, args...)
	return result
}

var signalMutex sync.Mutex

// keepSignals returns a function that puts the signal handlers back as they are now.
//
// A driver that holds LLVM, as PoCL does, installs handlers once when it starts. They would
// swallow SIGUSR1, and let two nil dereferences at once end the process. SIGFPE stays the
// driver's: Go checks its own divisions, and PoCL steps over a kernel's division by zero.
func keepSignals() (restore func()) {
	sigaction, err := purego.Dlsym(purego.RTLD_DEFAULT, "sigaction")
	if err != nil {
		panic(err) // purego itself is linked against the C library
	}
	signalMutex.Lock()
	type action [32]uintptr // room for any system's struct sigaction, which starts with the handler
	read := func(signal int) *action {
		a := new(action)
		purego.SyscallN(sigaction, uintptr(signal), 0, uintptr(unsafe.Pointer(a)))
		return a
	}
	var before [32]*action
	for signal := 1; signal < len(before); signal++ {
		before[signal] = read(signal)
	}
	return func() {
		defer signalMutex.Unlock()
		for signal := 1; signal < len(before); signal++ {
			if signal != int(syscall.SIGFPE) && read(signal)[0] != before[signal][0] {
				purego.SyscallN(sigaction, uintptr(signal), uintptr(unsafe.Pointer(before[signal])), 0)
			}
		}
	}
}
