package scheduler

import (
	"unsafe"

	"github.com/tenon/tenon/internal/vault"
)

// memory is a block that is aligned to a cache line.
type memory struct {
	data  unsafe.Pointer
	size  int
	vault *vault.Vault
}

// reserve makes the block at least size bytes, without keeping its contents. A
// block that grows again gets room to spare, since a decoder's grows on every call.
func (m *memory) reserve(size int) {
	if size <= m.size {
		return
	}
	size = max(size, m.size+m.size/4)
	m.free()
	m.vault = new(vault.Vault)
	m.data, m.size = unsafe.Pointer(&m.vault.Allocate(size)[0]), size
}

func (m *memory) free() {
	if m.vault != nil {
		m.vault.Free()
	}
	*m = memory{}
}
