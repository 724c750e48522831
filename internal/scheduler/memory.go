package scheduler

import (
	"unsafe"

	"github.com/tenon/tenon/internal/link"
	"github.com/tenon/tenon/internal/vault"
	"github.com/tenon/tenon/tensor"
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

func stringsOf(c *link.Cell) []string {
	return unsafe.Slice((*string)(c.Data), c.Bytes/tensor.String.Size())
}

// heldBytes returns the size of the value in a cell, with the text of its strings.
func heldBytes(c *link.Cell) int64 {
	if c.Value != nil {
		return valueBytes(c.Value)
	}
	size := int64(c.Bytes)
	if c.DType == tensor.String {
		for _, text := range stringsOf(c) {
			size += int64(len(text))
		}
	}
	return size
}

func valueBytes(v tensor.Value) (size int64) {
	switch v := v.(type) {
	case *tensor.Tensor:
		var c link.Cell
		c.Point(v)
		return heldBytes(&c)
	case tensor.Optional:
		return valueBytes(v.Value)
	case tensor.Map:
		return valueBytes(v.Values) // the maps of a sequence share their keys
	case tensor.Sequence:
		for _, item := range v.Items {
			size += valueBytes(item)
		}
	}
	return size
}
