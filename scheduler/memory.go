package scheduler

import (
	"unsafe"

	"github.com/tenon/tenon/tensor"
)

// memory is a block that is aligned to a cache line.
type memory struct {
	data unsafe.Pointer
	size int
}

func newMemory(size int) memory {
	if size == 0 {
		return memory{}
	}
	const alwaysAligned = 256
	return memory{tensor.New(tensor.Uint8, max(size, alwaysAligned)).Pointer(), size}
}

// reserve makes the block at least size bytes, without keeping its contents. A
// block that grows again gets room to spare, since a decoder's grows on every call.
func (m *memory) reserve(size int) {
	if size > m.size {
		*m = newMemory(max(size, m.size+m.size/4))
	}
}
