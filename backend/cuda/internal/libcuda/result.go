package libcuda

import (
	"fmt"
	"slices"
	"unsafe"
)

// Result is a CUresult other than success.
type Result int32

// The results that callers act on.
const (
	OutOfMemory Result = 2
	StubLibrary Result = 34
	NoDevice    Result = 100
)

// fatal lists the results after which cuda.h says that all work fails until the process ends, or that
// the context is gone or its memory corrupt: ECC and NVLink errors, faults of a kernel, and a lost MPS server.
var fatal = []Result{214, 220, 226, 700, 702, 709, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911}

// Fatal reports whether the context is of no more use.
func (r Result) Fatal() bool { return slices.Contains(fatal, r) }

func (r Result) Error() string {
	var name, text *byte
	if getErrorName.call(uintptr(r), uintptr(unsafe.Pointer(&name))) != nil || getErrorString.call(uintptr(r), uintptr(unsafe.Pointer(&text))) != nil {
		return fmt.Sprintf("CUDA error %d", int32(r))
	}
	return fmt.Sprintf("%s (%s)", goString(text), goString(name))
}

// goString copies a C string.
func goString(text *byte) string {
	length := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(text), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(text, length))
}
