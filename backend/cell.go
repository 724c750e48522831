package backend

import (
	"unsafe"

	"github.com/tenon/tenon/tensor"
)

// itemBytes is what an item costs a sequence beside its elements.
const itemBytes = int64(unsafe.Sizeof(tensor.Value(nil)) + unsafe.Sizeof(tensor.Tensor{}))

// Cell is where one value is during a run. A scheduler keeps cells in a [FrameState]; kernels never meet one.
type Cell struct {
	Data    unsafe.Pointer
	Bytes   int
	Dims    []int
	DType   tensor.DType
	Value   tensor.Value   // a container, which has no Data
	Storage *tensor.Tensor // what holds the value if its dims are found during the run
	Remote  Span           // where the value is instead of Data, if it is on a device
}

// Point makes c refer to v.
func (c *Cell) Point(v tensor.Value) {
	t, ok := v.(*tensor.Tensor)
	if !ok {
		*c = Cell{Value: v, Storage: c.Storage}
		return
	}
	c.Data, c.Bytes = t.Pointer(), t.Len()*t.DType().Size()
	c.DType, c.Dims = t.DType(), t.Dims()
	c.Value = nil
}

// Get returns the container in c, or a view of its tensor.
func (c *Cell) Get() tensor.Value {
	if c.Value != nil {
		return c.Value
	}
	return tensor.Wrap(c.DType, c.Data, c.Dims)
}

// Allocate points c at room for a tensor, in its own storage.
func (c *Cell) Allocate(dtype tensor.DType, dims []int) error {
	if c.Storage == nil {
		c.Storage = new(tensor.Tensor)
	}
	c.Storage.Resize(dtype, dims...)
	c.Point(c.Storage)
	return c.Storage.Err()
}

// HeldBytes returns the size of the value in c, with the text of its strings.
func (c *Cell) HeldBytes() int64 {
	if c.Value != nil {
		return valueBytes(c.Value)
	}
	size := int64(c.Bytes)
	if c.DType == tensor.String {
		for _, text := range elements[string](c) {
			size += int64(len(text))
		}
	}
	return size
}

func valueBytes(v tensor.Value) (size int64) {
	switch v := v.(type) {
	case *tensor.Tensor:
		var c Cell
		c.Point(v)
		return c.HeldBytes()
	case tensor.Optional:
		return valueBytes(v.Value)
	case tensor.Map:
		return valueBytes(v.Values) // the maps of a sequence share their keys
	case tensor.Sequence:
		if b := backingOf(v.Items); b != nil {
			return b.bytes
		}
		for _, item := range v.Items {
			size += itemBytes + valueBytes(item)
		}
	}
	return size
}
