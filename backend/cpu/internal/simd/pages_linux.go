package simd

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// onHugePages returns n elements in the kind of memory that weights lie in, and what gives them back.
func onHugePages(n int) (x []float32, free func()) {
	data, err := unix.Mmap(-1, 0, 4*n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return Aligned[float32](n), func() {}
	}
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // if the system has none, nor have the weights
	return unsafe.Slice((*float32)(unsafe.Pointer(&data[0])), n), func() { _ = unix.Munmap(data) }
}
