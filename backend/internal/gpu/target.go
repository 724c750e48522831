// Package gpu holds the kernels and host logic that the OpenCL and CUDA backends share.
//
// A backend implements [Target] and a [backend.Driver] that launches a [Task].
// The sources are in the C that both dialects accept after a short prelude.
package gpu

// Target is a device for which programs can be made. Its methods may be called from many goroutines at once.
type Target interface {
	// Traits says which kernels suit the device.
	Traits() Traits
	// Function returns the driver's handle to one of a program's entries. It is called in
	// every Bind, so it builds or loads each program once, and remembers it by its name.
	Function(p *Program, entry string) (any, error)
}

// Traits is what kernels need to know of a device.
type Traits struct {
	CPULike     bool // it has few, wide cores, and its local memory is ordinary memory
	MaxGroup    int  // work-items
	LocalMemory int  // bytes for a group
	VectorWidth int  // the floats in a register, if it is CPU-like
	Units       int  // cores or multiprocessors
	Capability  int  // of a CUDA device, such as 75 for 7.5; 0 for OpenCL

	// Tiling, if it is set, names the only one of [TensorTilings] to use, so that each can be tested and timed.
	Tiling string
}

// Task is the [backend.Work.Task] of every kernel: a function over a grid of one dimension.
//
// The function's arguments are the work's Reads, then its Writes, then Params.
// In OpenCL a span is two arguments, its buffer and its offset in bytes as a
// ulong; in CUDA it is one, the address of its first byte. The zero span is a null
// buffer or address. Work holds a *Task.
type Task struct {
	Function any    // from [Target.Function]
	Groups   int    // how many groups there are: 1 to 2³¹-1
	Group    int    // the work-items in each: always the [Program.Group] of the function
	Params   []byte // a struct of 32-bit fields, passed by value; never empty

	// These are for CUDA only.
	Shared int         // bytes of dynamic shared memory for each group
	Maps   []TensorMap // each is passed by value, as 128 bytes, after Params
}

// TensorMap describes floats in one of the work's spans to the Tensor Memory Accelerator,
// which compute capability 9.0 brought. Lists are innermost dim first. What is out of bounds reads as zero.
type TensorMap struct {
	Span        int // an index among the Reads, then the Writes
	Offset      int // bytes from the span's start
	ElementSize int // 2 or 4
	Dims        []int
	Strides     []int   // in bytes, of all but the innermost dim
	Box         []int   // unused with Im2col
	Steps       []int   // the strides between the elements that are copied; nil for ones
	Swizzle     int     // 0, 32, 64 or 128 bytes
	Im2col      *Im2col // nil for tiles
}

// Im2col makes a [TensorMap] copy pixels of an image whose channels are innermost.
type Im2col struct {
	Lower, Upper     []int // the offsets of the bounding box's corners, for each spatial dim
	Channels, Pixels int   // in one copy
}

// Budget returns the part of a device's memory that buffers may plan on. A driver rounds them up, and takes
// room for code and for the display, so a model that was placed to fill all of it would fail to load.
func Budget(memory int64) int64 { return memory - memory/8 }
