package memory

import "golang.org/x/sys/unix"

// physical returns the bytes of the machine's memory, or 0.
func physical() int64 {
	bytes, _ := unix.SysctlUint64("hw.memsize") // a failure gives 0
	return int64(bytes)
}
