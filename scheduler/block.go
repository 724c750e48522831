package scheduler

import (
	"unsafe"

	"github.com/tenon/tenon/internal/memory"
)

// block is memory that is aligned to a cache line.
type block struct {
	data  unsafe.Pointer
	size  int
	vault *memory.Store
}

// reserve makes the block at least size bytes, without keeping its contents. A
// block that grows again gets room to spare, since a decoder's grows on every call.
func (m *block) reserve(size int) {
	if size <= m.size {
		return
	}
	size = max(size, m.size+m.size/4)
	m.free()
	m.vault = new(memory.Store)
	m.data, m.size = unsafe.Pointer(&m.vault.Allocate(size)[0]), size
}

func (m *block) free() {
	if m.vault != nil {
		m.vault.Free()
	}
	*m = block{}
}
