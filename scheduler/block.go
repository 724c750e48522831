package scheduler

import (
	"unsafe"

	"github.com/tenon/tenon/internal/memory"
)

// block is memory that is aligned to a cache line.
type block struct {
	data  unsafe.Pointer
	size  int
	store *memory.Store
}

// reserve makes the block at least size bytes, without keeping its contents. A
// block that grows again gets room to spare, since a decoder's grows on every call.
func (m *block) reserve(size int, source func(int) []byte) {
	if size <= m.size {
		return
	}
	size = max(size, m.size+m.size/4)
	m.free()
	m.store = &memory.Store{Source: source}
	m.data, m.size = unsafe.Pointer(&m.store.Allocate(size)[0]), size
}

func (m *block) free() {
	if m.store != nil {
		m.store.Free()
	}
	*m = block{}
}
