package backend

import (
	"sync/atomic"
	"unsafe"

	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// NodeConfig is what the caller of a kernel's Load or Bind, most often the scheduler, offers it.
type NodeConfig struct {
	Threads   int
	Precision tensor.DType // for [Node.Precision]; Undefined is float32
	Limit     limits.Allowance
	// Weights returns so many zero bytes for [NewWeights], aligned to 64. If it is nil, they come from the Go heap.
	Weights func(size int) []byte
}

// Requests is what a kernel has asked for through the methods of its [Node].
type Requests struct {
	Reserved    int64
	Scratch     int // in bytes
	Released    []int
	Unpackers   []Unpacker
	Views       []Alias
	InPlace     []Alias
	Parts       []Alias
	AnyLength   []InputAxis
	AnyContents []int
	Explain     func(value int64) error // of a fault on a device
}

// Alias says that an output and an input share memory. One starts so many bytes into the other.
type Alias struct{ Out, In, Offset int }

// InputAxis is an axis of an input, counted from the start.
type InputAxis struct{ In, Axis int }

// Unpacker writes the bytes of a constant input from a kernel's own copy.
type Unpacker struct {
	In     int
	Unpack func(into []byte)
}

// NewNode returns a node to load or bind a kernel with, and the requests that the kernel will fill in.
func NewNode(in, out []operator.Info, config NodeConfig) (*Node, *Requests) {
	n := &Node{In: in, Out: out, config: config}
	return n, &n.requests
}

// Launcher takes the work of a step on a device, as a [Queue] does.
type Launcher interface{ Launch(Work) error }

// FrameState is what the caller of a step sets, and the step sees through its [Frame].
type FrameState struct {
	Cells    []Cell
	In, Out  []int32 // indices into Cells; 0 is the cell of absent values
	OutTypes []tensor.DType
	Scratch  unsafe.Pointer
	// Team runs parallel loops on at most Team.Threads threads, and ends them once Team.Done is closed.
	Team  pool.Team
	Seeds *atomic.Uint64
	Limit limits.Allowance

	Queue                Launcher
	RemoteScratch, Fault Span
}

// NewFrame returns a frame to call steps with, and its state, which a step cannot reach.
func NewFrame() (*Frame, *FrameState) {
	f := new(Frame)
	return f, &f.state
}
