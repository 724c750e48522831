// Package link holds the state that the scheduler shares with kernels. Package
// backend wraps it, so that none of it is public.
package link

import (
	"sync/atomic"
	"unsafe"

	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/tensor"
)

// Cell is where one value is during a run.
type Cell struct {
	Data    unsafe.Pointer
	Bytes   int
	Dims    []int
	DType   tensor.DType
	Value   tensor.Value   // a container, which has no Data
	Storage *tensor.Tensor // what holds the value if its dims are found during the run
	Remote  Remote         // where the value is instead of Data, if it is on a device
}

// Remote is a backend.Span.
type Remote struct {
	Buffer       any
	Offset, Size int
}

// Point makes c refer to v.
func (c *Cell) Point(v tensor.Value) {
	t, ok := v.(*tensor.Tensor)
	if !ok {
		*c = Cell{Value: v, Storage: c.Storage}
		return
	}
	c.Data, c.Bytes, c.Dims, c.DType, c.Value = t.Pointer(), t.Len()*t.DType().Size(), t.Dims(), t.DType(), nil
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

// Frame is the state of a run, as the current step sees it.
type Frame struct {
	Cells    []Cell
	In, Out  []int32 // indices into Cells; 0 is the cell of absent values
	OutTypes []tensor.DType
	Scratch  unsafe.Pointer
	Team     pool.Team
	Seeds    *atomic.Uint64
	Limit    limits.Allowance

	Queue                any // what takes the work of a step on a device
	RemoteScratch, Fault Remote
}

// Alias says that an output lies in an input's memory.
type Alias struct{ Out, In, Offset int }

// Unpacker writes the bytes of a constant input from a kernel's own copy.
type Unpacker struct {
	In     int
	Unpack func(into []byte)
}

// Requests is what a kernel asks of the scheduler when it is loaded or bound.
type Requests struct {
	Threads   int
	Limit     limits.Allowance
	Vault     *memory.Store
	Reserved  int64 // the bytes that a kernel keeps outside the vault
	Scratch   int   // in bytes
	Released  []int
	Unpackers []Unpacker
	Views     []Alias
	InPlace   []Alias
	Explain   func(value int64) error // of a fault on a device
}
