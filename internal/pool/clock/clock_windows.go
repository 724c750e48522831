// Package clock times what may take only microseconds, which package time cannot on Windows.
package clock

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel    = windows.NewLazySystemDLL("kernel32.dll")
	counter   = kernel.NewProc("QueryPerformanceCounter").Addr()
	frequency = query(kernel.NewProc("QueryPerformanceFrequency").Addr())

	epoch, epochCount = time.Now(), query(counter)
)

// query calls one of those two, which cannot fail.
func query(function uintptr) (value int64) {
	_, _, _ = syscall.SyscallN(function, uintptr(unsafe.Pointer(&value)))
	return value
}

// Now returns the time. Compare it only with others from this package.
func Now() time.Time {
	count := query(counter) - epochCount
	seconds, rest := count/frequency, count%frequency // apart, since the product would overflow within the hour
	return epoch.Add(time.Duration(seconds)*time.Second + time.Duration(rest)*time.Second/time.Duration(frequency))
}

// Since returns the time that has passed since one from [Now].
func Since(start time.Time) time.Duration { return Now().Sub(start) }
