// Package libcuda is the part of NVIDIA's driver API that Tenon uses, for drivers of CUDA 12 and 13.
//
// It has two bindings. The usual one loads the driver at run time, and needs no cgo.
// With the tag cuda, gorgonia.org/cu makes the calls that it has.
package libcuda

import (
	"structs"
	"unsafe"
)

// Context is a CUcontext.
type Context uintptr

// Stream is a CUstream.
type Stream uintptr

// Event is a CUevent.
type Event uintptr

// Module is a CUmodule.
type Module uintptr

// Function is a CUfunction.
type Function uintptr

// Graph is a CUgraph.
type Graph uintptr

// GraphNode is a CUgraphNode.
type GraphNode uintptr

// GraphExec is a CUgraphExec: a graph that is ready to launch.
type GraphExec uintptr

// Address is a place in a device's memory.
type Address uintptr

// Attribute is a CUdevice_attribute.
type Attribute int

// The attributes.
const (
	Multiprocessors Attribute = 16
	CapabilityMajor Attribute = 75
	CapabilityMinor Attribute = 76
)

// API is the driver. A device is named by its ordinal. The methods after PushContext need a
// context on the calling thread. The error of a call that the driver refuses wraps a [Result].
type API interface {
	DeviceCount() (int, error)
	DeviceName(device int) (string, error)
	DeviceMemory(device int) (int64, error)
	DeviceAttribute(device int, which Attribute) (int, error)

	RetainContext(device int) (Context, error)
	ReleaseContext(device int) error
	PushContext(Context) error
	PopContext() error

	AvailableMemory() (int64, error)
	Allocate(size int) (Address, error)
	Free(Address) error
	// AllocatePinned returns page-locked memory, which copies reach without waiting.
	AllocatePinned(size int) ([]byte, error)
	FreePinned([]byte) error

	// NewStream returns a stream that does not wait for the default stream.
	NewStream() (Stream, error)
	DestroyStream(Stream) error
	SyncStream(Stream) error
	// NewEvent returns an event that keeps no time. A thread that waits for it spins, unless it is to sleep.
	NewEvent(sleep bool) (Event, error)
	DestroyEvent(Event) error
	RecordEvent(Event, Stream) error
	SyncEvent(Event) error

	// Write and Read may use the host's bytes, which are on the heap or pinned, until the stream has passed them.
	Write(to Address, from []byte, on Stream) error
	Read(to []byte, from Address, on Stream) error
	Copy(to, from Address, size int, on Stream) error

	// LoadModule takes PTX or a cubin. The error of a failed compilation holds the log.
	LoadModule(image string) (Module, error)
	UnloadModule(Module) error
	Function(m Module, name string) (Function, error)
	Launch(k *Kernel, on Stream) error

	NewGraph() (Graph, error)
	DestroyGraph(Graph) error
	AddKernel(g Graph, k *Kernel, after []GraphNode) (GraphNode, error)
	Instantiate(Graph) (GraphExec, error)
	// SetKernel changes a node for later launches. The graph that it was added to still exists.
	SetKernel(g GraphExec, node GraphNode, k *Kernel) error
	DestroyGraphExec(GraphExec) error
	LaunchGraph(g GraphExec, on Stream) error
}

// Kernel is a launch, laid out as CUDA_KERNEL_NODE_PARAMS_v2.
type Kernel struct {
	_           structs.HostLayout
	Function    Function
	Grid, Block [3]uint32
	Shared      uint32
	// Arguments is the first in an array of the arguments' addresses. The driver copies them before a call returns.
	Arguments *unsafe.Pointer
	_         [3]uintptr // extra, kern and ctx
}
