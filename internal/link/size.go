package link

import (
	"unsafe"

	"github.com/tenon/tenon/tensor"
)

// itemBytes is what an item costs a sequence beside its elements.
const itemBytes = int64(unsafe.Sizeof(tensor.Value(nil)) + unsafe.Sizeof(tensor.Tensor{}))

// Strings returns the elements of a cell of strings.
func (c *Cell) Strings() []string {
	return unsafe.Slice((*string)(c.Data), c.Bytes/tensor.String.Size())
}

// HeldBytes returns the size of the value in a cell, with the text of its strings.
func (c *Cell) HeldBytes() int64 {
	if c.Value != nil {
		return ValueBytes(c.Value)
	}
	size := int64(c.Bytes)
	if c.DType == tensor.String {
		for _, text := range c.Strings() {
			size += int64(len(text))
		}
	}
	return size
}

// ValueBytes returns the memory that v keeps.
func ValueBytes(v tensor.Value) (size int64) {
	switch v := v.(type) {
	case *tensor.Tensor:
		var c Cell
		c.Point(v)
		return c.HeldBytes()
	case tensor.Optional:
		return ValueBytes(v.Value)
	case tensor.Map:
		return ValueBytes(v.Values) // the maps of a sequence share their keys
	case tensor.Sequence:
		if b := backingOf(v.Items); b != nil {
			return b.Bytes
		}
		for _, item := range v.Items {
			size += itemBytes + ValueBytes(item)
		}
	}
	return size
}
